"""`tfl.sweep`: the sweep command, called from Python.

It runs in a process of its own. So it changes no setting of the caller's, and its trials do not
import the caller's script, which `multiprocessing` would.
"""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from tfagents_lite.cli import compare, process
from tfagents_lite.cli import sweep as command
from tfagents_lite.cli.train_flags import agent_name
from tfagents_lite.configs import literals, registry
from tfagents_lite.configs.settings import values_as_json
from tfagents_lite.core import files
from tfagents_lite.errors import InputError, TrainingError
from tfagents_lite.experiments.pickled import Definitions, Pickled
from tfagents_lite.experiments.runs import Folder

if TYPE_CHECKING:
    from tfagents_lite.agents.agent import Agent


def sweep(
    agent: "str | type[Agent]",
    env: object = None,
    *,
    out: Folder,
    seeds: int | None = None,
    grid: Mapping[str, Any] | None = None,
    space: Mapping[str, Any] | None = None,
    candidates: int | None = None,
    jobs: int | None = None,
    overwrite: bool = False,
    verbose: bool = True,
    **settings: Any,
) -> pd.DataFrame:
    """Train a run for each seed, environment and varied setting, and return `compare`'s table.

    Args:
        agent: A name such as "ppo", or an agent's class.
        env: An id, an environment or a function that makes one, or a list of those.
        out: Holds the runs. The same call goes on where it stopped.
        seeds: How many, from the setting `seed` up: 5, or 1 with a space.
        grid: For each setting that varies, its values. Every combination is run.
        space: For each setting to search, its values, or a dict of low, high, and log or step.
        candidates: How many to draw from the space: 20.
        jobs: Trials at a time: one for each core.
        overwrite: Replace the sweep that is in `out`.
        **settings: The agent's settings, and `preset`, `threads` and `ray`.
    """
    if not (isinstance(agent, str) or (isinstance(agent, type) and hasattr(agent, "config_class"))):
        raise InputError(f'agent must be a name such as "ppo", or a class, got {agent!r}.')
    own = None if isinstance(agent, str) else agent
    name = registry.name_of(own) if own else agent_name(str(agent))
    envs = env if isinstance(env, list | tuple) else [env]
    options = {key: _sendable(value, key) for key, value in settings.items()}
    values_as_json({"env_args": settings.get("env_args")})  # refuses what no run could store
    if env is not None:
        options["env"] = [_sendable(each, "The environment") for each in envs]
    given = {"seeds": seeds, "grid": grid, "space": space, "candidates": candidates, "jobs": jobs}
    options |= {key: _with_lists(value) for key, value in given.items() if value is not None}
    if own and (name.startswith("__main__:") or "<" in name):  # to notice a change to its code
        options["agent"] = Pickled.of(own, "The agent's class")
    definitions = Definitions(None if name in registry.AGENTS else own, settings.values())
    options["definitions"] = Pickled.of(definitions, "The agent's class, or a registered id,")
    return _in_own_process((name, options, Path(out), overwrite), verbose=verbose)


def _sendable(value: object, what: str) -> object:
    with contextlib.suppress(TypeError):
        literals.to_json(value)
        return value
    return Pickled.of(value, what)


def _with_lists(value: Any) -> Any:
    """As a config file would have it, where Python also has tuples, ranges and arrays."""
    if isinstance(value, Mapping):
        return {key: _with_lists(entry) for key, entry in value.items()}
    if isinstance(value, Sequence) and not isinstance(value, str):
        return list(map(_with_lists, value))
    return value.tolist() if hasattr(value, "tolist") else value


def _in_own_process(request: tuple[object, ...], *, verbose: bool) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as scratch:
        question, answer = Path(scratch, "question"), Path(scratch, "answer")
        question.write_bytes(pickle.dumps(request))
        code = f"import sys, {__name__} as module; module.serve(*sys.argv[1:])"
        with subprocess.Popen(
            [sys.executable, "-P", "-c", code, question, answer],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            encoding="utf-8",
            errors="replace",
            start_new_session=True,  # or Ctrl-C would come twice, and a second one loses work
        ) as child:
            assert child.stdin and child.stdout
            try:
                for line in child.stdout:  # through sys.stderr, which a notebook shows
                    if verbose or line.startswith("warning: "):
                        sys.stderr.write(line)
            except KeyboardInterrupt:
                child.stdin.close()
                sys.stderr.writelines(child.stdout)
                raise
        if not answer.exists():
            raise TrainingError(f"The sweep's process died with exit code {child.returncode}.")
        result = pickle.loads(answer.read_bytes())
    if isinstance(result, BaseException):
        raise result
    return result


def serve(question: str, answer: str) -> None:
    """The other process. It saves its trials and stops when the caller closes its input or dies."""

    def stop_with_caller() -> None:
        os.read(0, 1)
        os.kill(os.getpid(), signal.SIGTERM)

    process.set_up()
    threading.Thread(target=stop_with_caller, daemon=True).start()
    result: object
    try:
        result = _conduct(*pickle.loads(Path(question).read_bytes()))
    except (InputError, TrainingError, KeyboardInterrupt) as error:
        result = error
    except Exception as error:
        cause = "".join(traceback.format_exception(error))
        result = TrainingError(f"The sweep cannot go on.\n{cause}")
    Path(answer).write_bytes(pickle.dumps(result))


def _conduct(agent: str, options: dict[str, Any], out: Path, overwrite: bool) -> pd.DataFrame:
    from tfagents_lite.experiments import comparison, plots, runs

    if ":" in agent:
        process.import_tensorflow()
    options["definitions"].open().install_names()
    again = "the same call without overwrite" if overwrite else "the same call"
    swept = command.conduct(agent, options, out, overwrite=overwrite, again=again)
    for line in command.best_lines(swept):
        process.log.info("%s", line)
    command.require_no_failure(swept, again)
    found = comparison.configurations(runs.find_runs([out]))
    with process.without_noise():
        table = comparison.scores_of(found, None)
    figure = plots.comparison_figure(table, comparison.curves_of(found))
    files.save_figure(figure, out / compare.PLOT)
    return table
