"""The train command."""

import dataclasses
import itertools
import math
import shlex
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tfagents_lite.cli import process
from tfagents_lite.cli.flags import Parser, with_dashes
from tfagents_lite.cli.process import log
from tfagents_lite.configs import presets, registry
from tfagents_lite.configs.base import Config
from tfagents_lite.configs.files import read_config_file
from tfagents_lite.configs.pixels import PixelSettings
from tfagents_lite.configs.settings import read_count, read_settings, settings_of
from tfagents_lite.errors import InputError
from tfagents_lite.training import run_folder

DEFAULT_ENV = "CartPole-v1"
_TASK_ENVS = {"planner-td3": "District-v0", "shaping": "ThrowingArm-v0"}
# What may differ between a run and its continuation without making it another run.
_RESUME_SETTINGS = ("steps", "episodes", "eval_every", "eval_episodes", "checkpoint_every")


def run(arguments: Sequence[str]) -> None:
    start = time.perf_counter()
    agent_name, options = _read_options(with_dashes(arguments))
    with process.json_output(options.pop("json", False)) as result:
        overwrite = bool(options.get("overwrite"))
        agent, out = _resumed(options) if "resume" in options else _new(agent_name, options)
        try:
            result |= _train(agent, out, overwrite)
        finally:
            agent.close()
        result["seconds"] = time.perf_counter() - start


def _read_options(arguments: list[str]) -> tuple[str, dict[str, Any]]:
    """The agent's name, and the flags laid over the config file."""
    named = arguments.pop(0) if arguments and not arguments[0].startswith("-") else None
    first_pass = Parser("train", add_help=False)
    first_pass.add_argument("--config", type=Path)
    first_pass.add_argument("--resume", type=Path)
    early = vars(first_pass.parse_known_args(arguments)[0])
    from_file = read_config_file(early["config"]) if "config" in early else {}
    in_file = from_file.pop("agent", None)
    agent = str(named or in_file or registry.DEFAULT_AGENT).strip()
    agent = agent if ":" in agent else agent.lower().replace("_", "-")
    if "resume" in early:
        stored = run_folder.read_config(early["resume"])["agent"]
        if named and agent != stored:
            raise InputError(f"{early['resume']} is a run of {stored}, not {named}. Drop the name.")
        agent = stored if stored in registry.AGENTS else registry.DEFAULT_AGENT
    elif misplaced := _misplaced_agent(arguments) if named is None else None:
        raise InputError(f"The agent's name comes first: train.py {misplaced} [flags].")

    if ":" in agent:  # the user's module will import it
        process.import_tensorflow()
    _refuse_other_agents_flags(agent, arguments)
    flags = _parser(agent).read(arguments)
    flags.pop("config", None)
    if "steps" in flags and "episodes" in flags:
        raise InputError("Give --steps or --episodes, not both.")
    if "steps" in flags:
        flags["episodes"] = None
    if isinstance(from_file.get("env_args"), dict):
        flags["env_args"] = from_file["env_args"] | flags.get("env_args", {})
    return agent, from_file | flags


def _misplaced_agent(arguments: list[str]) -> str | None:
    """An agent's name that stands among the flags and is not the value of one."""
    pairs = itertools.pairwise(arguments)
    return next((b for a, b in pairs if b in registry.AGENTS and not a.startswith("--")), None)


def _refuse_other_agents_flags(agent: str, arguments: list[str]) -> None:
    for flag in (a.partition("=")[0] for a in arguments if a.startswith("--")):
        name = flag.removeprefix("--").removeprefix("no-").replace("-", "_")
        owners = [a for a in registry.AGENTS if name in settings_of(registry.config_class(a))]
        if owners and name not in settings_of(registry.config_class(agent)):
            verb = "has" if len(owners) == 1 else "have"
            raise InputError(f"{agent} has no {flag}; {', '.join(owners)} {verb}. See --help.")


def _parser(agent: str) -> Parser:
    parser = Parser(
        "train",
        usage="%(prog)s [AGENT] [flags]\n       %(prog)s --resume RUN [--steps TOTAL]",
        description=f"Train an agent: {', '.join(registry.AGENTS)}, or your own module:Class. "
        "Later sources win: the defaults in brackets, a preset, --config, the flags.",
    )
    add, env = parser.add_argument, _TASK_ENVS.get(agent, DEFAULT_ENV)
    add("--env", metavar="ID", help=f"An id, module:Id or module:function. [{env}]")
    add("--out", metavar="RUN", help="The run folder. [a new one under runs/]")
    add("--overwrite", action="store_true", help="Replace the run that is in --out.")
    add("--resume", metavar="RUN", type=Path, help="Go on from a run's newest checkpoint.")
    add("--config", metavar="FILE", help="Read settings from a TOML or JSON file.")
    names = ", ".join(presets.presets_of(agent)) or "none"
    add("--preset", metavar="NAME", help=f"Tuned settings: {names}. [the environment's own]")
    add("--no-preset", dest="preset", action="store_const", const=None, help="Use no preset.")
    add("--json", action="store_true", help="Print the result as one JSON object.")
    shared, settings = settings_of(Config), settings_of(registry.config_class(agent))
    pixels = settings_of(PixelSettings)
    parser.add_settings("settings of every agent", (settings[n] for n in shared if n not in pixels))
    parser.add_settings(
        f"settings of {agent}", (s for s in settings.values() if s.name not in shared)
    )
    parser.add_settings("images and Atari", (settings[name] for name in pixels))
    return parser


