"""The policy of a bandit."""

import keras
import tensorflow as tf
from gymnasium.spaces import Box

from tfagents_lite.configs.algorithms import BanditConfig
from tfagents_lite.core.kinds import brief
from tfagents_lite.core.spaces import Observation
from tfagents_lite.errors import InputError
from tfagents_lite.networks.arms import ARM_FEATURES, InverseGap, Thompson, UpperBound
from tfagents_lite.networks.builder import NetworkBuilder
from tfagents_lite.networks.linear import LinearRewards
from tfagents_lite.policies.policy import Policy

_HEADS = {"thompson": Thompson, "linucb": UpperBound, "neural": InverseGap}


@keras.saving.register_keras_serializable("tfagents_lite")
class BanditPolicy(Policy):
    """Its export's `sample` also returns the probability of the arm that it drew."""

    def probability_of(self, observation: Observation, arm: tf.Tensor) -> tf.Tensor:
        return self.head.probability_of(arm, self.scores(observation), self.legal(observation))

    def sample_details(self, observation: Observation, action: tf.Tensor) -> dict[str, tf.Tensor]:
        arm = tf.cast(action, tf.int64) - int(self.spaces.action.start)
        return {"probability": self.probability_of(observation, arm)}


def bandit_policy(networks: NetworkBuilder, config: BanditConfig) -> BanditPolicy:
    encoder, spaces = networks.encoder, networks.encoder.spaces
    head = _HEADS[config.method](spaces, config.exploration, config.epsilon)
    linear, arm_input = config.method != "neural", None
    if ARM_FEATURES in spaces.leaves:
        space, arm_input = (
            spaces.leaves[ARM_FEATURES].space,
            list(spaces.leaves).index(ARM_FEATURES),
        )
        if not (isinstance(space, Box) and len(space.shape) == 2 and space.shape[0] == head.size):
            raise InputError(
                f"{ARM_FEATURES} must be a Box with a row for each of the {head.size} arms, "
                f"got {brief(space)}."
            )
    if linear:
        network = LinearRewards(encoder.feature_shapes, head.size, arm_input, config.ridge)
    else:
        network = networks.actor(head.size) if arm_input is None else networks.of_rows(arm_input)
    return BanditPolicy(encoder, network, head)
