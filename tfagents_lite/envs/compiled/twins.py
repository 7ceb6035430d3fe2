"""Find the compiled environment that is the same task as an id."""

from gymnasium.envs.registration import EnvSpec

from tfagents_lite.configs.imports import import_object
from tfagents_lite.configs.registration import OWN_TWINS
from tfagents_lite.envs import making, naming
from tfagents_lite.envs.compiled.classic import TWINS
from tfagents_lite.envs.compiled.env import CompiledEnv
from tfagents_lite.envs.reports import SUCCESS


def twin_of(factory: making.Factory, first: object) -> CompiledEnv | None:
    """`first` is what the user's function has made, or the user's own object."""
    config, is_id = factory.config, isinstance(factory.target, EnvSpec)
    if config.env_backend == "gymnasium":
        return None
    spec = factory.target if is_id else naming.spec_of(first)
    if not isinstance(spec, EnvSpec):
        return None
    changed = spec.kwargs or spec.additional_wrappers or config.render or config.in_other_processes
    in_python = config.wrappers or config.log_info or config.store_info or config.end_on_life_loss
    in_python = in_python or SUCCESS in (config.best_by or "")
    if changed or in_python or making.changes_images(config):
        return None
    if not is_id and spec.entry_point in OWN_TWINS:
        return None  # ours may have been changed since they were made, and that does not show
    arguments = making.arguments_for(spec, config)
    if (own := OWN_TWINS.get(str(spec.entry_point))) and "render_mode" not in arguments:
        env = making.make(import_object(own), arguments, spec.id)
        return None if making.needs_frames(env, config) else env
    twin = TWINS.get(str(spec.entry_point))
    if twin is None or config.env_args:
        return None
    env = twin()
    env.max_episode_steps = spec.max_episode_steps
    return env
