"""The replay that an agent's settings ask for."""

from typing import Any

import numpy as np
import tensorflow as tf

from tfagents_lite.backend import ffi
from tfagents_lite.backend.tf_internals import is_tracing_for_xla
from tfagents_lite.buffers.hindsight import HindsightFeed
from tfagents_lite.buffers.log import Log, LogFeed, MixedFeed
from tfagents_lite.configs.off_policy import OffPolicyConfig
from tfagents_lite.configs.offline import OfflineConfig, learns_from_log
from tfagents_lite.data.holdout import split
from tfagents_lite.data.units import transitions_of
from tfagents_lite.envs import goals
from tfagents_lite.errors import InputError
from tfagents_lite.training.algorithm import extras_of
from tfagents_lite.training.run import Run


def replay_of(run: Run) -> Any:
    """One that needs the run's log or its environment, if the settings ask for such."""
    config, spaces, clock = run.config, run.algorithm.spaces, run.algorithm.clock
    if isinstance(config, OfflineConfig) and (learns_from_log(config) or config.log_share):
        kind = LogFeed if learns_from_log(config) else MixedFeed
        return kind(config, spaces, clock, log_of(run))
    if not (isinstance(config, OffPolicyConfig) and config.hindsight):
        return None
    goals.require_goals(spaces)
    if spaces.history:
        raise InputError("A stack holds the old goal, which hindsight replaces. Drop frame_stack.")
    return HindsightFeed(config, spaces, clock, _GoalJudge(run), extras_of(run.algorithm))


def log_of(run: Run) -> Log:
    """Filled from `data`. Otherwise a checkpoint or `init` will fill it."""
    agent, config = run.algorithm, run.algorithm.config
    if agent.spaces.history:
        raise InputError("A log holds single observations. Drop frame_stack, or log the stacks.")
    run.log = Log(agent.spaces, config.discount, config.n_step)
    if run.source:
        # Where an environment judges the policy, the log need not.
        share = 0.0 if config.holdout is None and run.env_set.can_evaluate else config.holdout
        run.log.fill(split(transitions_of(run.source.take(agent.spaces), agent.spaces), share))
        rewards = run.log.arrays["reward"]
        run.reward_scale.fix(
            np.sqrt(np.einsum("i,i", rewards, rewards, dtype=float) / len(rewards))
        )
    return run.log


class _GoalJudge:
    """Calls the environment's own rules from a graph. Their errors stay their own."""

    def __init__(self, run: Run):
        self._run, env = run, run.env_set.first_env
        self._reward, self._terminated = (
            goals.rule_of(env, name, run.algorithm.spaces)
            for name in ("compute_reward", "compute_terminated")
        )
        if env is not None:  # one that is loaded without it can still act
            self._require_reward()

    def __call__(
        self, achieved: tf.Tensor, desired: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor | None]:
        self._require_reward()
        dtype = np.result_type(achieved.dtype.as_numpy_dtype, desired.dtype.as_numpy_dtype)
        pairs, count = tf.stack([tf.cast(x, dtype) for x in (achieved, desired)]), achieved.shape[0]
        if is_tracing_for_xla():
            assert self._run.envs.callback
            self._pairs = np.empty(pairs.shape, dtype)
            question = ffi.Question(self._answer_bytes, bytes(2 * count * tf.float32.size))
            answer = self._run.envs.callback.ask(question, pairs, self._run.algorithm.clock.step)
            answers = tf.bitcast(tf.reshape(answer, (2, count, -1)), tf.float32)
        else:
            answers = tf.numpy_function(self._answer, [pairs], tf.float32)
        rewards, ends = tf.unstack(tf.ensure_shape(answers, (2, count)))
        return rewards, None if self._terminated is None else ends > 0

    def _require_reward(self) -> None:
        if self._reward is None:
            raise InputError(
                "hindsight needs an environment in this process with a method "
                "compute_reward(achieved_goal, desired_goal, info)."
            )

    def _answer_bytes(self, pairs: bytes, _: int) -> bytes:
        self._pairs.data.cast("B")[:] = pairs
        return self._answer(self._pairs).tobytes()

    def _answer(self, pairs: np.ndarray) -> np.ndarray:
        achieved, desired = pairs
        answers = np.zeros((2, len(achieved)), np.float32)
        try:
            for row, rule in enumerate(filter(None, (self._reward, self._terminated))):
                answers[row] = rule(achieved, desired)
        except BaseException as error:
            self._run.envs.fail(error)
        return answers
