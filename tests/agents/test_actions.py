"""Actions of several parts."""

import itertools

import gymnasium as gym
import numpy as np
import pytest
import tensorflow as tf
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, Tuple

import tfagents_lite as tfl
from tests.support import assert_close, assert_same_arrays, learned_state, small, uncompiled
from tfagents_lite.core.actions import flat_mask
from tfagents_lite.networks.heads import BranchingGreedy


class Ordering(gym.Env):
    """Pays for the supplier and the amount that a sign asks for. Supplier 3 would pay most."""

    observation_space = Box(-1, 1, (1,))
    action_space = Dict(supplier=Discrete(3, start=1), order=Tuple([Box(0, 10, (1,))]))
    MASK = {"supplier": np.int8([1, 1, 0]), "order": (None,)}  # noqa: RUF012

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count = 0
        return self._observe()

    def step(self, action):
        assert self.action_space.contains(action) and action["supplier"] != 3
        best = self.expert_action()
        miss = float(action["order"][0][0] - best["order"][0][0]) / 5
        reward = (action["supplier"] == best["supplier"]) - miss**2
        self.count += 1
        observation, info = self._observe()
        return observation, reward, self.count == 3, False, info

    def expert_action(self):
        return {"supplier": 1 + self.side, "order": (np.float32([3 + 4 * self.side]),)}

    def _observe(self):
        self.side = int(self.np_random.integers(2))
        return np.float32([2 * self.side - 1]), {"action_mask": self.MASK}


def assert_orders_well(policy):
    action = policy.act([[-1], [1]], action_mask=np.int8([[1, 1, 0]] * 2))
    assert action["supplier"].tolist() == [1, 2]
    np.testing.assert_allclose(action["order"][0], [[3], [7]], atol=1)
    assert policy.act([1], action_mask={"supplier": [0, 0, 1]})["supplier"] == 3


def test_ppo_learns_a_choice_and_an_amount_and_ships_them(tmp_path, seed):
    settings = {"rollout_steps": 64, "batch_size": 64, "epochs": 4, "discount": 0}
    agent = small("PPO", Ordering, seed=seed, learning_rate=0.01, **settings)
    agent.fit(6_000, verbose=False)
    assert_orders_well(agent)
    assert_orders_well(tfl.load_policy(agent.export(tmp_path / "policy")))
    shipped = tf.saved_model.load(tmp_path / "policy")
    inputs = {"observation": np.float32([[1]]), "action_mask": np.int8([[1, 1, 0]])}
    outputs = shipped.signatures["serving_default"](**inputs)
    assert set(outputs) == {"action_supplier", "action_order_0"}

    interpreter = pytest.importorskip("ai_edge_litert.interpreter").Interpreter
    file = agent.export(tmp_path / "policy.tflite", format="litert")
    assert_close(interpreter(str(file)).get_signature_runner()(**inputs), outputs, 1e-3)


def test_they_are_recorded_cloned_and_distilled(tmp_path, seed):
    demos = tfl.record(Ordering, episodes=30)
    assert {"action_supplier", "action_order_0"} < demos.columns.keys()
    settings = {"seed": seed, "hidden_units": [8], "jit_compile": False, "eval_episodes": 0}
    clone = tfl.Clone(Ordering, demos=demos, learning_rate=0.03, epochs=80, **settings)
    clone.fit(verbose=False, out=tmp_path)
    assert_orders_well(clone)
    tuned = uncompiled("Reinforce", Ordering, init=tmp_path, distill=True, teacher_return=99)
    assert 0 < tuned.fit(60, verbose=False).history["distill_penalty"][0] < 1


def test_a_resumed_run_plays_its_open_episodes_again(tmp_path):
    whole, broken = (uncompiled("PPO", Ordering) for _ in range(2))
    whole.fit(40, verbose=False)
    broken.fit(10, verbose=False, out=tmp_path)
    resumed = tfl.load(tmp_path)
    resumed.fit(30, verbose=False)
    assert_same_arrays(learned_state(resumed), learned_state(whole))


def test_a_mask_may_be_flat_or_nested_as_gymnasium_has_it():
    space = Tuple([Box(0, 1), Dict(a=Discrete(2), b=MultiDiscrete([2, 3])), Discrete(2)])
    nested = (None, {"b": ([0, 1], [1, 0, 1])}, [0, 1])
    assert flat_mask(nested, space).tolist() == [1, 1, 0, 1, 1, 0, 1, 0, 1]
    assert flat_mask([1] * 9, space) == [1] * 9
    with pytest.raises(tfl.InputError, match="has an entry c"):
        flat_mask((None, {"c": [1]}, None), space)
    with pytest.raises(tfl.InputError, match=r"Discrete\(2\) needs 2 entries"):
        flat_mask((None, None, [1, 1, 1]), space)


class Matching(gym.Env):
    """Pays only for two choices that differ, of which the first is not 0: no sum of parts."""

    observation_space, action_space = Discrete(1), MultiDiscrete([2, 2])

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, [[0.5, 0.9], [1.0, -3.0]][action[0]][action[1]], True, False, {}


def test_dqn_values_each_combination_of_choices(seed):
    agent = small("DQN", Matching, seed=seed, train_every=1, learning_rate=0.01)
    agent.fit(1_000, verbose=False)
    details = agent.details(0)
    np.testing.assert_allclose(details["q_values"], [0.5, 0.9, 1, -3], atol=0.04)
    assert details["action"].tolist() == [1, 0]


def test_many_choices_split_into_branches_that_obey_the_mask():
    counts = [3, 50, 7, 2]
    head = BranchingGreedy(tfl.Spaces(Discrete(1), MultiDiscrete(counts), "bool"))
    assert (head.branches, head.size) == (2, 150 + 14)
    random = np.random.default_rng(0)
    outputs = random.normal(size=(1, head.size)).astype(np.float32)
    parts = [random.permutation(count) < (count + 1) // 2 for count in counts]
    legal = np.concatenate(parts)[None]
    actions = np.int64(list(itertools.product(*map(np.flatnonzero, parts))))
    chosen = head.in_branches(actions).numpy()
    values = (outputs[0, chosen[:, 0]] + outputs[0, 150 + chosen[:, 1]]) / 2
    assert head(outputs, legal).numpy().tolist() == [actions[values.argmax()].tolist()]
    assert float(head.details(outputs, legal)["value"][0]) == pytest.approx(values.max())
    assert float(tf.reduce_sum(head.probability_of(actions, outputs, legal, 0.3))) == pytest.approx(
        1
    )
