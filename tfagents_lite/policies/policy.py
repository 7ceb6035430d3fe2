"""The Keras model that takes raw observations and returns the environment's actions."""

from typing import Any

import keras
import tensorflow as tf

from tfagents_lite.networks.decoder import ActionDecoder
from tfagents_lite.networks.encoder import ObservationEncoder
from tfagents_lite.networks.heads import Head
from tfagents_lite.spaces import MASK, Observation


@keras.saving.register_keras_serializable("tfagents_lite")
class Policy(keras.Model):
    """Encoder, network, head and decoder in a row.

    Call it with a batch of observations, nested as the environment gives them.
    """

    def __init__(self, encoder: ObservationEncoder, network: keras.Model, head: Head):
        super().__init__(autocast=False, name="policy")
        self.spaces = encoder.spaces
        self.encoder, self.network, self.head = encoder, network, head
        self.decoder = ActionDecoder(self.spaces)
        self.built = True

    def call(self, observation: Any, action_mask: Any = None) -> tf.Tensor:
        observation = self.spaces.flatten(observation, action_mask)
        return self.decoder(self.head(self.scores(observation), self.legal(observation)))

    def sample_action(self, observation: Observation, seed: tf.Tensor) -> tf.Tensor:
        """Random actions, in the agent's units."""
        return self.head.sample(self.scores(observation), self.legal(observation), seed)

    def distribution(self, observation: Observation, training: bool = False) -> Any:
        """The distribution of actions in the agent's units, where the head has one."""
        return self.head.distribution(self.scores(observation, training), self.legal(observation))

    def scores(self, observation: Observation, training: bool = False) -> tf.Tensor:
        """The network's outputs: action values, logits or means."""
        return self.network(self.encoder(observation), training=training)

    def legal(self, observation: Observation) -> tf.Tensor | None:
        """The observation's action mask as booleans, or None where there is none."""
        return tf.cast(observation[MASK], tf.bool) if self.spaces.mask_dtype else None

    def parts(self) -> dict[str, Any]:
        return {"encoder": self.encoder, "network": self.network, "head": self.head}

    def get_config(self) -> dict[str, Any]:
        return {k: keras.saving.serialize_keras_object(part) for k, part in self.parts().items()}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Policy":
        return cls(**{k: keras.saving.deserialize_keras_object(c) for k, c in config.items()})
