"""One trial of a sweep: train.py in a process of its own, with its output in train.log."""

import contextlib
import os
import sys
import traceback
from typing import TYPE_CHECKING

import numpy as np

from tfagents_lite.cli import process, train, xla_cache
from tfagents_lite.core import files
from tfagents_lite.errors import InputError, TrainingError, first_line
from tfagents_lite.experiments.journal import JOURNAL
from tfagents_lite.experiments.pickled import Pickled
from tfagents_lite.experiments.runners import Outcome, Trial
from tfagents_lite.experiments.runs import Run
from tfagents_lite.storage import run_folder

if TYPE_CHECKING:
    from tfagents_lite.agents.agent import Agent

LOG = "train.log"
_LOCK_SECONDS = 120  # for the process that had this trial before to save and end


def run(trial: Trial) -> Outcome:
    if not (trial.sweep / JOURNAL).exists():
        return Outcome("failed", f"A node cannot see {trial.sweep}. Put it on shared storage.")
    with contextlib.suppress(OSError):  # another node need not have it
        os.chdir(trial.directory)
    sys.path.extend(path for path in trial.import_paths if path not in sys.path)
    np.random.seed()  # or forks would all draw the same numbers from NumPy's global stream
    process.set_up()
    try:
        with files.locked(trial.folder, _LOCK_SECONDS):
            pass
        with (trial.folder / LOG).open("a") as log:
            for descriptor in (1, 2):
                os.dup2(log.fileno(), descriptor)
        return _train(trial)
    except KeyboardInterrupt:
        return Outcome("interrupted", "It was stopped by a signal.")
    except Exception as error:
        with contextlib.suppress(OSError):
            traceback.print_exc()
            xla_cache.clear_after(error)
        kind = "" if isinstance(error, InputError | TrainingError) else f"{type(error).__name__}: "
        return Outcome("failed", f"{kind}{first_line(error)}.")


def _train(trial: Trial) -> Outcome:
    replaces = bool(trial.replaces) and run_folder.id_of_run(trial.folder) == trial.replaces
    begun = (trial.folder / run_folder.CONFIG).exists() and not replaces
    agent, poor = _agent(trial, begun), False
    import keras

    def judge(*_: object) -> None:
        nonlocal poor
        if trial.judge:
            from tfagents_lite.experiments.search import is_poor

            if poor := is_poor(trial.judge, trial.folder):
                agent.policy.stop_training = True

    def leave_unfinished(_: object) -> None:
        agent.policy.stop_training = False

    pruning = keras.callbacks.LambdaCallback(on_epoch_end=judge, on_train_end=leave_unfinished)
    with contextlib.closing(agent):
        train.fit(agent, trial.folder, overwrite=replaces, callbacks=[pruning])
    return Outcome("pruned" if poor and not Run.read(trial.folder).finished else "done")


def _agent(trial: Trial, begun: bool) -> "Agent":
    options, classes = dict(trial.options), None
    if trial.definitions:
        # First, since opening a model starts TensorFlow, which fixes its threads.
        threads = (run_folder.read_config(trial.folder) if begun else options)["threads"]
        process.start_tensorflow(threads, "1" if trial.pictures else None)
        definitions = trial.definitions.open()
        definitions.install_names()
        import keras

        keras.saving.get_custom_objects().update(definitions.for_keras.open())
        classes = definitions.agents
        options = {k: v.open() if isinstance(v, Pickled) else v for k, v in options.items()}
    if begun:
        objects = [n for n in run_folder.GIVEN_AGAIN if isinstance(trial.options.get(n), Pickled)]
        kept = (*run_folder.RESUMABLE, "env", *objects)
        changes = {name: options[name] for name in kept if name in options}
        return train.resumed(trial.folder, changes, classes)
    if any(isinstance(value, Pickled) for value in trial.options.values()):
        options = {k: v for k, v in options.items() if k not in ("agent", "threads")}
        return process.agent_class(trial.agent)(options.pop("env"), **options)
    return train.new(trial.agent, options)
