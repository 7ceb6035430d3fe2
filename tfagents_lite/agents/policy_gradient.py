"""What PPO, Reinforce and ActorCritic share: a policy that is sampled, and its fine-tuning."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf
from gymnasium.spaces import Box

from tfagents_lite.agents.agent import Agent
from tfagents_lite.core.spaces import GLOBAL_STATE, STATE, Observation
from tfagents_lite.core.state import stored_as
from tfagents_lite.core.tensors import total
from tfagents_lite.errors import InputError
from tfagents_lite.imitation.finetuning import CriticWarmup, Teaching
from tfagents_lite.loading import transfer
from tfagents_lite.networks.builder import NetworkBuilder
from tfagents_lite.networks.critics import without
from tfagents_lite.policies.stochastic import stochastic_policy
from tfagents_lite.search.searches import Searching
from tfagents_lite.training.games.global_state import GlobalState
from tfagents_lite.training.hooks import Recall, Valuing
from tfagents_lite.training.learner import run_of, with_chances

Metrics = dict[str, tf.Tensor]


class PolicyGradient(Agent):
    """Each switch of fine-tuning that is on attaches a hook. With none, it only samples."""

    _recall: Recall = stored_as("_recall")
    _teaching: Teaching = stored_as("_teaching")

    def make_optimizer(self, variables: Sequence[Any], learning_rate: float | None = None) -> Any:
        return super().make_optimizer(variables, learning_rate if self.config.updates else 0.0)

    def _chance_of(self, observation: Observation, action: tf.Tensor) -> tf.Tensor | None:
        parts = (leaf.space for leaf in self.spaces.action_parts.values())
        if self.config.greedy or any(isinstance(space, Box) for space in parts):
            return None
        return tf.exp(self.policy.distribution(observation).log_prob(action))

    @with_chances(_chance_of)
    def explore(self, observation: Observation) -> tf.Tensor:
        if self.config.greedy:
            return self.policy.head(self.policy.scores(observation), self.policy.legal(observation))
        return super().explore(observation)

    def _build_policy(self, networks: NetworkBuilder) -> dict[str, tf.TensorSpec]:
        """Return the specs of what its hooks store with each step."""
        config, run = self.config, run_of(self)
        extras: dict[str, tf.TensorSpec] = {}
        whole_games = config.recurrent or config.distill or getattr(config, "critic_warmup", 0)
        if config.end_on_life_loss and whole_games:
            raise InputError(
                "critic_warmup, recurrent and distill need whole games. Turn off end_on_life_loss."
            )
        self.policy = stochastic_policy(networks, config)
        if config.recurrent:
            self._recall = Recall(self.policy, config.num_envs)
            extras |= self._recall.extras
        if config.search:
            self._searching = Searching(run, config.search, config.greedy)
            extras |= self._searching.extras
        if config.distill or config.relative_reward:
            self._teaching = Teaching(run, config, functools.partial(transfer.take_init, run))
        return extras


class WithCritic(PolicyGradient):
    """The same, with a critic of states."""

    critic: keras.Model
    _warmup: CriticWarmup = stored_as("_warmup")
    _global_state: GlobalState = stored_as("_global_state")

    def value(self, observation: Observation) -> tf.Tensor:
        """Of an observation and, if the actor has one, its state before the step."""
        return self.critic(self._critic_inputs(observation))[:, 0]

    def _critic_inputs(self, observation: Observation) -> list[tf.Tensor]:
        memory = [observation[STATE]] if self.config.recurrent else []
        memory += [self._global_state(observation)] if GLOBAL_STATE in observation else []
        return [*self.encoder(observation), *([tf.concat(memory, 1)] if memory else [])]

    def _follow_batch_statistics(self, observation: Observation) -> None:
        """Values are advantages' baselines, so they are never computed with dropout on."""
        if without(self.critic.non_trainable_weights, self.policy.variables):
            self.critic(self._critic_inputs(observation), training=True)

    def _build_critic(self, networks: NetworkBuilder) -> dict[str, tf.TensorSpec]:
        """Return the specs of what is stored for it with each step."""
        config, size = self.config, run_of(self).stage.global_state_size
        self.critic = networks.critic(size + (config.recurrent_units if config.recurrent else 0))
        if size:
            self._global_state = GlobalState(size)
        else:
            self._valuing = Valuing(lambda x, _: self.value(x), lambda: {"critic": self.critic})
        if config.critic_warmup:
            self._warmup = CriticWarmup(config.critic_warmup)
        if config.critic_init:
            self._critic_init = transfer.CriticInit(run_of(self), Path(config.critic_init))
        return self._global_state.extras if size else {}

    def _critic_penalty(self) -> Any:
        """Its regularisers, less a torso's, which the actor's loss holds."""
        torso = run_of(self).own.torso
        return total(self.critic.losses) - (0 if torso is None else total(torso.losses))

    def _unless_warming_up(
        self, both: Callable[[], Metrics], critic_alone: Callable[[], Metrics]
    ) -> Metrics:
        if not self.config.critic_warmup:
            return both()
        zeros = dict.fromkeys(self.metric_names, tf.constant(0.0))
        return self._warmup.choose_update(lambda: zeros | critic_alone(), lambda: zeros | both())
