import functools
import sqlite3

import gymnasium as gym
import numpy as np
import pytest
import tensorflow as tf
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorWrapper

from tests.support import Counting, Failing, Masked, small
from tfagents_lite import InputError, TrainingError
from tfagents_lite.configs.base import Config
from tfagents_lite.envs.gym.host import HostBatch
from tfagents_lite.envs.gym.pools import LocalPool
from tfagents_lite.envs.gym.spread import ProcessPool
from tfagents_lite.envs.gym.vector import pool_of

MAKERS = [functools.partial(Counting, 3), functools.partial(Counting, 5, truncates=True)]
POOLS = {
    "local": lambda: LocalPool([make() for make in MAKERS]),
    "processes": lambda: ProcessPool(MAKERS, workers=2),
}
for mode in AutoresetMode:
    sync = functools.partial(SyncVectorEnv, MAKERS, autoreset_mode=mode)
    in_processes = functools.partial(AsyncVectorEnv, MAKERS, autoreset_mode=mode)
    POOLS |= {
        f"sync {mode.name}": lambda make=sync: pool_of(make()),
        f"wrapped {mode.name}": lambda make=sync: pool_of(VectorWrapper(make())),
        f"async {mode.name}": lambda make=in_processes: pool_of(make()),
        f"unshared {mode.name}": lambda make=in_processes: pool_of(make(shared_memory=False)),
    }


def play(envs, steps, first_step=1):
    """Each environment's valid (observation, next observation, terminated, truncated)."""
    seen = [[] for _ in range(envs.num_envs)]
    for step in range(first_step, first_step + steps):
        before = envs.observation()["observation"].numpy()
        outcome = envs.step(tf.fill([envs.num_envs], np.int64(step % 2)), tf.constant(step))
        envs.raise_fault("in the test")
        after = outcome.next_observation["observation"].numpy()
        for i in np.flatnonzero(outcome.valid):
            flags = bool(outcome.terminated[i]), bool(outcome.truncated[i])
            seen[i].append((before[i, 0], after[i, 0], *flags))
    return seen


@pytest.mark.parametrize("kind", POOLS)
def test_every_autoreset_mode_gives_the_same_real_transitions(kind):
    envs = HostBatch(POOLS[kind](), 0, Config(), True)
    short, long = play(envs, 18)
    assert short[:12] == [(t, t + 1, t == 2, False) for t in range(3)] * 4
    assert long[:15] == [(t, t + 1, False, t == 4) for t in range(5)] * 3
    assert {(e.total_reward, e.length) for e in envs.take_episodes()} == {(3, 3), (5, 5)}
    envs.close()


def test_idle_steps_of_a_native_vector_env_carry_no_weight():
    agent = small("DQN", gym.make_vec("CartPole-v1", 3), buffer_size=600, n_step=2)
    agent.fit(600, verbose=False)
    batch = agent.feed.buffer.gather(np.arange(600))
    fallen = np.abs(batch.observation["observation"][:, 2]) > np.radians(12)
    assert fallen.sum() > 5
    np.testing.assert_array_equal(batch.weight, ~fallen)


@pytest.mark.parametrize("kind", ["local", "processes", "async"])
def test_open_episodes_are_replayed_exactly(kind):
    def make():
        makers = [functools.partial(gym.make, "CartPole-v1")] * 3
        pool = {
            "local": lambda: LocalPool([make() for make in makers]),
            "processes": lambda: ProcessPool(makers, workers=2),
            "async": lambda: pool_of(AsyncVectorEnv(makers)),
        }[kind]()
        return HostBatch(pool, 5, Config(), True)

    first, second = make(), make()
    play(first, 90)
    assert len(set(first.snapshot()["lengths"])) > 1
    second.restore(first.snapshot())
    assert not second.broke_episodes
    assert play(second, 60, 91) == play(first, 60, 91)
    first.close(), second.close()


def test_an_env_that_reuses_its_array_does_not_lose_the_final_observation():
    class Reusing(Counting):
        shared = np.zeros(1, np.float32)

        def reset(self, **arguments):
            self.shared[:] = super().reset(**arguments)[0]
            return self.shared, {}

        def step(self, action):
            self.shared[:], *rest = super().step(action)
            return self.shared, *rest

    (seen,) = play(HostBatch(LocalPool([Reusing(2, offset=1000)]), 0, Config(), True), 3)
    assert [row[:2] for row in seen] == [(1000, 1001), (1001, 1002), (1000, 1001)]


