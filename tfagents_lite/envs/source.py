"""From an environment's factory to batches for training and for evaluation."""

import dataclasses
import logging
from collections.abc import Callable
from typing import Any, Literal

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import VectorEnv

from tfagents_lite.configs.base import Config
from tfagents_lite.configs.games import game_settings_in
from tfagents_lite.configs.groups import critic_only_in
from tfagents_lite.core.spaces import Spaces
from tfagents_lite.envs import making, naming, trust
from tfagents_lite.envs.batch import EnvBatch
from tfagents_lite.envs.compiled.batch import CompiledBatch
from tfagents_lite.envs.compiled.env import CompiledEnv
from tfagents_lite.envs.compiled.twins import twin_of
from tfagents_lite.envs.env_report import report_of
from tfagents_lite.envs.games.conventions import is_game
from tfagents_lite.envs.gym.atari import AtariPool, seeds_slowly
from tfagents_lite.envs.gym.helpers import Helpers
from tfagents_lite.envs.gym.host import HostBatch
from tfagents_lite.envs.gym.pools import LocalPool, Pool, time_limit
from tfagents_lite.envs.gym.remote import RayPool
from tfagents_lite.envs.gym.spread import ProcessPool
from tfagents_lite.envs.gym.vector import any_has, pool_of
from tfagents_lite.envs.wrappers.frames import Frames
from tfagents_lite.envs.wrappers.reporting import has_mask_method, reporting
from tfagents_lite.envs.wrappers.sparse import require_paid
from tfagents_lite.errors import InputError

Made = gym.Env | VectorEnv | CompiledEnv
EnvLike = str | EnvSpec | Made | Callable[..., Made]

_LARGEST_EVALUATION_BATCH = 1024
_GAMES_AT_ONCE = 8  # of Atari, in an evaluation
_STEPS_BETWEEN_SLOW_SEEDS = 8_000  # a resume plays them again

_log = logging.getLogger(__name__)


