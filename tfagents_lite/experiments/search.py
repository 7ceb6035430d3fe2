"""Let Optuna choose settings from a space, and give up on those that start poorly."""

import copy
import json
import math
import threading
from pathlib import Path
from typing import Any

import optuna

from tfagents_lite.experiments.runs import score_of
from tfagents_lite.experiments.variation import Choice
from tfagents_lite.training.rows import read_rows
from tfagents_lite.training.run_folder import METRICS

_RANDOM_CANDIDATES = 5  # before the sampler relies on results
_UNPRUNED_CANDIDATES = 3  # which must have finished before any is judged against them
_GRACE = 0.25  # the share of their length in which none is


class Search:
    """A study in memory. The run folders hold all that it knows, so it needs no database."""

    def __init__(self, space: dict[str, Any], seed: int):
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._space, self._lock = space, threading.Lock()
        sampler = optuna.samplers.TPESampler(n_startup_trials=_RANDOM_CANDIDATES, seed=seed % 2**32)
        pruner = optuna.pruners.MedianPruner(_UNPRUNED_CANDIDATES)
        self._study = optuna.create_study(direction="maximize", sampler=sampler, pruner=pruner)

    def ask(self, known: Choice | None = None) -> tuple[optuna.Trial, Choice]:
        """A new candidate, or one that an earlier call of the sweep drew."""
        with self._lock:
            if known is not None:
                listed = {n: json.dumps(v) for n, v in known.items() if self._is_listed(n)}
                self._study.enqueue_trial(known | listed)
            candidate = self._study.ask()
            return candidate, {name: self._suggest(candidate, name) for name in self._space}

    def judge(self, candidate: optuna.Trial) -> optuna.Trial:
        """A copy for another process, whose `should_prune` knows the candidates so far."""
        with self._lock:
            return copy.deepcopy(candidate)

    def tell(self, candidate: optuna.Trial, first_run: Path, score: float, pruned: bool) -> None:
        """`score` is NaN if the candidate failed. Only first seeds are judged as they go."""
        rows = [row for row in read_rows(first_run / METRICS) if not math.isnan(score_of(row))]
        states = optuna.trial.TrialState
        with self._lock:
            for row in rows:
                candidate.report(score_of(row), int(row["step"]))
            if pruned or math.isnan(score):
                self._study.tell(candidate, state=states.PRUNED if pruned else states.FAIL)
            else:
                self._study.tell(candidate, score)
                grace = int(_GRACE * rows[-1]["step"])
                self._study.pruner = optuna.pruners.MedianPruner(_UNPRUNED_CANDIDATES, grace)

    def _is_listed(self, name: str) -> bool:
        return isinstance(self._space[name], list)

    def _suggest(self, candidate: optuna.Trial, name: str) -> Any:
        entry = self._space[name]
        if self._is_listed(name):  # as text, since Optuna's choices cannot be lists
            return json.loads(candidate.suggest_categorical(name, list(map(json.dumps, entry))))
        whole = isinstance(entry["low"], int)
        return (candidate.suggest_int if whole else candidate.suggest_float)(name, **entry)
