"""The compiled twin of SparseCartPole-v0."""

import tensorflow as tf

from tfagents_lite.applications.cart_pole.environment import CART_POLE_STEPS
from tfagents_lite.envs.compiled.capped import CappedEnv
from tfagents_lite.envs.compiled.classic import CartPole, Step


class SparseCartPole(CappedEnv):
    """SparseCartPole-v0."""

    observation_space, action_space = CartPole.observation_space, CartPole.action_space

    def __init__(self, sparse: bool = True, max_steps: int = CART_POLE_STEPS):
        super().__init__(max_steps, sparse)

    def begin(self, count: int, seed: tf.Tensor) -> tf.Tensor:
        return CartPole().reset(count, seed)

    def move(self, state: tf.Tensor, action: tf.Tensor, seed: tf.Tensor) -> Step:
        return CartPole().step(state, action, seed)
