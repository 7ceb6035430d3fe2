import numpy as np
import pytest
from gymnasium.spaces import Box
from hypothesis import given
from hypothesis import strategies as st

import tfagents_lite as tfl
from tests.support import Endless, uncompiled
from tfagents_lite import InputError, PrioritizedReplayBuffer, ReplayBuffer, Transition
from tfagents_lite.core import state


def add(buffer, number, reward=0.0, terminated=False, truncated=False):
    """One step of one environment, from observation `number` to `number` + 0.5."""
    buffer.add(Transition([number], [0], [reward], [number + 0.5], [terminated], [truncated]))


def test_a_window_stops_at_a_truncation_and_keeps_its_discount():
    buffer = ReplayBuffer(8, n_step=3, discount=0.9)
    add(buffer, 0.0, 1)
    add(buffer, 1.0, 1, truncated=True)
    add(buffer, 2.0, 100)
    batch = buffer.gather([0])
    assert np.ravel([batch.reward, batch.next_observation, batch.discount]) == pytest.approx(
        [1.9, 1.5, 0.81]
    )


@pytest.mark.parametrize(("terminated", "discount"), [(False, 0.25), (True, 0.0)])
def test_a_short_window_has_its_own_discount(terminated, discount):
    buffer = ReplayBuffer(8, n_step=5, discount=0.5)
    add(buffer, 0.0)
    add(buffer, 1.0, terminated=terminated, truncated=terminated)
    assert buffer.gather([0]).discount == discount


@given(
    kind=st.sampled_from([ReplayBuffer, PrioritizedReplayBuffer]),
    rows=st.integers(1, 8),
    envs=st.integers(1, 3),
    n_step=st.integers(1, 5),
    steps=st.integers(1, 20),
    seed=st.integers(0, 2**16),
)
def test_samples_agree_with_plain_lists(kind, rows, envs, n_step, steps, seed):
    rng, buffer = (
        np.random.default_rng(seed),
        kind(rows * envs + envs - 1, n_step=n_step, discount=0.5),
    )
    numbers = np.arange(steps * envs).reshape(steps, envs)
    rewards, (terminated, truncated) = (
        rng.normal(size=numbers.shape),
        rng.random((2, steps, envs)) < 0.2,
    )
    for t in range(steps):
        observation, following = {"n": numbers[t]}, {"n": -numbers[t]}
        buffer.add(
            Transition(
                observation, 2 * numbers[t], rewards[t], following, terminated[t], truncated[t]
            )
        )

    restored = kind(buffer.capacity, n_step=n_step, discount=0.5)
    restored.add(
        Transition(observation, 2 * numbers[0], rewards[0], following, terminated[0], truncated[0])
    )
    state.restore({"b": restored}, state.snapshot({"b": buffer}))
    batch = restored.sample(400, seed=seed)
    starts = batch.observation["n"].numpy()
    assert set(starts) == set(numbers[-rows:].ravel())
    np.testing.assert_array_equal(batch.action, 2 * starts)

    expected = []
    for start in starts:
        first, env = divmod(start, envs)
        last = first
        while last + 1 < min(first + n_step, steps) and not (terminated | truncated)[last, env]:
            last += 1
        total = sum(0.5 ** (t - first) * rewards[t, env] for t in range(first, last + 1))
        discount = 0 if terminated[last, env] else 0.5 ** (last - first + 1)
        expected.append((total, -numbers[last, env], discount))
    found = np.stack([batch.reward, batch.next_observation["n"], batch.discount], axis=1)
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_dropped_episodes_are_not_joined_to_new_ones():
    buffer = ReplayBuffer(8, n_step=2)
    add(buffer, 0.0, 1)
    buffer.truncate_episodes()
    add(buffer, 1.0, 100)
    assert buffer.gather([0]).reward == 1


def test_an_empty_or_oversized_buffer_is_refused():
    with pytest.raises(InputError, match="empty"):
        ReplayBuffer(4).sample(1)
    with pytest.raises(InputError, match=r"GiB.*Lower buffer_size"):
        add(ReplayBuffer(10**14), 0.0)


def test_importance_weights_undo_the_priorities():
    buffer = PrioritizedReplayBuffer(100, alpha=1, epsilon=0)
    add(buffer, 0.0), add(buffer, 1.0)
    buffer.update_priorities([0, 1], [1.0, -4.0])
    batch = buffer.sample(5, seed=0, beta=1.0)
    assert batch.index.numpy().tolist() == [0, 1, 1, 1, 1]
    assert batch.weight.numpy().tolist() == [1, 0.25, 0.25, 0.25, 0.25]
    assert buffer.sample(5, seed=0, beta=0.5).weight[-1] == 0.5


def test_a_newcomer_gets_the_largest_priority_so_far():
    buffer = PrioritizedReplayBuffer(2, alpha=0.5, epsilon=0.2)
    add(buffer, 0.0), add(buffer, 1.0)
    buffer.update_priorities([0, 1], [2.5, 0.8])
    buffer.update_priorities([0], [0.05])
    assert buffer.priorities([0, 1]).numpy() == pytest.approx([0.5, 1.0])
    add(buffer, 2.0)  # overwrites slot 0
    assert buffer.priorities([0, 1]).numpy() == pytest.approx([2.7**0.5, 1.0])


def test_replay_is_a_dataset_that_follows_the_buffer():
    buffer = tfl.PrioritizedReplayBuffer(4, n_step=2, discount=0.5)

    def add(number):
        buffer.add(tfl.Transition([[number]], [0], [1.0], [[number + 1]], [False], [False]))

    with pytest.raises(tfl.InputError, match="empty"):
        buffer.as_dataset(8)
    add(0), add(1)
    batches = iter(buffer.as_dataset(50, seed=1))
    batch = next(batches)
    pairs = zip(batch.observation[:, 0].numpy(), batch.reward.numpy(), strict=True)
    assert set(pairs) == {(0, 1.5), (1, 1)}
    add(2)
    assert set(next(batches).observation[:, 0].numpy()) == {0, 1, 2}


@pytest.mark.parametrize("n_step", [1, 3])
def test_the_discount_warms_up_from_its_square(n_step):
    settings = {"discount": 0.5, "discount_warmup_steps": 20, "learning_starts": 99}
    agent = uncompiled("SAC", Endless(Box(-1, 1)), n_step=n_step, **settings)
    for discount in (0.375, 0.5, 0.5):
        agent.fit(10, verbose=False)
        buffer = agent.feed.buffer
        rewards, first = buffer.gather(np.arange(n_step), 1).reward, buffer.gather([0])
        np.testing.assert_allclose(first.discount, discount**n_step, 1e-6)
        np.testing.assert_allclose(first.reward, np.dot(rewards, discount ** np.r_[:n_step]), 1e-5)
