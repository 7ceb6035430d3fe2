"""Print each operation on a variable, outside XLA, for which TensorFlow has no GPU kernel.

A second logical CPU takes the same path as a GPU, and the Linux wheel registers GPU kernels anyway.
"""

import numpy as np
import tensorflow as tf
from gymnasium.spaces import Box, Discrete
from tensorflow.python.framework import kernels

import tfagents_lite as tfl
from tests.support import AGENTS, Anything, action_space_for, small
from tfagents_lite.backend.tf_internals import is_tracing_for_xla

(cpu,) = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
Graph = tf.__internal__.FuncGraph
create, lacking, seen = Graph._create_op_internal, set(), set()


def has_gpu_kernel(op):
    def fits(rule):
        return op.get_attr(rule.name).as_datatype_enum in rule.allowed_values.list.type

    known = kernels.get_registered_kernels_for_op(op.type).kernel
    return any(x.device_type in ("GPU", "DEFAULT") and all(map(fits, x.constraint)) for x in known)


def watching(graph, *arguments, **named):
    op = create(graph, *arguments, **named)
    if op.type.startswith(("Resource", "Assign", "ReadVariable")) and not is_tracing_for_xla():
        form = (op.type, *(x.dtype.name for x in op.inputs), *(x.dtype.name for x in op.outputs))
        if form not in seen and not has_gpu_kernel(op):
            lacking.add(form)
        seen.add(form)
    return op


Graph._create_op_internal = watching
integers, placed = Box(0, 5, (2,), np.int32), {"device": "cpu:1", "jit_compile": False}
for name, more in [*((x, {}) for x in AGENTS), ("DQN", {"prioritized": True, "n_step": 2})]:
    env = Anything(integers, action_space_for(name))
    small(name, env, **placed, **more).fit(2, verbose=False)
small("PPO", "CartPole-v1", **placed).fit(2, verbose=False)
tfl.Bandit(Anything(integers, Discrete(2)), **placed, eval_episodes=0).fit(2, verbose=False)
log = {"observation": np.int32([[0, 1]] * 8), "action": [0, 1] * 4, "reward": [0.0, 1] * 4}
data = tfl.Dataset.load(log | {"terminated": [False, True] * 4})
tfl.IQL(data=data, hidden_units=4, batch_size=4, **placed).fit(1, verbose=False)
tfl.Clone(data=data, hidden_units=4, epochs=1, **placed).fit(verbose=False)
assert len(seen) > 10
print(sorted(lacking))
