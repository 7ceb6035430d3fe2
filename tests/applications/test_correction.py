import numpy as np
import pytest
import tensorflow as tf

import tfagents_lite as tfl
from tfagents_lite.applications.energy import correction
from tfagents_lite.core import state

DAY = np.arange(24)


def situation(loads, now, began=0):
    """The hour `now` of series [hours, 4] whose forecast is always 10, with errors of about 2."""
    history = {
        "hours": np.float32([now - began]),
        "variances": np.full((1, 24, 4), 4, np.float32),
        "surprises": np.zeros((1, 24, 4), np.float32),
        "loads": loads[None, now - 1 - DAY],
    }
    forecast = tf.fill((1, 4, 1, 24), 10.0)
    calendar = tf.constant([now % 24]), tf.constant([[0, 0]])
    return forecast, correction.situations(history, forecast, *calendar)


def taught(loads, hours, seed, episode=10**6):
    agent = tfl.PlannerTD3("District-v0", env_args={"buildings": 1}, seed=seed)
    for now in range(hours):
        agent.teacher.add(situation(loads, now, now - now % episode)[1][0].numpy())
    random = np.random.default_rng(seed)
    for _ in range(3):
        agent.teacher.teach(random)
    return agent.policy.corrector


def test_each_lead_is_corrected_towards_the_load_that_came_then(seed):
    # Each kind of load has a peak that the forecast lacks, at an hour of its own.
    peaks = np.arange(400)[:, None] % 24 == [3, 9, 15, 21]
    loads = np.float32(10 + 6 * peaks)
    model = taught(loads, 240, seed)
    for now in (302, 307):
        better = correction.corrected(model, *situation(loads, now))[0, :, 0].numpy()
        np.testing.assert_allclose(better[:, :6], loads[now : now + 6].T, atol=1.5)
        assert better[2, 0] == better[3, 0] == 10  # what is known is left alone


@pytest.mark.parametrize("hours, episode", [(90, 10**6), (300, 95)])
def test_nothing_is_learned_before_a_whole_day_of_the_same_episode_has_followed(hours, episode):
    loads = np.full((400, 4), 16, np.float32)
    model = taught(loads, hours, 0, episode)
    forecast, rows = situation(loads, 200)
    np.testing.assert_array_equal(correction.corrected(model, forecast, rows), forecast)


def test_a_planner_learns_its_correction_and_a_snapshot_takes_it_back():
    settings = {"warmup_days": 4, "meta_episode_days": 1, "rollouts": 0, "gradient_steps": 1}
    agent = tfl.PlannerTD3("District-v0", env_args={"buildings": 1}, **settings)
    last_kernel = agent.policy.corrector.layers[-1].kernel
    agent.fit(98, verbose=False)
    assert np.abs(last_kernel).max() > 0.01
    assert state.snapshot([agent.teacher])["0/past/hours"].shape[:2] == (98, 4)
    agent.use_snapshot(0)
    assert not np.any(last_kernel)
