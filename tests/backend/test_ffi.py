import os
import time
from functools import partial

import numpy as np
import pytest
import tensorflow as tf

import tfagents_lite as tfl
from tests.support import Counting, Signal, small
from tfagents_lite.backend import affinity, ffi
from tfagents_lite.backend.graphs import Program


def summing_program(callback, total):
    def add_up(count):
        def step(number):
            answer = callback(tf.stack([tf.cast(number, tf.float32), 0.5]), number)
            total.assign_add(tf.bitcast(answer, tf.float32))
            return [number + 1]

        return tf.while_loop(lambda n: (n < count) & (total >= 0), step, [tf.constant(0, tf.int64)])

    return Program(add_up, 1, xla=True)


@pytest.mark.portable
def test_xla_calls_python_in_order_and_ends_on_an_interrupt():
    assert ffi.available(), "this TensorFlow has another version of XLA's interface"
    seen = []

    def answer(given, counter):
        if counter == 7:
            raise KeyboardInterrupt
        seen.append((counter, np.frombuffer(given, np.float32).tolist()))
        return np.float32(10 * counter).tobytes()

    callback, total = ffi.Callback(answer, np.float32(-1000).tobytes()), tf.Variable(0.0)
    program = summing_program(callback, total)
    callback.serve(lambda: program(3))
    assert seen == [(0, [0, 0.5]), (1, [1, 0.5]), (2, [2, 0.5])] and total == 30
    with pytest.raises(KeyboardInterrupt):
        callback.serve(lambda: program(10**9))
    assert total == 30 + 210 - 1000


@pytest.mark.parametrize("lacking", ["interface", "xla"])
def test_the_loop_learns_without(lacking, monkeypatch):
    monkeypatch.setattr(ffi, "available", lambda: lacking != "interface")
    monkeypatch.setattr(ffi.Callback, "serve", None)
    settings = {"train_every": 1, "learning_rate": 0.02, "batch_size": 32}
    agent = small("DQN", Signal, jit_compile=lacking != "xla", **settings)
    agent.fit(400, verbose=False)
    assert agent.act([[1, -1], [1, 1]]).tolist() == [-1, 1]


@pytest.mark.portable
def test_an_environment_may_use_tensorflow_and_is_told_how_to_call_its_agent():
    multiply = tf.function(lambda x: tf.tanh(x @ x) @ x + x @ tf.sin(x), jit_compile=True)

    class SelfPlay(Counting):
        def step(self, action):
            multiply(tf.ones((200, 200)))
            seen.append(agent.steps)
            if self.count == 2:
                agent.act([1.0])
            return super().step(action)

    agent, seen = small("DQN", SelfPlay), []
    with pytest.raises(tfl.InputError, match="jit_compile=False"):
        agent.fit(20, verbose=False)
    assert seen == [1, 2, 3]
    agent = small("DQN", SelfPlay, jit_compile=False)
    assert agent.fit(20, verbose=False).history["episodes"] == [6]


@pytest.mark.portable
def test_subnormals_are_zero_for_the_program_on_any_thread_and_not_for_the_environment():
    assert ffi.available()
    tiny, squares = np.float32(1e-20), []

    def answer(given, counter):
        time.sleep(0.01)  # so the program leaves a future, and goes on where that is completed
        squares.append(tiny * tiny)
        return tiny.tobytes()

    callback, bits = ffi.Callback(answer, bytes(4)), tf.Variable(-1)

    def square(counter):
        given = tf.bitcast(callback(counter, counter), tf.float32)
        bits.assign(tf.bitcast(given * given, tf.int32))

    program = Program(square, 1, xla=True)
    for counter in range(2):
        callback.serve(partial(program, counter))
    assert bits == 0 and min(*squares, tiny * tiny) > 0


@pytest.mark.skipif(not affinity.SUPPORTED, reason="only Linux can place threads")
def test_a_shared_core_is_given_back():
    before = os.sched_getaffinity(0), os.sched_getscheduler(0)
    core = affinity.SharedCore()
    assert len(os.sched_getaffinity(0)) == 1
    core.release()
    assert (os.sched_getaffinity(0), os.sched_getscheduler(0)) == before
