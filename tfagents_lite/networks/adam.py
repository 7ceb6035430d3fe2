"""The optimiser of every agent."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import tensorflow as tf

_BETA_1, _BETA_2, _EPSILON = 0.9, 0.999, 1e-8


@keras.saving.register_keras_serializable("tfagents_lite")
class Adam(keras.optimizers.Optimizer):
    """Adam as Kingma and Ba (2015) give it, bound to the variables that it is built with.

    It traces to a smaller graph than Keras's own, and what it stores in a checkpoint does not
    change with Keras's version. `decay` gives the share of `learning_rate` that is in force, so
    that Keras callbacks may still set that.
    """

    def __init__(
        self,
        learning_rate: float,
        global_clipnorm: float | None = None,
        decay: Callable[[], tf.Tensor] | None = None,
    ):
        super().__init__(learning_rate=learning_rate, global_clipnorm=global_clipnorm)
        self._decay = decay

    def build(self, variables: Sequence[Any]) -> None:
        super().build(variables)
        self._weights = list(variables)
        self._means, self._squares = (
            [self.add_variable_from_reference(weight, name) for weight in variables]
            for name in ("mean", "square")
        )

    def minimize(self, loss: tf.Tensor, tape: tf.GradientTape) -> None:
        """Take one step down a loss that `tape` recorded."""
        weights, zero = [w.value for w in self._weights], tf.UnconnectedGradients.ZERO
        self.apply(tape.gradient(loss, weights, unconnected_gradients=zero))

    def apply(self, grads: Sequence[Any], trainable_variables: Any = None) -> None:
        """Take one step. The gradients are those of the variables given to `build`, in order."""
        gradients = [tf.convert_to_tensor(gradient) for gradient in grads]
        if self.global_clipnorm:
            gradients, _ = tf.clip_by_global_norm(gradients, self.global_clipnorm)
        count = tf.cast(self.iterations.value.assign_add(1), tf.float32)
        powers = (_BETA_1**count, _BETA_2**count)
        epsilon = _EPSILON * tf.sqrt(1 - powers[1])  # the kernel adds it before that correction
        rate = self.learning_rate.value * self._decay() if self._decay else self.learning_rate.value
        scalars = (*powers, rate, _BETA_1, _BETA_2, epsilon)
        names = ("beta1_power", "beta2_power", "lr", "beta1", "beta2", "epsilon")

        slots = zip(self._weights, gradients, self._means, self._squares, strict=True)
        for weight, gradient, mean, square in slots:
            tf.raw_ops.ResourceApplyAdam(
                var=weight.value.handle,
                m=mean.value.handle,
                v=square.value.handle,
                grad=gradient,
                **{n: tf.cast(x, gradient.dtype) for n, x in zip(names, scalars, strict=True)},
            )
            if weight.constraint:
                weight.value.assign(weight.constraint(weight.value))

    def parts(self) -> dict[str, Any]:
        moments = {"means": self._means, "squares": self._squares}
        return {"iterations": self.iterations, "learning_rate": self.learning_rate, **moments}

    def get_config(self) -> dict[str, Any]:
        return {"learning_rate": float(self.learning_rate), "global_clipnorm": self.global_clipnorm}
