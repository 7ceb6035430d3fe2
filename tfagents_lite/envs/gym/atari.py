"""Atari games on ale-py's C++ vector environment, which skips, shrinks and stacks the frames.

Its own reward clipping would lose the true score and its `episodic_life` restarts the whole
game, so both stay off. The toolkit derives them from the raw reward and `info["lives"]`.
"""

import dataclasses
import weakref
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from tfagents_lite.configs.base import Config
from tfagents_lite.envs.boundary.steps import Start, Step
from tfagents_lite.envs.gym.pools import Seeds
from tfagents_lite.errors import InputError

_SCREEN = (210, 160)
_FRAMES_A_SECOND = 60
_NO_LIMIT = 2**31 - 1
_FIRING_STEPS = 2  # sticky actions would swallow a single one now and then
_PASSED_ON = ("game", "full_action_space", "continuous", "continuous_action_threshold")
_USUAL: dict[str, Any] = {
    "frame_size": (84, 84),
    "grayscale": True,
    "frame_stack": 4,
    "frame_skip": 4,
    "noop_max": 30,
    "clip_rewards": True,
    "fire_reset": True,
}


def resolved(spec: EnvSpec, config: Config) -> Config:
    """Fill in the usual protocol, and turn ale-py's own arguments into the settings they mean."""
    arguments = {
        name: value
        for name, value in config.env_args.items()
        # The protocol replaces the id's own frameskip and obs_type, but not the user's.
        if value != spec.kwargs.get(name) or name in ("frameskip", "obs_type")
    }
    values = {name: usual for name, usual in _USUAL.items() if getattr(config, name) is None}
    if "frameskip" in arguments:
        values["frame_skip"] = arguments.pop("frameskip")
    if "repeat_action_probability" in config.env_args or config.sticky_actions is None:
        own = spec.kwargs.get("repeat_action_probability", 0.25)
        values["sticky_actions"] = arguments.pop("repeat_action_probability", own)
    if (kind := arguments.pop("obs_type", None)) is not None:
        values["grayscale"] = kind == "grayscale"
    config = dataclasses.replace(config, **values)

    longest = spec.kwargs.get("max_num_frames_per_episode") or 108_000
    longest = arguments.pop("max_num_frames_per_episode", longest)
    for name in arguments.keys() - _PASSED_ON:
        raise InputError(
            f"ale-py's vector environment has no argument {name}. Pass a function that makes "
            "the game, and set frame_size, grayscale and frame_stack."
        )
    limit = config.max_episode_steps or max(longest // (config.frame_skip or 1), 1)
    return dataclasses.replace(config, env_args=arguments, max_episode_steps=limit)


class _Emulator:
    """One game under a `resolved` config. It plays on a thread of its own from `send` on."""

    def __init__(self, spec: EnvSpec, config: Config):
        from ale_py import Action
        from ale_py.vector_env import AtariVectorEnv

        assert config.frame_size and config.frames_observed and config.frame_skip
        assert not (config.grayscale is None or config.noop_max is None)
        assert config.sticky_actions is not None
        own = {name: spec.kwargs[name] for name in _PASSED_ON if name in spec.kwargs}
        self.vector = vector = AtariVectorEnv(
            num_envs=1,
            num_threads=1,
            img_height=config.frame_size[0],
            img_width=config.frame_size[1],
            grayscale=config.grayscale,
            stack_num=config.frames_observed,
            frameskip=config.frame_skip,
            maxpool=config.frame_skip != 1,
            noop_max=config.noop_max,
            repeat_action_probability=config.sticky_actions,
            max_num_frames_per_episode=_NO_LIMIT,
            reward_clipping=False,
            use_fire_reset=False,
            **own | config.env_args,
        )
        # TensorFlow holds its callbacks past the exit, where ale-py would print a page of leaks.
        weakref.finalize(self, delattr, vector, "ale")
        buttons, self._fire = list(vector.ale.get_action_set()), None
        if config.fire_reset and Action.FIRE in buttons:
            self._fire = (0, 0, 1) if vector.continuous else buttons.index(Action.FIRE)
        self._lives = self._firing = 0

    def reset(self, seed: int | None) -> Start:
        frames, infos = self.vector.reset(seed=None if seed is None else int(seed) % 2**31)
        self._lives, self._firing = infos["lives"][0], _FIRING_STEPS
        return frames[0], _first_of(infos)

    def send(self, action: Any) -> None:
        if self._firing and self._fire is not None:
            action, self._firing = self._fire, self._firing - 1
        self.vector.send(np.array([action], self.vector.single_action_space.dtype))

    def receive(self) -> Step:
        frames, rewards, terminated, truncated, infos = self.vector.recv()
        info = _first_of(infos)
        if info["lives"] < self._lives:
            self._firing = _FIRING_STEPS
        self._lives = info["lives"]
        return frames[0], rewards[0], terminated[0], truncated[0], info


class AtariPool:
    """`count` games that step at the same time. See `Pool`."""

    resets_singly = True
    max_episode_steps: int | None = None  # the config's limit is applied outside

    def __init__(self, spec: EnvSpec, config: Config, count: int):
        self._games = [_Emulator(spec, config) for _ in range(count)]
        self.num_envs = count
        self.observation_space = self._games[0].vector.single_observation_space
        self.action_space = self._games[0].vector.single_action_space

    def reset(self, seeds: Seeds) -> dict[int, Start]:
        return {i: self._games[i].reset(seed) for i, seed in seeds.items()}

    restart = reset

    def step(self, actions: dict[int, Any]) -> dict[int, Step]:
        for i, action in actions.items():
            self._games[i].send(action)
        return {i: self._games[i].receive() for i in actions}

    def assign(self, attributes: dict[int, tuple[str, Any]]) -> None:
        raise InputError("An Atari game has no parameters to set.")

    def visit(self, functions: dict[int, Callable[[Any], Any]]) -> dict[int, Any]:
        return {}

    def close(self) -> None:
        for game in self._games:
            game.vector.close()


class AtariGame(gym.Env):
    """One game that can be watched.

    The vector environment cannot render, so a second one plays the same moves in full colour.
    """

    def __init__(self, spec: EnvSpec, config: Config, render_mode: str | None = None):
        in_colour = dataclasses.replace(
            config, frame_size=_SCREEN, grayscale=False, frame_stack=1, frame_difference=False
        )
        configs = [config, in_colour] if render_mode else [config]
        self._pools = [AtariPool(spec, each, 1) for each in configs]
        self.observation_space = self._pools[0].observation_space
        self.action_space = self._pools[0].action_space
        self.render_mode, self._seeded = render_mode, False
        speed = _FRAMES_A_SECOND / (config.frame_skip or 1)
        self.metadata = {"render_modes": ["rgb_array"], "render_fps": speed}

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Start:
        super().reset(seed=seed)
        if seed is None and not self._seeded:  # the two must share one
            seed = int(self.np_random.integers(2**31))
        starts = [pool.reset({0: seed})[0] for pool in self._pools]
        self._screen, self._seeded = starts[-1][0][0], True
        return starts[0]

    def step(self, action: Any) -> Step:
        steps = [pool.step({0: action})[0] for pool in self._pools]
        self._screen = steps[-1][0][0]
        return steps[0]

    def render(self) -> Any:
        return self._screen if self.render_mode else None


def seeds_slowly(env: object) -> bool:
    """Whether a reset with a seed loads a ROM anew, which takes as long as some 600 steps."""
    bare = getattr(env, "unwrapped", None)
    return isinstance(bare, AtariGame) or type(bare).__module__ == "ale_py.env"


def make_game(spec: EnvSpec, config: Config, render_mode: str | None) -> gym.Env:
    game = AtariGame(spec, config, render_mode and "rgb_array")
    return gym.wrappers.HumanRendering(game) if render_mode == "human" else game


def _first_of(infos: dict[str, np.ndarray]) -> dict[str, Any]:
    return {key: infos[key][0] for key in ("lives", "episode_frame_number")}