class EnvSource:
    """Makes batches from an id, an Env, a function, a VectorEnv or a compiled environment.

    Attributes:
        name: What finds the environment again in another process, or None if nothing does.
        config: The settings as given, with the backend, `num_envs` and `eval_env` resolved.
        eval_source: That of `eval_env`, where it is another environment.
    """

    def __init__(
        self, env: EnvLike, config: Config, *, num_envs_chosen: bool = False, twin: bool = True
    ):
        self._factory = factory = making.resolve(env, config)
        self.name, self.config = factory.name, factory.config
        self._is_named = isinstance(env.function if isinstance(env, making.Called) else env, str)
        made = None if isinstance(factory.target, EnvSpec) else factory.first()
        self.first_env: Any = twin_of(factory, made) if twin else None
        if self.first_env is None:
            self.first_env = factory.first() if made is None else made
        self._spare: list[Any] = []  # made to see whether there can be several
        if not (isinstance(self.first_env, Made) or self.is_game):
            raise InputError(
                "env must be an id, a gymnasium.Env, a VectorEnv, a CompiledEnv, a PettingZoo "
                f"environment or a function that returns one, got {type(self.first_env).__name__}."
            )
        trust.remember(factory.target)
        for name in () if self.is_game else game_settings_in(config):
            raise InputError(f"{name} is for PettingZoo's environments. Drop it.")
        self.eval_source: EnvSource | None = None
        backend, eval_env = self._backend(), self._resolve_eval_env()
        self.config = dataclasses.replace(self.config, env_backend=backend, eval_env=eval_env)
        self.config = dataclasses.replace(self.config, num_envs=self._num_envs(num_envs_chosen))

    @property
    def is_game(self) -> bool:
        return is_game(self.first_env)

    def many(self, count: int) -> list[Any]:
        """The first environment, and others like it."""
        envs, self._spare = [self.first_env, *self._spare][:count], []
        envs += [self._factory() for _ in range(count - len(envs))]
        if len({id(each.unwrapped) for each in envs}) < count:
            raise InputError(
                f"num_envs is {count}, but the function returns the same environment each "
                "time. Let it make a new one, or set num_envs to 1."
            )
        return envs

    def for_training(
        self, seed: int, like: Spaces | None = None, *, use_mask: bool = True, resumed: bool = False
    ) -> EnvBatch:
        """Its spaces are arranged `like` those of the weights that will play it."""
        env, count = self.first_env, self.config.num_envs
        if self.is_game:
            raise InputError("This is for environments with one agent, and not PettingZoo's.")
        if self.config.action_mask and not use_mask and has_mask_method(env):
            _log.warning("This run was trained without action masks, and goes on without them.")
        use_mask &= self.config.action_mask
        if isinstance(env, CompiledEnv):
            return self._compiled(env, count, seed, use_mask, like)
        pool = self._training_pool(env, use_mask)
        envs = self._host(pool, seed, use_mask, like, self.config.end_on_life_loss)
        if seeds_slowly(env) and not self.config.ray:  # whose lost actors need each episode's seed
            envs.seed_every = _STEPS_BETWEEN_SLOW_SEEDS
        assert envs.statistics
        envs.statistics.follow_observations |= any_has(env, "obs_rms")
        if envs.statistics.follow_observations:
            problem = (
                "An exported policy would lack the statistics of NormalizeObservation. Drop that "
                "wrapper: normalize_observations does the same inside the policy."
            )
            if not resumed:
                raise InputError(problem)
            _log.warning("%s", problem)  # a run that an earlier release stored still opens
        return envs

    def helpers_for(self, envs: EnvBatch) -> Helpers | None:
        """Only for one that was given by name. Code that hands one over may also watch it."""
        config = self.config
        may_leave = self._is_named and config.workers is None and not config.render
        if not (may_leave and isinstance(envs, HostBatch) and envs.can_share):
            return None
        return Helpers(envs, self._factory.for_pool(bool(envs.spaces.mask_dtype)))

    def evaluation_size(self, episodes: int) -> int:
        """How many of these episodes are best played side by side.

        Unless `workers` asks for more, one of the user's plays them all: it may carry something
        from each episode to the next, such as the day, which copies would all repeat.
        """
        if self.eval_source:
            return self.eval_source.evaluation_size(episodes)
        if isinstance(self.first_env, CompiledEnv):
            return min(episodes, _LARGEST_EVALUATION_BATCH)
        if self._emulated and not self.config.eval_env:
            return min(episodes, _GAMES_AT_ONCE)
        return min(episodes, self.config.workers or 1) if self._evaluates_in_workers else 1

    @property
    def _emulated(self) -> EnvSpec | None:
        """The Atari game, if an `AtariPool` may play it."""
        config = self.config
        return None if config.render or config.in_other_processes else self._factory.atari

    @property
    def _evaluates_in_workers(self) -> bool:
        config = self.config
        return bool(
            (config.workers or 0) > 1
            and self._factory.target
            and not (config.ray or config.eval_env)
        )

    def for_evaluation(
        self, count: int, trained: Spaces | None = None, last: EnvBatch | None = None
    ) -> EnvBatch | None:
        """Environments apart from the training ones, or None if those must be borrowed.

        The `last` ones are used again, but the user's object is copied anew: it may have changed.
        """
        self.require_eval_env()
        source = self.eval_source or self
        env, factory = source.first_env, source._factory
        use_mask = bool(trained.mask_dtype) if trained else self.config.action_mask
        if last and (self.eval_source or factory.target or last.compiled):
            return last
        envs: EnvBatch
        if isinstance(env, CompiledEnv):
            envs = source._compiled(env, count, 0, use_mask, trained)
        elif count > 1 and (game := source._emulated):
            envs = source._host(AtariPool(game, source.config, count), 0, use_mask, trained)
        elif count > 1:
            workers = ProcessPool([factory.for_pool(use_mask)] * count, count)
            envs = self._host(workers, 0, use_mask, trained)
        elif (env := env if self.eval_source else self.another()) is None:
            return None
        elif isinstance(last, HostBatch):
            last.use(pool_of(env, use_mask))
            return last
        else:
            envs = source._host(pool_of(env, use_mask), 0, use_mask, trained)
        if trained:
            trained.require_same(envs.spaces, "the environment for evaluation")
        return envs

    def require_eval_env(self) -> None:
        if naming.is_placeholder(self.config.eval_env) and not self.eval_source:
            raise InputError(
                f"This run is evaluated in {self.config.eval_env[1:-1]}, which cannot be made "
                "from what is stored. Give it again, with eval_env= or --eval-env."
            )

    @property
    def shares_simulator(self) -> bool:
        """Whether `eval_env` is the training environment in other wrappers."""
        other = self.eval_source
        return other is not None and _bare(other.first_env) is _bare(self.first_env)

    @property
    def policy_stack(self) -> int:
        """How many observations the policy must stack, since the environment does not."""
        stacked = isinstance(self.first_env, Frames) or self.config.frame_skip
        return 1 if stacked else self.config.frame_stack or 1

    @property
    def deterministic(self) -> bool:
        """Whether the environment says that all its episodes are alike."""
        return bool(getattr(self.first_env, "metadata", {}).get("deterministic"))

    def _backend(self) -> Literal["compiled", "gymnasium"]:
        config, env = self.config, self.first_env
        if isinstance(env, CompiledEnv):
            if config.env_backend == "gymnasium" or config.in_other_processes:
                raise InputError(
                    "This is a compiled environment. Drop env_backend, workers and ray."
                )
            for name in ("end_on_life_loss", "log_info", "cost_limit", "store_info"):
                if getattr(config, name, None):
                    raise InputError(f"A compiled environment gives no info. Drop {name}.")
            if critic_only_in(config):
                raise InputError("critic_only is for Gymnasium's environments. Drop it.")
            return "compiled"
        if config.env_backend == "compiled":
            raise InputError(
                f"{self.name or 'The environment'} has no compiled twin with these arguments "
                "(such as env_args, wrappers, log_info, workers, ray, render or frames). "
                "Set env_backend to auto."
            )
        if isinstance(env, gym.Env):
            require_paid(env, config.max_episode_steps)
        return "gymnasium"

    def _num_envs(self, chosen: bool) -> int:
        env, count = self.first_env, self.config.num_envs
        if not isinstance(env, VectorEnv):
            return count if chosen or count == 1 or self._can_be_several() else 1
        if self.config.in_other_processes:
            raise InputError("workers and ray make single environments. Give an id or a function.")
        if chosen and count != env.num_envs:
            raise InputError(
                f"num_envs is {count}, but the vector environment holds {env.num_envs}. "
                "Make the two agree."
            )
        return env.num_envs

    def _can_be_several(self) -> bool:
        """An object stays alone, since its owner may watch or change it, unless it has an id."""
        factory = self._factory
        if isinstance(self.first_env, CompiledEnv):
            return True
        if self.config.eval_env == naming.SAME or not (factory.target or factory.name):
            return False
        if isinstance(factory.target, EnvSpec) or self.config.in_other_processes:
            return True
        self._spare = [env] if (env := self.another()) is not None else []
        return bool(self._spare)

    def _resolve_eval_env(self) -> str | None:
        """Make `eval_source`, and return what a run can store of it."""
        given, config = self.config.eval_env, self.config
        word = given.strip().lower() if isinstance(given, str) else ""
        if given is None or word in ("none", "null"):
            return None
        if word == naming.SAME or (given is self._factory.original and not self._factory.target):
            return naming.SAME
        if naming.is_placeholder(given):
            return given
        own = making.environment_settings(config, env_args={}, max_episode_steps=None)
        try:
            source = EnvSource(given, own, twin=isinstance(self.first_env, CompiledEnv))
        except InputError as error:
            raise InputError(f"eval_env: {error}") from error
        if source.is_game != self.is_game:
            raise InputError("eval_env must be PettingZoo's if the training one is, and only then.")
        self.eval_source, made, resolved = source, source.first_env, source.config
        if _is_endless(made) and not resolved.max_episode_steps:
            source.config = dataclasses.replace(
                resolved, max_episode_steps=config.max_episode_steps
            )
        # An object's own arguments are not stored, so its id alone must give it back.
        defaults = naming.same_arguments(source.name, resolved.env_args, {})
        plain = not isinstance(given, Made) or (defaults and not resolved.max_episode_steps)
        return source.name if source.name and plain else naming.placeholder(naming.label_of(made))

    def another(self) -> Any:
        """One more like the training environment, if a faithful one can be had and is wanted."""
        if self.config.eval_env == naming.SAME:
            return None
        try:
            env = self._factory()
        except InputError:
            if self._factory.target:
                raise
            return None  # it holds a connection, a process or the like
        faithful = env.unwrapped is not _bare(self.first_env)
        return env if faithful and not self._factory.left_behind() else None

    def _training_pool(self, env: gym.Env | VectorEnv, use_mask: bool) -> Pool:
        factory, config = self._factory, self.config
        if isinstance(env, VectorEnv):
            return pool_of(env, use_mask)
        if game := self._emulated:
            return AtariPool(game, config, config.num_envs)
        if (config.num_envs > 1 or config.in_other_processes) and (lost := factory.left_behind()):
            raise InputError(
                f"Copies of the environment would differ from it, since {', '.join(lost)} cannot "
                "be copied. Pass a function that makes it."
            )
        if config.in_other_processes:
            if report_of(env) is not None:
                _log.warning("With workers or ray, this task's report and figures are left out.")
            if factory.target:
                env.close()
            makers = [factory.for_pool(use_mask, not i) for i in range(config.num_envs)]
            if config.ray:
                return RayPool(makers, config.workers or len(makers), config.ray)
            return ProcessPool(makers, config.workers or 1)
        return LocalPool([reporting(each, use_mask) for each in self.many(config.num_envs)])

    def _compiled(
        self, env: CompiledEnv, count: int, seed: int, use_mask: bool, like: Spaces | None
    ) -> CompiledBatch:
        return CompiledBatch(env, count, seed, self.config, use_mask, like)

    def _host(
        self, pool: Pool, seed: int, use_mask: bool, like: Spaces | None, count_lives: bool = False
    ) -> HostBatch:
        try:
            return HostBatch(pool, seed, self.config, use_mask, count_lives, like)
        except gym.error.DependencyNotInstalled as error:  # rendering asks for it at first reset
            raise making.explain_missing("Rendering", error) from None


def _bare(env: Made) -> object:
    return getattr(env, "unwrapped", env)


def _is_endless(env: Made) -> bool:
    """Whether it has no time limit, and could be given one."""
    if isinstance(env, CompiledEnv):
        return not env.max_episode_steps
    return isinstance(env, gym.Env) and not time_limit(env)
