"""Any Keras optimiser and schedule, with the settings' clipping and decay."""

import json

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras.optimizers import SGD, AdamW, LossScaleOptimizer, schedules

import tfagents_lite as tfl
from tests.support import Counting, assert_same_arrays, learned_state, small, uncompiled


def stepped(agent, times=1, slope=1.0):
    """A kernel and a bias that start at 1, after steps on a loss whose every slope is `slope`."""
    weights = [keras.Variable(np.ones(shape, np.float32)) for shape in ((1, 1), (1,))]
    optimizer = agent.make_optimizer(weights)
    for _ in range(times):
        with tf.GradientTape() as tape:
            loss = slope * sum(tf.reduce_sum(weight.value) for weight in weights)
        optimizer.minimize(loss, tape)
    return [weight.numpy().item() for weight in weights]


def halving():
    return schedules.ExponentialDecay(0.2, 1, 0.5)


@pytest.mark.parametrize(
    ("settings", "times", "slope", "expected"),
    [
        ({"optimizer": SGD(0.1)}, 1, 1, [0.9, 0.9]),
        ({"optimizer": SGD(0.1), "learning_rate": 0.3}, 1, 1, [0.7, 0.7]),
        ({"optimizer": "sgd", "learning_rate": 0.1, "max_grad_norm": 2**0.5}, 1, 5, [0.9, 0.9]),
        ({"optimizer": SGD(0.01, clipvalue=20)}, 1, 50, [0.8, 0.8]),  # not DQN's norm of 10
        ({"optimizer": SGD(halving())}, 2, 1, [0.7, 0.7]),
        ({"optimizer": LossScaleOptimizer(SGD(0.1))}, 1, 1, [0.9, 0.9]),
        ({"optimizer": AdamW(0.1, weight_decay=0.5)}, 1, 0, [0.95, 0.95]),
        ({"optimizer": "sgd", "learning_rate": 0.1, "weight_decay": 0.5}, 1, 0, [0.95, 1]),
        ({"learning_rate": 0.1, "weight_decay": 0.5}, 1, 0, [0.95, 1]),
        ({"learning_rate": halving()}, 2, 7, [0.7, 0.7]),  # Adam's steps are as long as its rate
        ({"learning_rate": "tests.training.test_optimizers:halving"}, 1, 7, [0.8, 0.8]),
    ],
)
def test_steps_worked_by_hand(settings, times, slope, expected):
    assert stepped(small("DQN", Counting, **settings), times, slope) == pytest.approx(
        expected, 1e-5
    )


def test_the_decay_scales_a_keras_optimiser_and_a_schedule_replaces_a_presets():
    agent = small("DQN", Counting, optimizer=SGD(0.2), learning_rate_decay_steps=10)
    agent.clock.step.assign(10)
    assert stepped(agent, 2) == pytest.approx([0.98, 0.98])
    assert tfl.DQN("CartPole-v1", learning_rate=halving()).config.learning_rate_decay_steps == 0
    with pytest.raises(tfl.InputError, match="learning_rate_decay_steps and a schedule"):
        small("DQN", Counting, learning_rate=halving(), learning_rate_decay_steps=5)


@pytest.mark.portable
def test_each_network_gets_its_own_and_the_users_stays_unused():
    given = AdamW(0.02, beta_1=0.5)
    agent = small("SAC", "Pendulum-v1", optimizer=given)
    made = [agent.optimizer, agent.critics.optimizer, agent.temperature_optimizer]
    assert len({*map(id, made), id(given)}) == 4 and not given.built
    assert [(type(x), x.beta_1, x.learning_rate.numpy()) for x in made] == [(AdamW, 0.5, 0.02)] * 3


class Warming(schedules.LearningRateSchedule):
    def __call__(self, step):
        return 0.01 * tf.cast(step, tf.float32)


def test_a_schedule_without_a_config_is_given_again(tmp_path):
    assert stepped(small("DQN", Counting, optimizer=SGD(Warming())), 3) == pytest.approx([0.97] * 2)
    agent = uncompiled("PPO", Counting, learning_rate=Warming(), optimizer="rmsprop")
    agent.fit(16, out=tmp_path, verbose=False)
    with pytest.raises(tfl.InputError, match="Pass it as learning_rate="):
        tfl.load(tmp_path)
    loaded = tfl.load(tmp_path, learning_rate=Warming())
    agent.fit(16, verbose=False), loaded.fit(16, verbose=False)
    assert_same_arrays(learned_state(agent), learned_state(loaded))
    assert float(loaded.optimizer.learning_rate) == pytest.approx(0.08)


@pytest.mark.parametrize(
    "stored",
    [
        "tests.training.test_optimizers:halving",
        {"module": "keras.utils", "class_name": "function", "config": "clear_session"},
    ],
)
def test_a_folder_cannot_have_a_function_called(stored, tmp_path):
    small("DQN", Counting).save(tmp_path)
    description = json.loads((tmp_path / "config.json").read_text())
    description["settings"]["torso"] = stored
    (tmp_path / "config.json").write_text(json.dumps(description))
    with pytest.raises(tfl.InputError, match="torso="):
        tfl.load(tmp_path)


class Overriding(tfl.DQN):
    def make_optimizer(self, variables, learning_rate=None):
        return SGD(0.1)


class Replacing(tfl.DQN):
    def build(self, networks):
        super().build(networks)
        self.optimizer = SGD(0.1, momentum=0.5)


@pytest.mark.parametrize("kind", [Overriding, Replacing])
def test_a_subclass_may_bring_a_keras_optimiser(kind, tmp_path):
    agent = kind(Counting, preset="plain", learning_starts=4, eval_episodes=0, jit_compile=False)
    before = agent.network.get_weights()[-1]
    agent.fit(8, verbose=False)
    assert int(agent.optimizer.iterations) == 2 and np.any(
        agent.network.get_weights()[-1] != before
    )
    agent.save(tmp_path)
    assert_same_arrays(learned_state(agent), learned_state(kind.load(tmp_path)))


def test_an_optimiser_that_would_have_no_effect_is_refused():
    agent = small("DQN", Counting)
    agent.policy.compile(optimizer="sgd")
    with pytest.raises(tfl.InputError, match="as optimizer="):
        agent.fit(1)
    agent.optimizer.learning_rate = halving()
    with pytest.raises(tfl.InputError, match="schedule cannot be set later"):
        agent.fit(1)
    with pytest.raises(tfl.InputError, match="such as rmsprop, got adamz"):
        small("DQN", Counting, optimizer="adamz")
