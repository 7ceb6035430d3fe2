"""Act on NumPy observations, one at a time or in batches."""

import itertools
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import tensorflow as tf

from tfagents_lite import seeds
from tfagents_lite.errors import InputError
from tfagents_lite.policies.policy import Policy
from tfagents_lite.spaces import MASK, Observation, Spaces


class Actor:
    """A live policy behind graphs that are traced once for all batch sizes.

    Its random actions come from a stream of their own, so acting never changes training.
    """

    def __init__(self, policy: Policy, seed: int):
        self._policy = policy
        self._key, self._draws = seeds.derive(seed, "act"), itertools.count()

    def __call__(self, observation: Any, action_mask: Any, *, deterministic: bool) -> Any:
        choose = self._best if deterministic else self._sample_next
        return act_with(choose, self._policy.spaces, observation, action_mask)

    def _sample_next(self, observation: Observation) -> tf.Tensor:
        return self._sample(observation, seeds.at(self._key, next(self._draws)))

    @cached_property
    def _best(self) -> Callable[..., tf.Tensor]:
        return self._traced(lambda observation: self._policy(observation))

    @cached_property
    def _sample(self) -> Callable[..., tf.Tensor]:
        def sample(observation: Observation, seed: tf.Tensor) -> tf.Tensor:
            return self._policy.decoder(self._policy.sample_action(observation, seed))

        return self._traced(sample, tf.TensorSpec([2], tf.int32))

    def _traced(self, function: Callable[..., tf.Tensor], *others: tf.TensorSpec) -> Any:
        inputs = dict(self._policy.spaces.inputs)
        return tf.function(function, autograph=False).get_concrete_function(inputs, *others)


def act_with(
    choose: Callable[[Observation], tf.Tensor], spaces: Spaces, observation: Any, action_mask: Any
) -> Any:
    """Check and batch a raw observation, and return as many actions as it held."""
    if action_mask is not None and not spaces.mask_dtype:
        raise InputError("This policy was trained without action masks. Drop action_mask.")
    if isinstance(action_mask, tuple):  # Gymnasium's form for MultiDiscrete actions
        action_mask = np.hstack(action_mask)
    flat = spaces.flatten(observation, action_mask)
    batch, batch_shapes = {}, set()
    for name, spec in spaces.inputs.items():
        value, shape = np.asarray(flat[name], spec.dtype.as_numpy_dtype), tuple(spec.shape[1:])
        if shape not in (value.shape, value.shape[1:]):
            raise InputError(
                f"{name} must have shape {shape}, or a batch axis before that, got {value.shape}."
            )
        batch_shapes.add(value.shape[: value.ndim - len(shape)])
        batch[name] = tf.constant(value.reshape(-1, *shape))
    if len(batch_shapes) > 1:
        raise InputError(f"The inputs disagree on the batch size: {sorted(batch_shapes)}.")
    if spaces.mask_dtype and not spaces.playable(batch[MASK].numpy()).all():
        raise InputError("action_mask leaves no legal action.")
    actions = choose(batch).numpy()
    return actions if batch_shapes.pop() else actions[0]
