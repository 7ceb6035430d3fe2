"""The compiled twin of RandomLake-v0."""

from typing import Any

import numpy as np
import tensorflow as tf
from gymnasium.spaces import Discrete

from tfagents_lite.applications.lake import environment as lake
from tfagents_lite.core import seeds
from tfagents_lite.core.tensors import where_rows
from tfagents_lite.envs.compiled.capped import CappedEnv


class LakeTwin(CappedEnv):
    """State: the holes [N, cells] and the position [N]."""

    action_space = Discrete(4)

    def __init__(
        self, size: int = 5, sparse: bool = True, maps: str = "all", max_steps: int | None = None
    ):
        self._rules = lake.LakeRules(size, maps)
        self.observation_space = self._rules.observation_space
        super().__init__(max_steps or self._rules.cells, sparse)

    def begin(self, count: int, seed: tf.Tensor) -> Any:
        rules = self._rules
        may_melt = np.isin(np.arange(rules.cells), (0, rules.goal), invert=True)

        def draw_again(attempt: tf.Tensor, holes: tf.Tensor, fit: tf.Tensor) -> list[tf.Tensor]:
            draws = tf.random.stateless_uniform(holes.shape, seeds.fork(seed, attempt))
            holes = where_rows(fit, holes, (draws >= lake.FROZEN) & may_melt)
            return [attempt + 1, holes, self._fit(holes)]

        first = [tf.constant(0), tf.zeros((count, rules.cells), tf.bool), tf.zeros(count, tf.bool)]
        _, holes, _ = tf.while_loop(lambda *loop: ~tf.reduce_all(loop[2]), draw_again, first)
        return holes, tf.zeros(count, tf.int64)

    def move(self, state: Any, action: tf.Tensor, seed: tf.Tensor) -> Any:
        holes, position = state
        position = tf.gather(self._rules.moves.ravel(), 4 * position + action)
        arrived, fell = position == self._rules.goal, tf.gather(holes, position, batch_dims=1)
        reward = tf.where(fell, lake.HOLE_REWARD, lake.STEP_REWARD)
        return (holes, position), tf.where(arrived, lake.GOAL_REWARD, reward), arrived | fell

    def show(self, state: Any) -> Any:
        holes, position = state
        size = self._rules.size
        return {"map": tf.reshape(holes, (-1, size, size)), "position": position}

    def _fit(self, holes: tf.Tensor) -> tf.Tensor:
        """Which maps have a path, and are of the kind asked for."""
        rules = self._rules

        def spread(reached: tf.Tensor, _: tf.Tensor) -> list[tf.Tensor]:
            beside = tf.reduce_any(tf.gather(reached, rules.moves, axis=1), axis=2)
            return [reached | (beside & ~holes), tf.reduce_any(beside & ~holes & ~reached)]

        start = tf.broadcast_to(np.arange(rules.cells) == 0, holes.shape)
        reached, _ = tf.while_loop(lambda _, grew: grew, spread, [start, tf.constant(True)])
        key = tf.reduce_sum(tf.cast(holes, tf.int64) * rules.keys, axis=1)
        wanted = rules.maps == "all" or (key % lake.TEST_SHARE == 0) == (rules.maps == "test")
        return reached[:, rules.goal] & wanted
