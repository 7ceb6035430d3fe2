"""The training loop: act, step the environments, observe, update, all in one graph."""

import time
from typing import Protocol

import tensorflow as tf

from tfagents_lite.envs.batch import EPISODE_LOG_SIZE, EnvBatch
from tfagents_lite.graphs import Program, repeat_while
from tfagents_lite.policies.policy import Policy
from tfagents_lite.spaces import Observation
from tfagents_lite.training.clock import Clock
from tfagents_lite.training.metrics import UpdateMetrics
from tfagents_lite.transition import Transition

_CHUNK_SECONDS = 0.25  # Python gets a turn this often, for signals and the progress bar


class Learner(Protocol):
    """What the loop drives. Each method builds graph operations; all state is in variables."""

    clock: Clock
    policy: Policy
    metrics: UpdateMetrics

    def explore(self, observation: Observation) -> tf.Tensor:
        """Actions to try, in the agent's units."""

    def observe(self, transition: Transition) -> None: ...

    def update_due(self) -> tf.Tensor: ...

    def update(self) -> dict[str, tf.Tensor]:
        """Learn once, and return the metrics."""


class Loop:
    """Runs a learner in chunks. Where a chunk ends has no effect on what is learned.

    With compiled environments XLA compiles the whole chunk, and otherwise just the updates.
    """

    def __init__(self, learner: Learner, envs: EnvBatch):
        self._learner, self._envs = learner, envs
        self._learn = self._run_due_updates
        if not envs.compiled:
            self._learn = tf.function(self._run_due_updates, autograph=False, jit_compile=True)
        self._program = Program(self._chunk, 3, xla=envs.compiled)
        self._program(0, 0, 0)  # compiles, and takes no step
        # Both are bounded, since steps become much slower when updates begin.
        self._chunk_steps, self._chunk_updates = envs.num_envs, 1

    def run(self, stop: int, episodes: int | None = None) -> None:
        """Run one chunk, no further than step `stop` or that many more `episodes`."""
        clock = self._learner.clock
        step, updates, start = int(clock.step), int(clock.updates), time.perf_counter()
        self._program(
            min(stop, step + self._chunk_steps),
            updates + self._chunk_updates,
            min(episodes or EPISODE_LOG_SIZE, EPISODE_LOG_SIZE),
        )
        growth = _CHUNK_SECONDS / (time.perf_counter() - start)
        self._chunk_steps = _resized(self._chunk_steps, int(clock.step) - step, growth)
        self._chunk_updates = _resized(self._chunk_updates, int(clock.updates) - updates, growth)

    def _chunk(
        self, last_step: tf.Tensor, last_update: tf.Tensor, episodes: tf.Tensor
    ) -> list[tf.Tensor]:
        learner, envs, clock = self._learner, self._envs, self._learner.clock

        def may_step() -> tf.Tensor:
            return (clock.step < last_step) & (envs.ended < episodes) & envs.healthy

        def collect_then_learn(_: tf.Tensor) -> list[tf.Tensor]:
            repeat_while(lambda: may_step() & ~learner.update_due(), self._collect)
            self._learn()
            return [may_step() & (clock.updates < last_update) & learner.metrics.finite()]

        # The body runs at least once, so that a chunk of no steps still compiles the update.
        return tf.while_loop(
            lambda more: more, collect_then_learn, [tf.constant(True)], parallel_iterations=1
        )

    def _collect(self) -> None:
        learner, envs = self._learner, self._envs
        observation = envs.observation()
        action = learner.explore(observation)
        step = learner.clock.step.assign_add(envs.num_envs)
        reward, *outcome = envs.step(learner.policy.decoder(action), step)
        learner.observe(Transition(observation, action, tf.cast(reward, tf.float32), *outcome))

    def _run_due_updates(self) -> None:
        learner = self._learner

        def update() -> None:
            learner.metrics.add(learner.update())
            learner.clock.updates.assign_add(1)

        repeat_while(learner.update_due, update)


def _resized(limit: int, done: int, growth: float) -> int:
    """The limit for the next chunk, given how much the last did and how much longer it may be."""
    return max(1, min(int(done * growth), 8 * limit)) if done else limit
