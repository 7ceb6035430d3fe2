"""Play several contestants on the same episodes, for as long as there is time."""

import time
from collections import defaultdict
from collections.abc import Mapping

from tfagents_lite.core import seeds
from tfagents_lite.training.evaluation import Contestant, Evaluation, joined
from tfagents_lite.training.run import Run

POLICY = "policy"
_ENOUGH_EPISODES, _MOST_EPISODES = 100, 200
_SHARE, _CEILING = 0.1, 5_000  # where training has played many more: of those, and at most
_RULE_SECONDS = 8.0  # beyond the end, for a rule to catch up with those that play side by side


class Rounds:
    """They last `seconds`, and up to `extra_seconds` more while few episodes have been played.

    Attributes:
        faults: What each rival has raised, after which it plays no more. The policy's is raised.
    """

    def __init__(self, run: Run, purpose: str, seconds: float, extra_seconds: float = 0.0):
        self._run, self._seed = run, seeds.first_episode(run.config.seed, purpose)
        self._end = time.perf_counter() + seconds
        self._latest = self._end + extra_seconds
        self._most = max(_MOST_EPISODES, min(int(_SHARE * run.record.episodes), _CEILING))
        self._width = run.env_set.side_by_side(run.config.episodes_to_evaluate or 1)
        self._unit = max(self._width, run.env_set.sides)
        self._episodes, self._next = 0, self._unit  # so far, and in the next round
        self._parts: dict[str, list[Evaluation]] = defaultdict(list)
        self.faults: dict[str, Exception] = {}

    @property
    def are_over(self) -> bool:
        return not self._next

    @property
    def played(self) -> dict[str, Evaluation]:
        """A rule may have played only the first of the others' episodes."""
        return {name: joined(x) for name, x in self._parts.items() if name not in self.faults}

    def play(self, contestants: Mapping[str, Contestant | None]) -> None:
        """Play one round. None stands for the run's policy."""
        start = time.perf_counter()
        for name, contestant in contestants.items():
            try:
                if name not in self.faults:
                    self._parts[name].append(self._evaluate(contestant))
            except Exception as error:  # a simulator need not bear a rival's actions
                if name == POLICY:
                    raise
                self.faults[name] = error
        self._episodes += self._next
        self._next = self._fitting((time.perf_counter() - start) / self._next)

    def _evaluate(self, contestant: Contestant | None) -> Evaluation:
        run, first = self._run, self._seed + self._episodes
        on_host = self._width > 1 and run.config.env_backend != "compiled"
        if not (on_host and getattr(contestant, "rule", None)):
            return run.evaluate(self._next, first, contestant)
        parts = []  # a rule plays one episode at a time, so its round takes many times as long
        for seed in range(first, first + self._next):
            parts.append(run.evaluate(1, seed, contestant))
            if time.perf_counter() > self._latest + _RULE_SECONDS:
                break
        return joined(parts)

    def _fitting(self, seconds_each: float) -> int:
        """The size of the next round. Rounds grow, since each has a cost of its own."""
        end = self._latest if self._episodes < _ENOUGH_EPISODES else self._end
        timely = round((end - time.perf_counter()) / seconds_each / self._unit)
        wanted = -((self._episodes - self._most) // self._unit)  # rounded up
        # A larger round must not need other environments, which would be compiled or started.
        may_grow = self._run.env_set.side_by_side(2 * self._unit) == self._width
        largest = self._episodes // self._unit if may_grow else 1
        return self._unit * max(min(timely, wanted, largest), 0)
