"""Compiled twins of Gymnasium's classic control tasks, in float64 as those are."""

import math

import numpy as np
import tensorflow as tf
from gymnasium.spaces import Box, Discrete

from tfagents_lite.envs.compiled import CompiledEnv

Step = tuple[tf.Tensor, tf.Tensor, tf.Tensor]


def _symmetric_box(*high: float) -> Box:
    bound = np.array(high, np.float32)
    return Box(-bound, bound)


def _uniform(count: int, seed: tf.Tensor, low: list[float], high: list[float]) -> tf.Tensor:
    unit = tf.random.stateless_uniform((count, len(low)), seed, dtype=tf.float64)
    return np.array(low) + unit * np.subtract(high, low)


class CartPole(CompiledEnv):
    """CartPole-v1 (Barto, Sutton and Anderson, 1983). State: x, its rate, angle, its rate."""

    TRACK_END, FALLEN = 2.4, math.radians(12)
    GRAVITY, FORCE, SECONDS = 9.8, 10.0, 0.02
    POLE_MASS, TOTAL_MASS, HALF_LENGTH = 0.1, 1.1, 0.5

    observation_space = _symmetric_box(2 * TRACK_END, math.inf, 2 * FALLEN, math.inf)
    action_space = Discrete(2)
    max_episode_steps = 500

    def reset(self, count: int, seed: tf.Tensor) -> tf.Tensor:
        return _uniform(count, seed, [-0.05] * 4, [0.05] * 4)

    def step(self, state: tf.Tensor, action: tf.Tensor, seed: tf.Tensor) -> Step:
        _, speed, angle, spin = tf.unstack(state, axis=1)
        sin, cos = tf.sin(angle), tf.cos(angle)
        force = self.FORCE * tf.cast(2 * action - 1, tf.float64)
        pole_share = self.POLE_MASS / self.TOTAL_MASS

        push = force / self.TOTAL_MASS + pole_share * self.HALF_LENGTH * spin * spin * sin
        inertia = self.HALF_LENGTH * (4 / 3 - pole_share * cos * cos)
        spin_rate = (self.GRAVITY * sin - cos * push) / inertia
        speed_rate = push - pole_share * self.HALF_LENGTH * spin_rate * cos

        state += self.SECONDS * tf.stack([speed, speed_rate, spin, spin_rate], axis=1)
        failed = (tf.abs(state[:, 0]) > self.TRACK_END) | (tf.abs(state[:, 2]) > self.FALLEN)
        return state, tf.ones_like(speed), failed


# Keyed by entry point, not id, so that another environment registered under the id has no twin.
TWINS: dict[str, type[CompiledEnv]] = {
    "gymnasium.envs.classic_control.cartpole:CartPoleEnv": CartPole,
}
