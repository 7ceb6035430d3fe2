"""Parallelised Q-learning."""

import math
from typing import Any, NamedTuple

import tensorflow as tf

from tfagents_lite.agents.agent import Agent
from tfagents_lite.agents.q_learning import QLearning
from tfagents_lite.buffers.feeds import TrajectoryFeed
from tfagents_lite.buffers.minibatches import over_minibatches, shuffled_minibatches
from tfagents_lite.configs.q_learning import PQNConfig
from tfagents_lite.configs.signatures import takes
from tfagents_lite.core.tensors import merge_time
from tfagents_lite.core.transition import Trajectories
from tfagents_lite.losses.policies import weighted_mean
from tfagents_lite.losses.returns import lambda_returns
from tfagents_lite.losses.values import best_value, select, squared
from tfagents_lite.networks.builder import NetworkBuilder
from tfagents_lite.networks.heads import greedy_head
from tfagents_lite.policies.policy import Policy
from tfagents_lite.training.algorithm import extras_of
from tfagents_lite.training.extra_losses import loss_terms

_ROLLOUT_SIZE = 1024  # over all environments, unless rollout_steps is set


class Samples(NamedTuple):
    observation: Any
    action: Any
    target: Any
    weight: Any


class PQNAlgorithm(QLearning):
    """Q(lambda) on fresh rollouts, with no replay and no target network (Gallici et al., 2025).

    Layer normalisation keeps that stable. Adam stands in for RAdam, and a time limit is not an end.
    """

    config_class = PQNConfig

    config: PQNConfig

    def build(self, networks: NetworkBuilder) -> None:
        config = self.config
        self._head = greedy_head(self.spaces, config.epsilon_end)
        self.network = (networks.dueling if config.dueling else networks.actor)(self._head.size)
        self.policy = Policy(self.encoder, self.network, self._head)
        self.optimizer = self.make_optimizer(self.network.trainable_variables)
        steps = config.rollout_steps or math.ceil(_ROLLOUT_SIZE / config.num_envs)
        self.feed = TrajectoryFeed.of_rollouts(config, self.spaces, steps, extras_of(self))

    def learn(self, batch: Trajectories) -> dict[str, tf.Tensor]:
        config, head, steps = self.config, self._head, merge_time(batch)
        values = head.by_branch(self.policy.scores(steps.next_observation))
        best = best_value(values, head.legal_by_branch(self.policy.legal(steps.next_observation)))
        next_value = tf.reshape(tf.reduce_mean(best, axis=1), batch.reward.shape)
        target = lambda_returns(
            batch.reward, batch.discount, batch.continues, next_value, config.q_lambda
        )
        samples = Samples(steps.observation, steps.action, merge_time(target), steps.weight)
        rows, seed = steps.weight.shape[0], self.clock.update_seed("shuffle")
        minibatches = shuffled_minibatches(rows, config.batch_size, config.epochs, seed)
        return over_minibatches(self.train_step, samples, minibatches, self.metric_names)

    def train_step(self, batch: Samples) -> dict[str, tf.Tensor]:
        head, weight = self._head, batch.weight
        with tf.GradientTape() as tape:
            values = head.by_branch(self.policy.scores(batch.observation, training=True))
            value = tf.reduce_mean(select(values, head.in_branches(batch.action)), axis=1)
            loss = weighted_mean(squared(batch.target - value), weight) + self.policy.penalty()
            loss += loss_terms(self, batch)
        self.optimizer.minimize(loss, tape)
        return {"loss": loss, "q_value": weighted_mean(value, weight), "epsilon": self._epsilon()}


class PQN(PQNAlgorithm, Agent):
    """Parallelised Q-learning, for a few discrete actions where steps are cheap."""

    @takes(PQNConfig)
    def __init__(self, *env: Any, **settings: Any):
        super().__init__(*env, **settings)
