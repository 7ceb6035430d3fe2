"""Each private name of another library still does what the toolkit relies on it for."""

import gymnasium as gym
import keras
import numpy as np
import pytest
import tensorflow as tf

import tfagents_lite as tfl
from tests.support import Counting, small
from tfagents_lite.backend import ffi, graphs, gym_internals, keras_internals, tf_internals
from tfagents_lite.training.trainer import trainer_of

pytestmark = pytest.mark.portable


def test_keras():
    inner = keras.layers.Dense(2)
    model = keras.Sequential([keras.Input((1,)), keras.Sequential([inner])])
    assert inner in keras_internals.layers_of(model)
    assert inner not in keras_internals.layers_of(model, recursive=False)
    before, storage = inner.kernel.numpy(), inner.kernel.value
    keras_internals.reallocate(inner.kernel)
    assert inner.kernel.value is not storage and np.array_equal(inner.kernel.numpy(), before)

    schedule = keras.optimizers.schedules.CosineDecay(0.1, 10)
    optimizer = keras.optimizers.AdamW(schedule, beta_1=0.5)
    assert not keras_internals.spares_some_from_decay(optimizer)
    optimizer.exclude_from_weight_decay([inner.bias])
    optimizer.build(inner.weights)
    assert keras_internals.spares_some_from_decay(optimizer)
    assert keras_internals.slot_of(optimizer, inner.bias) == 1
    assert keras_internals.variables_of(optimizer)[1] is inner.bias
    assert keras_internals.learning_rate_of(optimizer) is schedule
    assert keras_internals.config_without_rate(optimizer)["beta_1"] == 0.5


def test_gymnasium_and_tensorflow():
    env = gym.wrappers.TimeLimit(Counting(), 7)
    assert gym_internals.limit_of(env) == 7 and not gym_internals.has_generator(env.env)
    env.reset(seed=0)
    assert gym_internals.has_generator(env.env)
    for xla in (False, True):
        assert bool(tf.function(tf_internals.is_tracing_for_xla, jit_compile=xla)()) is xla


def test_a_name_that_is_gone_gives_a_clear_error():
    with pytest.raises(tfl.InputError, match="private part of keras"):
        keras_internals.variables_of(object())


def test_without_the_executor_an_agent_still_trains_and_acts(monkeypatch):
    assert graphs.runs_in_place()
    monkeypatch.setattr(graphs, "_EXECUTOR", "GONE")
    monkeypatch.setattr(graphs, "runs_in_place", graphs.runs_in_place.__wrapped__)
    assert not graphs.runs_in_place()
    agent = small("DQN", Counting, eval_episodes=1)
    assert agent.fit(16, verbose=False).history["eval_return"] == [3]
    assert agent.act([0]) in (0, 1)


def test_the_callback_can_be_turned_off(monkeypatch):
    monkeypatch.setenv(ffi.SWITCH, "0")
    assert trainer_of(small("DQN", Counting)).prepare().name == "the updates"


def test_an_exception_on_xlas_thread_comes_out_of_fit(monkeypatch):
    agent = small("DQN", Counting)
    trainer_of(agent).prepare()
    monkeypatch.setattr(ffi.Callback, "receive", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        agent.fit(8, verbose=False)
    assert agent.steps == 0