def _new(agent_name: str, options: dict[str, Any]) -> tuple[Any, Path | None]:
    from tfagents_lite.envs import lookup, making

    if options.get("init"):
        options = _in_earlier_task(Path(options["init"]), options)
    env = str(options.pop("env", _TASK_ENVS.get(agent_name, DEFAULT_ENV)))
    wanted = options.pop("preset", presets.AUTO)
    out = Path(str(options.pop("out"))) if "out" in options else None
    overwrite = bool(options.pop("overwrite", False))

    # Check all that can be checked before the slow import of TensorFlow.
    family = agent_name if agent_name in registry.AGENTS else registry.agent_class(agent_name).name
    env_id = lookup.preset_id(env, options.get("env_args"))
    preset = presets.choose_preset(family, env_id, str(wanted) if wanted else None)
    config = presets.resolve(registry.config_class(agent_name), family, preset, options)
    if out:
        run_folder.require_writable(out, overwrite=overwrite)
        for source in filter(None, (config.init, getattr(config, "critic_init", None))):
            if Path(source).resolve() == out.resolve():
                raise InputError(f"{out} is the run to start from. Choose another --out.")
    config = making.settled(lookup.look_up(env), config)

    pictures = bool(config.cnn) or making.wants_frames(config)
    process.start_tensorflow(process.threads_for(config, pictures), "1" if pictures else None)
    return process.agent_class(agent_name)(env, preset=preset, **options), out


def _in_earlier_task(run: Path, options: dict[str, Any]) -> dict[str, Any]:
    """--init keeps the run's environment and its arguments, unless another one is named."""
    from tfagents_lite.envs import lookup

    earlier = run_folder.read_config(run)
    if "env" not in options:
        if earlier["env"] is None:
            raise InputError(f"{run} does not name its environment. Give --env.")
        lookup.require_trusted(earlier["env"], run)
    elif str(options["env"]).rpartition("/")[2] != str(earlier["env"]).rpartition("/")[2]:
        return options
    names = ("env_args", "max_episode_steps", "sticky_actions", "noop_max")
    kept = {"env": earlier["env"]} | {name: earlier["settings"][name] for name in names}
    return kept | options | {"env_args": kept["env_args"] | options.get("env_args", {})}


def _resumed(options: dict[str, Any]) -> tuple[Any, Path]:
    folder, env = options.pop("resume"), options.pop("env", None)
    for name in options.keys() - _RESUME_SETTINGS:
        raise InputError(
            f"--resume keeps the run's own settings and folder. Drop --{name.replace('_', '-')}."
        )
    changes = read_settings(Config, options)
    stored = run_folder.read_config(folder)
    threads = read_count("threads", stored.get("threads", 0), at_least=0)
    process.start_tensorflow(threads, stored.get("onednn"))
    from tfagents_lite.agents.agent import load

    agent = load(folder, env)
    if agent.env_parameters:
        log.warning("This run had a curriculum, which stays where it is. Go on with it in Python.")
    changes = {
        name: value for name, value in changes.items() if value != getattr(agent.config, name)
    }
    if changes.keys() & {"steps", "episodes"}:
        agent.record.stopped = False
    if changes.get("steps", agent.steps) < agent.steps - agent.config.num_envs + 1:
        raise InputError(
            f"{folder} is already at step {agent.steps:,}. With --resume, --steps is the total."
        )
    agent.config = dataclasses.replace(agent.config, **changes)
    return agent, folder


def _train(agent: Any, out: Path | None, overwrite: bool) -> dict[str, Any]:
    start = time.perf_counter()
    description, config = agent.describe(), agent.config
    name, env = description["agent"], description["env"]
    agent.prepare()  # before there is a folder, since tracing can still refuse the input
    compile_seconds = time.perf_counter() - start

    out = out or run_folder.new_numbered(Path("runs"), f"{name}-{env}")
    backend = "compiled" if config.env_backend == "compiled" else "Gymnasium"
    preset = f"preset {agent.preset}" if agent.preset else "no preset"
    protocol = {} if config.sticky_actions is None else {"sticky_actions": config.sticky_actions}
    preset += f", sticky actions {config.sticky_actions:g}" if protocol else ""
    action = f"Resuming from step {agent.steps:,}:" if agent.steps else "Training"
    log.info("%s %s on %s (%s environment, %s) in %s", action, name, env, backend, preset, out)
    quoted = shlex.quote(str(out))
    try:
        history = agent.fit(out=out, overwrite=overwrite)
    except KeyboardInterrupt:
        from tfagents_lite.training import checkpoints

        saved = max(checkpoints.listed(out / run_folder.CHECKPOINTS), default=0)
        log.info("Saved at step %s. Go on with: train.py --resume %s", f"{saved:,}", quoted)
        raise
    ending = "Stopped early" if agent.record.stopped else "Done"
    figures, ledger = agent.figures(), agent.envs.ledger
    if ledger and (summary := ledger.summary()):
        log.info("%s", summary)
    if known := [f"{name} {value:.4g}" for name, value in figures.items() if not math.isnan(value)]:
        log.info("%s", ", ".join(known))
    log.info(
        "%s after %s steps. Play the policy with: eval.py %s", ending, f"{agent.steps:,}", quoted
    )
    return {
        "run": str(out),
        "steps": agent.steps,
        "episodes": agent.record.episodes,
        "eval_return": history.history.get("eval_return", [None])[-1],
        "env_backend": config.env_backend,
        "compile_seconds": compile_seconds,
        "steps_per_second": history.steps_per_second,
        **protocol,
        **(ledger.figures() if ledger else {}),
        **figures,
    }
