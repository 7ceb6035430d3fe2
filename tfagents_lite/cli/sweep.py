"""The sweep command."""

import collections
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tfagents_lite.cli import compare, process, train, trial
from tfagents_lite.cli.flags import Parser
from tfagents_lite.cli.train_flags import add_run_flags, default_env, read_options
from tfagents_lite.configs import registry
from tfagents_lite.configs.settings import read_count, read_settings
from tfagents_lite.errors import InputError, TrainingError
from tfagents_lite.experiments import variation
from tfagents_lite.experiments.journal import TABLE
from tfagents_lite.experiments.runners import LocalRunner, RayRunner, Runner
from tfagents_lite.experiments.sweep import Needs, Plan, Sweep

_SEEDS, _CANDIDATES = 5, 20


def run(arguments: Sequence[str]) -> None:
    agent, options = read_options(arguments, _parser)
    if "out" not in options:
        raise InputError("Give --out FOLDER. The same command then goes on where it stopped.")
    out, as_json = Path(str(options.pop("out"))), options.pop("json", False)
    address, jobs = options.pop("ray", None), options.pop("jobs", None)
    jobs = None if jobs is None else read_count("jobs", jobs, at_least=1)
    overwrite, check = bool(options.pop("overwrite", False)), functools.partial(_needs, agent)
    if overwrite and "--overwrite" not in arguments:
        raise InputError("With overwrite in the file, a sweep could never go on. Give the flag.")
    again = "the same command without --overwrite" if overwrite else "the same command"
    with process.json_output(as_json) as result:
        sweep = Sweep(_plan(agent, options), out, check, overwrite=overwrite)
        runner: Runner
        if address:
            runner = RayRunner(trial.run, str(address))
        else:
            runner = LocalRunner(trial.run, process.cores(), "tfagents_lite.cli.preload")
        try:
            sweep.run(runner, jobs)
        except KeyboardInterrupt:
            process.log.info("The trials are saved. Run %s to go on.", again)
            raise

        ended = collections.Counter(sweep.journal.trials[name]["status"] for name in sweep.names)
        if ended["done"]:
            result |= compare.report([out], out / compare.PLOT)
        result |= {"out": str(out), **{key: ended[key] for key in ("done", "pruned", "failed")}}
        for name, best in (searched := sweep.best()).items():
            chosen = (f"{key}={variation.spelled(v)}" for key, v in best["settings"].items())
            print(f"Best of {name}: {' '.join(chosen)} (mean return {best['mean_return']:.5g})")
        result |= {"best": searched} if searched else {}
    if ended["failed"]:
        raise TrainingError(
            f"{ended['failed']} of {ended.total()} trials failed. {out / TABLE} gives the causes, "
            f"and {again} tries them again."
        )


def _plan(agent: str, options: dict[str, Any]) -> Plan:
    config_class = registry.config_class(agent)
    grid = variation.read_grid(options.pop("grid", {}), config_class)
    space = variation.read_space(options.pop("space", {}), config_class)
    if "candidates" in options and not space:
        raise InputError("--candidates needs a table named space in the --config file.")
    drawn = options.pop("candidates", _CANDIDATES if space else 1)
    seeds = read_count("seeds", options.pop("seeds", 1 if space else _SEEDS), at_least=1)
    if options.get("init") and "env" not in options:
        options["env"] = train.in_earlier_task(Path(options["init"]), options)["env"]
    envs = options.pop("env", default_env(agent))
    envs = list(dict.fromkeys(map(str, envs if isinstance(envs, list) else [envs])))
    if not envs:
        raise InputError("env is an empty list. Name at least one environment.")

    others = {"preset": options.pop("preset")} if "preset" in options else {}
    if "threads" in options:
        others["threads"] = train.read_threads(options.pop("threads"))
    settings = read_settings(config_class, options)
    first, candidates = settings.pop("seed", 0), read_count("candidates", drawn, at_least=1)
    return Plan(
        agent, envs, settings | others, range(first, first + seeds), grid, space, candidates
    )


def _needs(agent: str, options: dict[str, Any]) -> Needs:
    checked = train.check(agent, options)
    return Needs(checked.threads, checked.pictures)


def _parser(agent: str) -> Parser:
    parser = Parser(
        "sweep",
        usage="%(prog)s [AGENT] --env ID [ID ...] --seeds N --out FOLDER [flags]",
        description="Train one run for each seed, environment and setting that --config varies "
        "in its tables grid and space. Here --ray says where the trials run.",
    )
    add = parser.add_argument
    add("--env", metavar="ID", nargs="+", action="extend", help=f"[{default_env(agent)}]")
    add("--out", metavar="FOLDER", help="Holds the runs. Name it again to go on.")
    add("--overwrite", action="store_true", help="Replace the sweep that is in --out.")
    add("--seeds", metavar="N", help=f"How many, from --seed up. [{_SEEDS}; 1 with a space]")
    add("--candidates", metavar="N", help=f"Settings to draw from the space. [{_CANDIDATES}]")
    add("--jobs", metavar="N", help="Trials at a time. [one for each core]")
    add_run_flags(parser, agent)
    return parser
