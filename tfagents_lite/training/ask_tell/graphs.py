"""The graphs behind `ask` and `tell`. A call costs more than a small step, so they are few.

A program that stayed running would be quicker, but it would lock the weights between calls.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfagents_lite.backend.graphs import Program, in_order, repeat_while
from tfagents_lite.configs.groups import critic_only_in
from tfagents_lite.core.actions import parts_of
from tfagents_lite.core.spaces import Observation
from tfagents_lite.core.transition import Transition
from tfagents_lite.envs.gym.packet import Packet
from tfagents_lite.errors import InputError
from tfagents_lite.training import execution
from tfagents_lite.training.ask_tell.decisions import Exchange
from tfagents_lite.training.hooks import Hook
from tfagents_lite.training.run import Run
from tfagents_lite.training.stepping import choose_action

# An action in the agent's units, each of its parts in the environment's, and any probability
Choice = list[np.ndarray]


class Outcome(NamedTuple):
    due: bool  # an update
    step: int
    finite: bool  # the metrics
    choice: Choice | None  # what to do next, if the episodes go on


class AskTellGraphs:
    """They read the `exchange`, which the caller's loop fills in."""

    def __init__(self, run: Run):
        if critic_only_in(run.config):
            raise InputError("ask and tell do not take critic_only. Drop it, or train with fit.")
        self._run, self._agent = run, run.algorithm
        self.exchange = Exchange(run.algorithm.spaces, run.config.num_envs, run.config.store_info)
        xla = execution.for_caller(run.config, run.algorithm.spaces)
        spec = tf.TensorSpec(self.exchange.packet.bytes.shape, tf.uint8)
        self._answers: dict[bool, Packet] = {}  # with a choice, and without
        self._foresees = not run.config.SINGLE_DECISIONS
        self._ask, self._tell = (Program(x, [spec], xla=xla) for x in (self._asked, self._told))
        self._update: Callable[..., list[tf.Tensor]]
        if self._foresees and run.algorithm.spaces.pictures:  # a `Program`'s loops lack oneDNN
            traceable = tf.function(self._updated, [spec], autograph=False)
            self._update = in_order(traceable.get_concrete_function())
        elif self._foresees:
            self._update = Program(self._updated, [spec], xla=xla)

    def ask(self) -> Choice:
        return self._answered(self._ask, chooses=True)[3:]

    def tell(self) -> Outcome:
        return self._outcome(self._tell)

    def update(self) -> Outcome:
        return self._outcome(self._update)

    def _outcome(self, program: Callable[..., Any]) -> Outcome:
        due, step, finite, *choice = self._answered(program, self._foresees)
        return Outcome(bool(due), int(step), bool(finite), choice or None)

    def _answered(self, program: Callable[..., Any], chooses: bool) -> list[np.ndarray]:
        answer = self._answers[chooses]
        answer.bytes[:] = program(self.exchange.packet.bytes)[0].numpy()
        return [array.copy() for array in answer.arrays]

    def _unpacked(self, packed: tf.Tensor) -> tuple[Transition, tf.Tensor]:
        names = list(self._agent.spaces.inputs)
        *arrays, taken, reward, terminated, truncated, draw = self.exchange.packet.unpack(packed)
        info = {key: arrays.pop(0) for key in self.exchange.stored}
        before, after = (dict(zip(names, arrays[i:], strict=False)) for i in (0, len(names)))
        valid = tf.ones_like(terminated)
        transition = Transition(before, taken, reward, after, terminated, truncated, valid)
        return transition.with_extras(**info), draw

    def _explored(self, observation: Observation, draw: tf.Tensor | None) -> Any:
        clock = self._agent.clock
        clock.draw = draw
        try:
            return choose_action(self._run, observation)
        finally:
            clock.draw = None

    def _choice_for(self, observation: Observation, draw: tf.Tensor) -> list[tf.Tensor]:
        agent, (seen, action) = self._agent, self._explored(observation, draw)
        probability_of = getattr(agent.explore, "probability_of", None)
        plain = all(type(hook).choose is Hook.choose for hook in self._run.hooks)
        probability = probability_of(agent, seen, action) if probability_of and plain else None
        parts = parts_of(agent.spaces, agent.policy.decoder(action)).values()
        return [action, *parts, *([] if probability is None else [probability])]

    def _answer(self, choice: list[tf.Tensor], updated: bool = False) -> list[tf.Tensor]:
        finite = self._run.metrics.finite() if updated else tf.constant(True)
        answer = [self._agent.feed.due(), self._agent.clock.step.value(), finite, *choice]
        packet = Packet([(tuple(x.shape), x.dtype.as_numpy_dtype) for x in answer])
        self._answers[bool(choice)] = packet
        return [packet.pack(answer)]

    def _asked(self, packed: tf.Tensor) -> list[tf.Tensor]:
        transition, draw = self._unpacked(packed)
        return self._answer(self._choice_for(transition.observation, draw))

    def _told(self, packed: tf.Tensor) -> list[tf.Tensor]:
        transition, draw = self._unpacked(packed)
        self._explored(transition.observation, draw)  # again, for what hooks and noise keep of it
        self._agent.clock.step.assign_add(self.exchange.count)
        self._agent.observe(transition)
        if self._foresees:
            return self._answer(self._choice_for(transition.next_observation, tf.zeros_like(draw)))
        # With no next observation to decide for, the updates are what saves a call.
        repeat_while(self._agent.feed.due, lambda: self._run.update(self._run.next_batch()))
        return self._answer([], updated=True)

    def _updated(self, packed: tf.Tensor) -> list[tf.Tensor]:
        self._run.update(self._run.next_batch())
        transition, draw = self._unpacked(packed)
        choice = self._choice_for(transition.next_observation, tf.zeros_like(draw))
        return self._answer(choice, updated=True)
