"""What an earlier release stored still opens, whole."""

import json

import numpy as np
import pytest

import tfagents_lite as tfl
from tests.support import AGENTS, ROOT, assert_same_arrays
from tfagents_lite import state
from tfagents_lite.training import checkpoints

FORMAT_1 = ROOT / "tests" / "fixtures" / "format-1"
EXPECTED = json.loads((FORMAT_1 / "expected.json").read_text())


@pytest.mark.parametrize("name", AGENTS)
def test_a_stored_run_loads_and_goes_on(name):
    agent, expected = tfl.load(FORMAT_1 / name), EXPECTED[name]
    scores = agent.policy.scores({"observation": np.float32(expected["observations"])})
    np.testing.assert_allclose(scores, expected["scores"], atol=1e-5)

    def without_envs(arrays):  # their replay may differ in its last bits on another machine
        return {key: array for key, array in arrays.items() if not key.startswith("envs")}

    stored = checkpoints.read_newest(FORMAT_1 / name / "checkpoints")
    assert_same_arrays(without_envs(stored), without_envs(state.snapshot(agent)))
    assert agent.fit(10, verbose=False).history["step"] == [50]


def test_a_stored_policy_acts():
    actions = tfl.load_policy(FORMAT_1 / "policy").act(EXPECTED["SAC"]["observations"])
    np.testing.assert_allclose(actions, EXPECTED["SAC"]["actions"], atol=1e-5)
