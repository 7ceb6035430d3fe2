import numpy as np
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tfagents_lite import Transition
from tfagents_lite.buffers.episodes import EpisodeBuffer
from tfagents_lite.buffers.rollouts import RolloutBuffer


def step(numbers, terminated=False, valid=True):
    numbers = tf.constant(numbers, tf.int64)
    terminated, valid = (tf.broadcast_to(flag, numbers.shape) for flag in (terminated, valid))
    return Transition(numbers, numbers, numbers, numbers, terminated, ~valid, valid)


@given(envs=st.integers(1, 4), batch=st.integers(1, 4), seed=st.integers(0, 2**16))
def test_episodes_come_out_whole_and_in_order(envs, batch, seed):
    rng, longest = np.random.default_rng(seed), 4
    buffer = EpisodeBuffer(step([0] * envs), envs, batch, longest)
    going, finished, taken = [[] for _ in range(envs)], [], []
    for numbers in np.arange(20 * envs).reshape(-1, envs):
        valid = rng.random(envs) < 0.9
        terminated = valid & (rng.random(envs) < 0.3)
        buffer.add(step(numbers, terminated, valid))
        for i in np.flatnonzero(valid):
            going[i].append(numbers[i])
            if terminated[i] or len(going[i]) == longest:
                finished.append(going[i])
                going[i] = []
        while buffer.ready():
            episodes = tf.nest.map_structure(lambda x: x.numpy().T, buffer.take())
            for i, real in enumerate(episodes.valid):
                taken.append(episodes.observation[i, real].tolist())
                ends = (episodes.terminated | episodes.truncated)[i, real]
                assert np.flatnonzero(ends).tolist() == [real.sum() - 1]
    assert taken == finished[: len(finished) // batch * batch] != []


def test_a_rollout_is_time_major_and_starts_again():
    buffer = RolloutBuffer(step([0, 0]), num_envs=2, steps=2)
    buffer.add(step([1, 2]))
    buffer.truncate_episodes()
    assert not buffer.ready()
    buffer.add(step([3, 4]))
    assert buffer.ready()
    rollout = buffer.take()
    assert rollout.observation.numpy().tolist() == [[1, 2], [3, 4]]
    assert rollout.truncated.numpy().tolist() == [[True, True], [False, False]]
    assert not buffer.ready()
