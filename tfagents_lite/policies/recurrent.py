"""A policy with a memory, which its caller carries from one step to the next."""

from typing import Any

import keras
import tensorflow as tf

from tfagents_lite.core.spaces import FIRST, STATE, Observation
from tfagents_lite.core.tensors import merge_time, total, where_rows
from tfagents_lite.errors import InputError
from tfagents_lite.networks.encoder import ObservationEncoder
from tfagents_lite.networks.heads import Head
from tfagents_lite.policies.policy import Policy


@keras.saving.register_keras_serializable("tfagents_lite")
class RecurrentPolicy(Policy):
    """`network` takes the features and a state, and gives scores and the next state.

    `context` makes the first state of an episode's first features. Without one, it is zero.
    """

    def __init__(
        self,
        encoder: ObservationEncoder,
        network: keras.Model,
        head: Head,
        context: keras.Model | None = None,
    ):
        if encoder.spaces.stack > 1:
            raise InputError("A recurrent policy has a memory of its own. Drop frame_stack.")
        super().__init__(encoder, network, head)
        self._require_no_state_input()
        self.context = context
        self.memory_specs = {STATE: tf.TensorSpec(network.output_shape[1], name="state")}
        self._penalty: Any = 0.0

    def begin(self, observation: Observation, training: bool = False) -> Observation:
        features = self.encoder(observation)
        if self.context is not None:
            return {STATE: self.context(features, training=training and self.context.trainable)}
        return {STATE: tf.zeros((tf.shape(features[0])[0], self.memory_specs[STATE].shape[1]))}

    def step(self, observation: Observation, training: bool = False) -> Any:
        inputs = [*self.encoder(observation), observation[STATE]]
        scores, state = self.network(inputs, training=training)
        return scores, {STATE: state}

    def unroll(
        self, observation: Observation, steps: int, training: bool = False, restarts: bool = False
    ) -> tf.Tensor:
        return self._unrolled(self.network, observation, steps, training, restarts)[0]

    def replayed(self, network: Any, observation: Observation, steps: int) -> Any:
        """Each row's scores and next state, by the network or its target. There are restarts."""
        return self._unrolled(network, observation, steps, False, True)

    def _unrolled(
        self, network: Any, observation: Observation, steps: int, training: bool, restarts: bool
    ) -> tuple[tf.Tensor, tf.Tensor]:
        def by_time(rows: Any) -> Any:
            return tf.nest.map_structure(lambda x: tf.reshape(x, (steps, -1, *x.shape[1:])), rows)

        def advance(carried: Any, now: Any) -> Any:
            features, begins, beginning = now
            state = where_rows(begins, beginning, carried[1]) if restarts else carried[1]
            scores, state = network([*features, state], training=training)
            return scores, state, tf.cast(total(getattr(network, "losses", ())), tf.float32)

        # The context encoder runs here too, so that it gets its gradient.
        earliest = {name: rows[0] for name, rows in by_time(observation).items()}
        begun = self.begin(observation if restarts else earliest, training)[STATE]
        beginnings = by_time(begun) if restarts else tf.zeros(steps)
        state = beginnings[0] if restarts else begun
        if STATE in earliest:
            state = where_rows(earliest[FIRST], state, earliest[STATE])
        begins = by_time(observation[FIRST]) if restarts else tf.zeros(steps)
        start = (tf.zeros((tf.shape(state)[0], self.head.size)), state, 0.0)
        inputs = (by_time(self.encoder(observation)), begins, beginnings)
        scores, states, penalties = tf.scan(advance, inputs, start)
        self._penalty = tf.reduce_mean(penalties)  # a loop's tensors cannot be read outside it
        return merge_time((scores, states))

    def penalty(self) -> Any:
        return self._penalty

    def parts(self) -> dict[str, Any]:
        return super().parts() | ({} if self.context is None else {"context": self.context})
