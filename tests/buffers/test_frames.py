import logging

import numpy as np
import pytest
import tensorflow as tf
from gymnasium.spaces import Box
from hypothesis import given
from hypothesis import strategies as st

import tfagents_lite as tfl
from tests.support import Lives, assert_same_arrays, learned_state, small
from tfagents_lite.buffers import frames


@pytest.fixture(autouse=True)
def small_segments(monkeypatch):
    monkeypatch.setattr(frames, "_SEGMENT_BYTES", 2_000)


def stacked_steps(random, count, longest, axis):
    """Steps of `count` environments, with episodes of any length and both kinds of padding."""

    def start():
        frame = random.integers(256, size=(16, 17), dtype=np.uint8)
        return [frame * np.uint8(random.integers(2))] * 3 + [frame]

    def shown(stacks):
        return {"observation": np.array([np.stack(stack, axis) for stack in stacks])}

    stacks = [start() for _ in range(count)]
    while True:
        after = [[*stack[1:], start()[-1]] for stack in stacks]
        terminated, truncated = random.integers(longest, size=(2, count)) == 0
        action, reward = random.integers(9, size=(2, count))
        yield tfl.Transition(shown(stacks), action, reward, shown(after), terminated, truncated)
        ended = terminated | truncated
        stacks = [start() if end else stack for end, stack in zip(ended, after, strict=True)]


def built(shape, capacity, count, compact, **settings):
    observation = {"observation": tf.TensorSpec((None, *shape), tf.uint8)}
    action, reward, flag = (tf.TensorSpec([None], kind) for kind in ("int64", "float32", "bool"))
    buffer = tfl.ReplayBuffer(capacity, **settings)
    images = {"observation": Box(0, 255, shape, np.uint8)} if compact else None
    buffer.build(
        tfl.Transition(observation, action, reward, observation, *[flag] * 3), count, images
    )
    return buffer


@given(st.integers(1, 3), st.integers(1, 3), st.sampled_from([1, 3, 30]), st.sampled_from([0, 2]))
def test_compact_replay_returns_what_a_naive_buffer_would(count, n_step, longest, axis):
    shape = (4, 16, 17) if axis == 0 else (16, 17, 4)
    naive, compact = (built(shape, 13, count, kind, n_step=n_step) for kind in (False, True))
    steps = stacked_steps(np.random.default_rng(count + longest), count, longest, axis)
    for number in range(1, 31):
        step = next(steps)
        naive.add(step)
        compact.add(step)
        if number % 5 == 0:
            arrays, compact = compact.snapshot(), built(shape, 13, count, True, n_step=n_step)
            compact.restore(arrays)
            batches = (buffer.gather(np.arange(len(naive))) for buffer in (naive, compact))
            tf.nest.map_structure(np.testing.assert_array_equal, *batches)


def test_each_frame_is_kept_once_and_let_go_in_time():
    buffer, steps = (
        built((4, 16, 17), 100, 2, True),
        stacked_steps(np.random.default_rng(0), 2, 99, 0),
    )
    for _ in range(200):
        buffer.add(next(steps))
    kept = [a for name, a in buffer.snapshot().items() if "sealed" in name or "open" in name]
    assert 100 < sum(map(len, kept)) < 130


def test_a_new_transition_can_get_its_own_error_as_priority():
    settings = {"prioritized": True, "first_priority": "td-error", "priority_alpha": 1}
    agent = small("DQN", Lives, learning_starts=99, **settings)
    agent.fit(6, verbose=False)
    last = agent.feed.buffer.gather([5])  # it pays 7 and ends the game
    value = agent.policy.scores(last.observation)[0, int(last.action[0])]
    assert float(agent.feed.buffer.priorities([5])[0]) == pytest.approx(7 - value + 1e-3)


def test_checkpoints_write_only_new_frames_and_survive_losing_them(tmp_path, caplog):
    agent = small("DQN", Lives, frame_size=16, frame_stack=2, buffer_size=60, prioritized=True)
    segments = tmp_path / "checkpoints" / "segments"

    def train_and_list():
        agent.fit(20, verbose=False)
        agent.save(tmp_path)
        return {file: file.stat().st_mtime_ns for file in segments.iterdir()}

    first, second = train_and_list(), train_and_list()
    assert first.items() < second.items()
    assert_same_arrays(learned_state(tfl.load(tmp_path)), learned_state(agent))
    max(second).write_bytes(b"damaged")
    assert tfl.load(tmp_path).steps == 20

    min(first).unlink()
    with caplog.at_level(logging.WARNING):
        resumed = tfl.load(tmp_path)
    assert (resumed.steps, len(resumed.feed.buffer)) == (40, 0) and "not exact" in caplog.text
    assert resumed.fit(30, verbose=False).history["updates"][0] > int(agent.clock.updates)

    for _ in range(4):
        last = train_and_list()
    assert not first.keys() & last.keys()


def test_a_run_without_replay_in_its_checkpoints_refills_it_before_learning(tmp_path):
    agent = small("DQN", Lives, checkpoint_replay=False, learning_starts=20)
    agent.fit(40, verbose=False)
    agent.save(tmp_path)
    assert not (tmp_path / "checkpoints" / "segments").exists()
    resumed, updates = tfl.load(tmp_path), int(agent.clock.updates)
    assert resumed.fit(20, verbose=False).history["updates"] == [updates]
    assert resumed.fit(20, verbose=False).history["updates"] == [updates + 4]
