"""Act on NumPy observations, one at a time or in batches."""

import itertools
from collections.abc import Callable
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
        self._spaces = policy.spaces
        self._key, self._draws = seeds.derive(seed, "act"), itertools.count()
        inputs, seed_spec = dict(policy.spaces.inputs), tf.TensorSpec([2], tf.int32)
        self.best = tf.function(lambda x: policy(x), [inputs], autograph=False)
        self.sample = tf.function(
            lambda x, seed: policy.decoder(policy.sample_action(x, seed)),
            [inputs, seed_spec],
            autograph=False,
        )

    def __call__(self, observation: Any, action_mask: Any, *, deterministic: bool) -> Any:
        choose = self.best if deterministic else self._sample_next
        return act_with(choose, self._spaces, observation, action_mask)

    def _sample_next(self, observation: Observation) -> tf.Tensor:
        return self.sample(observation, seeds.at(self._key, next(self._draws)))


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
        batch[name] = value.reshape(-1, *shape)
    if len(batch_shapes) > 1:
        raise InputError(f"The inputs disagree on the batch size: {sorted(batch_shapes)}.")
    if spaces.mask_dtype and not spaces.playable(batch[MASK]).all():
        raise InputError("action_mask leaves no legal action.")
    actions = choose(batch).numpy()
    return actions if batch_shapes.pop() else actions[0]
