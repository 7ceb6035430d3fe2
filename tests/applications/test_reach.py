import gymnasium as gym
import numpy as np
import pytest

import tfagents_lite as tfl
from tfagents_lite.applications.throwing.arm import ACCELERATIONS, LIMIT, SECONDS, Arm


def landings(joints, count=4_000):
    """Where noiseless throws come down, in which each joint changes its push twice at most."""
    arm, random = Arm(joints=joints), np.random.default_rng(0)
    pushes = random.choice(ACCELERATIONS, (3, count, len(joints)))
    changes = random.integers(100, size=(2, count, len(joints)))
    state = np.zeros((count, 2 * len(joints)))
    for step in range(100):
        push = np.choose((step >= changes).sum(axis=0), pushes)
        holding = np.abs(state).max(axis=1, keepdims=True) <= LIMIT
        state = state + holding * SECONDS * np.hstack([state[:, len(joints) :], push])
    position, velocity = map(np.array, arm.tip(state))
    time, comes_down = arm.flight_time(position[2], velocity[2])
    return (position + time * velocity)[:2, comes_down]


@pytest.mark.parametrize("joints", [(5, 6), (1, 5, 6), (1, 2, 3, 4, 5, 6)])
def test_the_furthest_real_throws_are_within_reach(joints, caplog):
    places = landings(joints)
    for x, y in places[:, [*places.argmin(axis=1), *places.argmax(axis=1)]].T:
        assert Arm(hoop_x=x, hoop_y=y, joints=joints).hoop[:2] == [x, y]
    assert not caplog.records


@pytest.mark.parametrize("task", [{"hoop_x": 40}, {"hoop_x": -40}, {"hoop_x": 20, "joints": 6}])
def test_a_hoop_that_no_throw_comes_near_is_refused(task):
    with pytest.raises(tfl.InputError, match="out of reach"):
        gym.make("tfagents_lite/ThrowingArm-v0", **task)
