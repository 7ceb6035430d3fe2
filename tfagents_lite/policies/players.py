"""A policy as the player of some agents in games."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfagents_lite.core.entries import nest, walk
from tfagents_lite.core.spaces import STATE, Observation
from tfagents_lite.core.tensors import where_rows
from tfagents_lite.envs.boundary.observations import ObservationReader
from tfagents_lite.envs.games.match import Turn
from tfagents_lite.envs.games.seating import Seating


class PolicyPlayer:
    """Plays a live or an exported policy's best actions. A live one can `sample` instead.

    With `identifies`, the policy is told which agent it plays.
    """

    def __init__(
        self, policy: keras.Layer, seating: Seating, identifies: bool, sample: bool = False
    ):
        self._policy, self._seating = policy, seating
        self._identifies, self._samples = identifies, sample

    def __call__(self, turns: list[Turn], weights: Sequence[tf.Tensor] = ()) -> list[Any]:
        """`weights` stand in for the policy's variables."""
        spaces = self._policy.spaces
        reader = ObservationReader.of_size(spaces, len(turns))
        for row, turn in enumerate(turns):
            seen, info = turn.view[:2]
            reader.read(
                row, self._seating.identified(seen, turn.seat) if self._identifies else seen, info
            )
        reader.check()
        reader.check_playable()
        inputs = [*reader.arrays, *self._memories(turns), np.int32([turns[0].seed, 0])]
        graph = self._with_weights if weights else self._with_own
        action, memory = graph(*map(tf.constant, inputs), *weights)
        for turn, state in zip(turns, memory[STATE].numpy(), strict=True) if memory else ():
            turn.match.memories[turn.seat] = state
        columns = [leaf.of(action).numpy() for leaf in walk(spaces.action)]
        return [nest(spaces.action, parts) for parts in zip(*columns, strict=True)]

    def _memories(self, turns: list[Turn]) -> list[np.ndarray]:
        """The states, and which agents have none yet."""
        if not (spec := self._policy.memory_specs.get(STATE)):
            return []
        blank = np.zeros(spec.shape[1:], spec.dtype.as_numpy_dtype)
        states = [turn.match.memories.get(turn.seat, blank) for turn in turns]
        return [np.stack(states), np.array([state is blank for state in states])]

    @cached_property
    def _with_own(self) -> Any:
        return self._traced([])

    @cached_property
    def _with_weights(self) -> Any:
        return self._traced(self._policy.variables)

    def _traced(self, variables: list[keras.Variable]) -> Any:
        policy = self._policy
        specs = policy.spaces.inputs | policy.memory_specs
        specs |= {"_new": tf.TensorSpec([None], tf.bool)} if policy.memory_specs else {}
        specs |= {"_seed": tf.TensorSpec([2], tf.int32)}

        def play(*inputs: tf.Tensor) -> Any:
            observation: Observation = dict(zip(specs, inputs, strict=False))
            seed, new = observation.pop("_seed"), observation.pop("_new", None)
            with keras.StatelessScope(list(zip(variables, inputs[len(specs) :], strict=True))):
                if new is not None:
                    kept = {STATE: observation.pop(STATE)}
                    observation |= where_rows(new, policy.begin(observation), kept)
                return (
                    policy.play_sample(observation, seed)
                    if self._samples
                    else policy.play(observation)
                )

        forms = (tf.TensorSpec(x.shape, x.dtype) for x in (*specs.values(), *variables))
        return tf.function(play, autograph=False).get_concrete_function(*forms)
