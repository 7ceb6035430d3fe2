"""Deep Q-learning."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import tensorflow as tf

from tfagents_lite.agents.agent import Agent
from tfagents_lite.agents.q_learning import QLearning
from tfagents_lite.buffers.feeds import ReplayFeed
from tfagents_lite.buffers.prioritized import PrioritizedReplayBuffer
from tfagents_lite.buffers.sequences import LAST_ROW, SequenceFeed
from tfagents_lite.configs.q_learning import DQNConfig
from tfagents_lite.configs.signatures import takes
from tfagents_lite.core.spaces import Observation
from tfagents_lite.core.state import stored_as
from tfagents_lite.core.tensors import counter, greedy
from tfagents_lite.core.transition import Batch
from tfagents_lite.errors import InputError
from tfagents_lite.losses.munchausen import log_policy_reward, soft_policy
from tfagents_lite.losses.offline import conservative_gap
from tfagents_lite.losses.values import huber, squared
from tfagents_lite.networks.builder import NetworkBuilder
from tfagents_lite.networks.heads import Head, greedy_head
from tfagents_lite.networks.noisy import NoisyDense, noise_from
from tfagents_lite.networks.target import TargetNetwork
from tfagents_lite.policies.policy import Policy
from tfagents_lite.policies.recurrent import RecurrentPolicy
from tfagents_lite.policies.returns import GreedyOnMeans, Returns, ScalarReturns
from tfagents_lite.training.algorithm import context_of, extras_of
from tfagents_lite.training.extra_losses import loss_terms
from tfagents_lite.training.hooks import Recall

Target = tuple[tf.Tensor, tf.Tensor, tf.Tensor]  # a reward, a discount and the return after them


class DQNAlgorithm(QLearning):
    """DQN (Mnih et al., 2015), with Adam in place of RMSProp.

    Switches add the parts of Rainbow (Hessel et al., 2018), quantiles (Dabney et al., 2018),
    Munchausen targets (Vieillard et al., 2020) and a memory that learns from stored sequences
    (Kapturowski et al., 2019). With `cql_weight`, and so by default on a log, it is discrete CQL
    (Kumar et al., 2020).
    """

    config_class = DQNConfig

    config: DQNConfig
    feed: ReplayFeed
    _recall: Recall = stored_as("_recall")

    def build(self, networks: NetworkBuilder) -> None:
        config, recurrent = self.config, self.config.recurrent
        if config.noisy:
            networks.layers.kind = NoisyDense
        self._head = greedy_head(self.spaces, config.epsilon_end)
        head, self._return_form = self._head_and_returns()
        sizes = (self._head.size, self._return_form.size)
        if recurrent:
            self.network = networks.recurrent_values(*sizes, config.recurrent_units, config.dueling)
        else:
            self.network = networks.dueling(*sizes) if config.dueling else networks.actor(head.size)
        self.target = TargetNetwork(self.network)
        self.target_period = counter()  # the one in which the target last moved
        self.policy = (RecurrentPolicy if recurrent else Policy)(self.encoder, self.network, head)
        self.optimizer = self.make_optimizer(self.network.trainable_variables)
        if recurrent:
            self._recall = Recall(self.policy, config.num_envs)
            sequences = (extras_of(self), config.sequence_length, config.burn_in)
            self.feed = SequenceFeed(config, self.spaces, self.clock, *sequences)
        else:
            self.feed = self.make_replay()
        if self.config.first_priority == "td-error":
            if not isinstance(self.feed.buffer, PrioritizedReplayBuffer):
                raise InputError("first_priority is for prioritized replay. Turn on prioritized.")
            self.feed.buffer.td_error = self._td_error

    def train_step(self, batch: Batch) -> dict[str, tf.Tensor]:
        self._move_target()
        target = self._target_for(batch)
        with tf.GradientTape() as tape, self._noise("learning", self.clock.update_seed):
            outputs = self._unrolled(batch, training=True)
            taken = self._return_of(batch, outputs)
            losses = self._return_form.loss(taken, *target) + self._cql_penalty(batch, outputs)
            loss = tf.reduce_mean(batch.weight * losses) + self.policy.penalty()
            loss += loss_terms(self, batch)
        self.optimizer.minimize(loss, tape)

        self.feed.buffer.update_priorities(batch.index, self._error_of(taken, target))
        value = tf.reduce_mean(self._return_form.mean(taken))
        return {"loss": loss, "q_value": value, "epsilon": self._epsilon()}

    def _head_and_returns(self) -> tuple[Head, Returns]:
        config, atoms = self.config, self.config.atoms
        if count := atoms or config.quantiles:
            bounds = (config.value_range or config.SCALED_RANGE) if atoms else None
            context_of(self).reward_scale.spans_time_limits = bool(atoms)
            head = GreedyOnMeans(self.spaces, config.epsilon_end, count, bounds)
            return head, head.returns
        return self._head, ScalarReturns(huber if config.loss == "huber" else squared)

    def _unrolled(self, batch: Batch, training: bool = False) -> tf.Tensor:
        steps = getattr(self.feed, "length", 1)
        return self.policy.unroll(batch.observation, steps, training, restarts=True)

    def _return_of(self, batch: Batch, outputs: tf.Tensor) -> tf.Tensor:
        """Of the actions that were taken."""
        return self._mixed(outputs, self._one_hot(self._head.in_branches(batch.action)))

    def _cql_penalty(self, batch: Batch, outputs: tf.Tensor) -> Any:
        if not (weight := self.config.cql_weight):
            return 0.0
        legal = self._head.legal_by_branch(self.policy.legal(batch.observation))
        taken = self._head.in_branches(batch.action)
        return weight * conservative_gap(self._by_branch(outputs), taken, legal)

    def _target_for(self, batch: Batch) -> Target:
        head, reward, discount = self._head, batch.reward, batch.discount
        legal = head.legal_by_branch(self.policy.legal(batch.next_observation))
        if legal is not None:  # an episode may be truncated where no action is legal
            discount = tf.where(tf.reduce_all(tf.reduce_any(legal, 2), 1), discount, 0.0)
        features = self.encoder(batch.next_observation)
        with self._noise("target", self.clock.update_seed):
            now, later = self._outputs(self.target, batch, features)
            if self.config.munchausen:
                shares, entropy = soft_policy(self._by_branch(later), legal)
                allowed = head.legal_by_branch(self.policy.legal(batch.observation))
                action = head.in_branches(batch.action)
                bonus = log_policy_reward(self._by_branch(now()), action, allowed)
                reward += tf.reduce_mean(bonus + discount[:, None] * entropy, axis=1)
            else:
                double = self.config.double
                choosing = self._outputs(self.network, batch, features)[1] if double else later
                shares = self._one_hot(greedy(self._by_branch(choosing), legal))
        return reward, discount, self._mixed(later, shares)

    def _outputs(self, network: Any, batch: Batch, next_features: list[tf.Tensor]) -> Any:
        """A function that gives those for the observations, and those for the next ones."""
        if not isinstance(self.feed, SequenceFeed):
            return lambda: network(self.encoder(batch.observation)), network(next_features)
        now, states = self.policy.replayed(network, batch.observation, self.feed.length)
        state = tf.gather(states, batch.observation[LAST_ROW])
        return lambda: now, network([*next_features, state])[0]

    def _mixed(self, outputs: tf.Tensor, shares: tf.Tensor) -> tf.Tensor:
        """The return of taking each branch's options in these shares."""
        weights = self._head.from_branches(shares) / self._head.branches
        return tf.reduce_sum(weights[:, :, None] * self._return_form.of(outputs), axis=1)

    def _one_hot(self, options: tf.Tensor) -> tf.Tensor:
        return tf.one_hot(options, self._head.size)

    def _by_branch(self, outputs: tf.Tensor) -> tf.Tensor:
        return self._head.by_branch(self._return_form.mean(self._return_form.of(outputs)))

    def _error_of(self, taken: tf.Tensor, target: Target) -> tf.Tensor:
        reward, discount, later = target
        return reward + discount * self._return_form.mean(later) - self._return_form.mean(taken)

    def _td_error(self, batch: Batch) -> tf.Tensor:
        if self.config.normalize_rewards:
            batch = batch._replace(reward=context_of(self).reward_scale(batch.reward))
        return self._error_of(
            self._return_of(batch, self._unrolled(batch)), self._target_for(batch)
        )

    def _noise(self, purpose: str, seed_for: Callable[[str], Any]) -> AbstractContextManager[None]:
        return noise_from(seed_for(f"{purpose} noise") if self.config.noisy else None)

    def _probability_of(self, observation: Observation, action: tf.Tensor) -> tf.Tensor | None:
        return None if self.config.noisy else super()._probability_of(observation, action)

    def _exploring_values(self, observation: Observation) -> tf.Tensor:
        with self._noise("exploring", self.clock.step_seed):
            return self._return_form.mean(self._return_form.of(self.policy.scores(observation)))

    def _exploring_rate(self) -> tf.Tensor:
        return tf.where(self.feed.warming_up(), 1.0, self._epsilon())

    def _move_target(self) -> None:
        """The period counts environment steps, so the target holds still through a burst."""
        rate = self.config.target_update_rate
        period = self.clock.step // (self.config.target_update_every or (250 if rate == 1 else 1))
        self.target.follow(rate, when=period > self.target_period)
        self.target_period.assign(period)


class DQN(DQNAlgorithm, Agent):
    """Deep Q-learning, for a few discrete actions where steps are costly."""

    @takes(DQNConfig)
    def __init__(self, *env: Any, **settings: Any):
        super().__init__(*env, **settings)
