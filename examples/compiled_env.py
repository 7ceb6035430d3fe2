"""An environment written in TensorFlow, so that XLA compiles it together with the agent.

python train.py ppo --env examples.compiled_env:Reach --env-args speed=0.2
"""

import tensorflow as tf
from gymnasium.spaces import Box

import tfagents_lite as tfl

State = dict[str, tf.Tensor]


class Reach(tfl.CompiledEnv):
    """Steer a point to a goal in the plane. Each step costs the distance that is left."""

    observation_space = Box(-1, 1, (4,))
    action_space = Box(-1, 1, (2,))
    max_episode_steps = 50

    def __init__(self, speed: float = 0.1):
        self.speed = speed

    def reset(self, count: int, seed: tf.Tensor) -> State:
        position, goal = tf.unstack(tf.random.stateless_uniform((2, count, 2), seed, -1, 1))
        return {"position": position, "goal": goal}

    def step(
        self, state: State, action: tf.Tensor, seed: tf.Tensor
    ) -> tuple[State, tf.Tensor, tf.Tensor]:
        wind = tf.random.stateless_normal(action.shape, seed, stddev=0.01)
        position = tf.clip_by_value(state["position"] + self.speed * action + wind, -1, 1)
        distance = tf.norm(position - state["goal"], axis=1)
        return state | {"position": position}, -distance, distance < 0.1

    def observe(self, state: State) -> tf.Tensor:
        return tf.concat([state["position"], state["goal"]], axis=1)
