"""An agent in one file: expected SARSA with a softmax policy.

python train.py examples.own_agent:ExpectedSarsa --env CartPole-v1 --softness 0.2
"""

from dataclasses import dataclass
from typing import Any

import tensorflow as tf
from gymnasium.spaces import Discrete

import tfagents_lite as tfl
from tfagents_lite import blocks


@dataclass(frozen=True, kw_only=True)
class ExpectedSarsaConfig(blocks.ReplayConfig):
    """Each field is a keyword argument, a flag and a key of config files."""

    train_every: int = 4
    softness: float = blocks.setting(0.1, "Temperature of the softmax over values.", above=0)


class ExpectedSarsa(tfl.Agent):
    config_class = ExpectedSarsaConfig
    action_spaces = (Discrete,)
    metric_names = ("loss",)

    def build(self, networks: Any) -> None:
        head = blocks.Greedy(self.spaces, epsilon=0.1)  # training explores by sampling the head
        self.network = networks.actor(head.size)
        self.target = blocks.TargetNetwork(self.network)
        self.policy = blocks.Policy(self.encoder, self.network, head)
        self.optimizer = self.make_optimizer(self.network.trainable_variables)
        self.feed = blocks.ReplayFeed(self.config, self.spaces, self.clock)

    def train_step(self, batch: tfl.Batch) -> dict[str, tf.Tensor]:
        next_values = self.target(self.encoder(batch.next_observation))
        chances = tf.nn.softmax(next_values / self.config.softness)
        target = batch.reward + batch.discount * tf.reduce_sum(chances * next_values, axis=1)
        with tf.GradientTape() as tape:
            values = self.policy.scores(batch.observation, training=True)
            error = target - tf.gather(values, batch.action, batch_dims=1)
            loss = tf.reduce_mean(batch.weight * tf.square(error))
        self.optimizer.minimize(loss, tape)
        self.target.follow(0.01)
        self.feed.buffer.update_priorities(batch.index, error)
        return {"loss": loss}
