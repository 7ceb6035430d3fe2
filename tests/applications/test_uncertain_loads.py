"""How the planner deals with the errors of its forecasts."""

import numpy as np
import tensorflow as tf

import tfagents_lite as tfl
from tfagents_lite.applications.energy import rollouts, spread, staging
from tfagents_lite.applications.energy.planner import Outlook
from tfagents_lite.applications.energy.plant import Plant
from tfagents_lite.training.run import run_of


def test_a_steady_error_adds_itself_to_the_spread_each_hour_and_one_that_cancels_does_not():
    history = {name: tf.zeros((1, *shape)) for name, shape in spread.history_shapes(2).items()}
    for hour in range(80):
        history["hours"] = tf.constant([hour], tf.float32)
        last = tf.constant([[13.0, 10 + 3 * (-1) ** hour]])
        history = spread.with_forecast(history, last, tf.fill((1, 2, 24), 10.0))
    steady = spread.by_hour(history)[0, 0]
    np.testing.assert_allclose(steady, [0] + [3] * 23, atol=1e-3)
    np.testing.assert_allclose(history["missed_squares"][0, 1], [9, 0] * 12, atol=1e-3)


def test_staging_lets_the_tank_carry_a_doubtful_load_and_the_battery_make_up_for_it():
    plant = Plant(np.float32([[1], [0], [1]]))
    plant.capacity.assign([[100], [0], [50]])
    plant.loss.assign(np.zeros((3, 1)))

    def of_kinds(*values):
        return tf.constant(values, tf.float32)[None, :, None]

    hour = staging.Hour(
        charge=of_kinds(0.5, 0, 0.5),
        low=of_kinds(-0.1, 0, -0.5),
        high=of_kinds(0.5, 0, 0.5),
        draw=of_kinds(50, 0, 50),
        demand=of_kinds(10, 0),
        deviation=of_kinds(4, 0),
        factors=of_kinds(2, 1),
    )
    # The plan saves 4 kWh of the chiller's 5. Saving all 5 leaves 1 kWh for the battery to take.
    actions = staging.with_envs(plant, hour, of_kinds(-0.08, 0, 0), lambda x, axis=1: x)
    np.testing.assert_allclose(actions[0, :, 0], [-1, 0, 1 / 50], atol=1e-4)


def test_staging_smooths_the_meter():
    def ramping(with_envs):
        settings = {"warmup_days": 3, "gradient_steps": 0, "staging": with_envs}
        agent = tfl.PlannerTD3("District-v0", env_args={"start": 4_800}, **settings)
        agent.fit(8 * 24, verbose=False)
        return np.abs(np.diff(run_of(agent).envs.ledger.snapshot()["hours"][::4][72:])).sum()

    assert ramping(True) < 0.9 * ramping(False)


def test_rollouts_cost_least_at_the_margin_that_covers_the_loads_that_came():
    agent = tfl.PlannerTD3("District-v0", env_args={"buildings": 1}, margin=0.5)
    planner = agent.policy.network
    hours, kinds = np.arange(rollouts.HOURS + 1), planner.zeta.end_state.shape[1]
    busy = (hours[:, None] + np.arange(24)) % 24 >= 12
    base = 0.6 + 0.8 * busy

    def each(value, *shape):
        return np.full((len(hours), *shape), value)

    day = Outlook(
        base=base,
        draw=each(12 / kinds, kinds, 24),
        low=each(-0.3, kinds, 24),
        high=each(0.3, kinds, 24),
        charge=each(0.1, kinds),
        fullest=each(1.0, kinds),
        loss=each(0.0, kinds),
        last_net=each(1.0),
        day_peak=each(0.0),
        record=each(1.0),
        unit=each(1.0),
        hour=hours % 24,
        agent=each(0),
        last_base=(base + 0.8 * busy)[:, -1],
        spread=0.4 * busy,
    )
    day = Outlook(*(tf.constant(x[:, None], "float32" if x.dtype == float else None) for x in day))
    costs, slopes = [], []
    for margin in (1.7, 2.0, 3.0):  # the loads pass their forecast by 2 spreads
        planner.zeta.margin.assign([[margin]])
        with tf.GradientTape() as tape:
            costs.append(rollouts.cost(planner, day, 0 * agent.critics.alphas[:, 0], 0.0)[0])
        slopes.append(tape.gradient(costs[-1], planner.zeta.margin)[0, 0])
    assert costs[1] < 0.9 * min(costs[0], costs[2]) and slopes[0] < 0 < slopes[2]