def test_max_episode_steps_truncates_an_env_without_an_id():
    (seen,) = play(HostBatch(LocalPool([Counting(99)]), 0, Config(max_episode_steps=2), True), 3)
    assert seen == [(0, 1, False, False), (1, 2, False, True), (0, 1, False, False)]


def test_an_env_tied_to_its_thread_trains_and_is_evaluated():
    class Stored(Counting):
        def __init__(self):
            super().__init__(7)
            self.database = sqlite3.connect(":memory:")  # also cannot be copied

        def step(self, action):
            self.database.execute("select 1")
            return super().step(action)

    agent = small("DQN", Stored(), eval_episodes=2, eval_every=10)
    history = agent.fit(30, verbose=False).history
    assert history["eval_return"] == [7, 7, 7]
    assert history["episodes"] == [1, 2, 4]  # evaluation cut no training episode


@pytest.mark.parametrize("workers", [0, 1])
def test_the_users_exception_comes_out_as_itself(workers):
    agent = small("DQN", Failing, workers=workers, n_step=3, discount=0.5)
    with pytest.raises(ZeroDivisionError, match="the simulator broke") as caught:
        agent.fit(100, verbose=False)
    assert caught.value.__notes__[-1] == "Raised by the environment at step 25."
    agent.fit(20, verbose=False)
    before_the_fault = agent.feed.buffer.gather([23, 24])
    assert before_the_fault.observation["observation"].numpy().tolist() == [[2], [0]]
    assert before_the_fault.next_observation["observation"][0] == 3
    assert (agent.steps, before_the_fault.discount[0]) == (44, 0.5)
    agent.close()


@pytest.mark.parametrize(
    ("make", "settings", "message"),
    [
        (lambda: Failing("observation"), {}, "observation that is NaN or infinite at step 25"),
        (lambda: Failing("reward"), {}, "reward that is NaN or infinite at step 25"),
        (lambda: Failing("huge"), {}, "loss became NaN or infinite at step"),
        (lambda: Failing("exit"), {"workers": 1}, "died with exit code 3 at step 25"),
        (lambda: Masked(stuck_at=2), {}, "no legal action at step 2"),
    ],
)
def test_a_fault_stops_the_run_with_its_cause_and_step(make, settings, message):
    with pytest.raises(TrainingError, match=message):
        small("DQN", make, **settings).fit(400, verbose=False)


def test_an_observation_of_the_wrong_shape_is_refused():
    env = Counting()
    env.observation_space = gym.spaces.Box(0, 1, (4,))
    with pytest.raises(InputError, match=r"shape \(1,\) in place of \(4,\)"):
        small("DQN", env)


def test_a_limit_that_the_env_would_undercut_is_refused():
    with pytest.raises(InputError, match="made with a limit of 5"):
        small("DQN", gym.wrappers.TimeLimit(Counting(99), 5), max_episode_steps=100)


def test_a_misspelt_parameter_is_refused_in_an_async_vector_env():
    envs = HostBatch(pool_of(AsyncVectorEnv([Counting])), 0, Config(), True)
    with pytest.raises(InputError, match="no attribute named lenght"):
        envs.set_parameter("lenght", 1)
    envs.set_parameter("length", 1)
    assert play(envs, 1) == [[(0, 1, True, False)]]
    envs.close()


class NothingLeft(Counting):
    """No action is legal once its episode has ended, as in most games."""

    def reset(self, **arguments):
        return super().reset(**arguments)[0], {"action_mask": np.int8([1, 1])}

    def step(self, action):
        *result, _ = super().step(action)
        return *result, {"action_mask": np.int8([self.count < self.length] * 2)}


@pytest.mark.parametrize("workers", [0, 2])
def test_a_scored_env_rests_at_the_start_of_its_next_episode(workers):
    makers = [functools.partial(NothingLeft, length) for length in (2, 5)]
    pool = ProcessPool(makers, workers) if workers else LocalPool([make() for make in makers])
    envs, seen = HostBatch(pool, 0, Config(), True), []
    for step in range(1, 6):
        envs.step(tf.zeros(2, tf.int64), tf.constant(step), scoring=True)
        envs.raise_fault("in the test")
        seen.append(envs.observation()["observation"].numpy()[:, 0].tolist())
    assert seen == [[1, 1], [0, 2], [0, 3], [0, 4], [0, 0]]
    assert [episode.length for episode in envs.take_episodes()] == [2, 5]
    envs.close()
