"""Environments whose values are known."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfagents_lite as tfl
from tests.support import AGENTS, Endless, Masked, Signal, action_space_for, small

STEPS = 3000
REPLAY = {"batch_size": 64, "learning_starts": 200, "train_every": 1, "buffer_size": STEPS}
SETTINGS = {
    "DQN": REPLAY | {"target_update_every": 20},
    "SAC": REPLAY | {"target_update_rate": 0.05, "temperature": 0.002, "learn_temperature": False},
    "TD3": REPLAY | {"target_update_rate": 0.1, "target_noise_std": 0.02, "noise_std": 0.2},
    "PPO": {"rollout_steps": 16, "batch_size": 32, "epochs": 10, "max_grad_norm": None},
    "PQN": {"rollout_steps": 8, "batch_size": 16, "epochs": 4, "epsilon_decay_steps": 1000},
    "Reinforce": {"batch_size": 8, "learning_rate": 0.02, "trajectory_steps": 5},
    "ActorCritic": {"batch_size": 4, "learning_rate": 0.02, "trajectory_steps": 5},
}
QUICK_CRITICS = {
    "learning_starts": 20,
    "target_update_rate": 1,
    "critic_learning_rate": 0.02,
    "learning_rate": 1e-4,  # an actor that ran to a bound would pay for its lost entropy
}


def trained(name, make, seed, steps=STEPS, **settings):
    shared = {
        "seed": seed,
        "hidden_units": (32, 32),
        "discount": 0.9,
        "learning_rate": 3e-3,
        "learning_rate_decay_steps": steps,
        "normalize_rewards": False,
    }
    agent = small(name, make, **shared | SETTINGS[name] | settings)
    agent.fit(steps, verbose=False)
    return agent


def value(agent, observation):
    """The agent's estimate for following its own policy."""
    observation = {"observation": tf.constant(observation)[None]}
    if isinstance(agent, tfl.DQN | tfl.PQN):
        return float(np.max(agent.policy.scores(observation)))
    if hasattr(agent, "critics"):
        action = agent.policy.head(agent.policy.scores(observation))
        return float(np.mean(agent.critics.values(agent.encoder(observation), action)))
    return float(agent.value(observation)[0])


@pytest.mark.parametrize(
    ("name", "steps", "settings"),
    [
        ("DQN", STEPS, {"jit_compile": True}),
        ("SAC", 500, QUICK_CRITICS),
        ("TD3", 500, QUICK_CRITICS),
        ("PPO", 1500, {"epochs": 4}),
        ("PQN", 1500, {}),
        ("ActorCritic", 1000, {"batch_size": 1}),
    ],
)
def test_a_time_limit_is_not_an_end(name, steps, settings, seed):
    settings = {"learning_rate": 0.02, "jit_compile": False} | settings
    agent = trained(name, lambda: Endless(action_space_for(name)), seed, steps, **settings)
    # 1 / (1 - 0.9). If the limit were an end, it would be under 4.
    assert value(agent, np.float32([1])) == pytest.approx(10, abs=0.3)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *((name, {}) for name in AGENTS),
        ("DQN", {"double": False, "dueling": True, "loss": "huber", "prioritized": True}),
        ("DQN", {"target_update_every": None, "target_update_rate": 0.05, "num_envs": 3}),
        ("SAC", {"prioritized": True, "n_step": 2}),
    ],
)
def test_the_best_actions_and_their_values_are_learned(name, settings, seed):
    env = Signal(action_space_for(name), scale=1e-3, offset=1e6)
    agent = trained(name, lambda: Signal(env.action_space, 1e-3, 1e6), seed, **settings)
    for sign in (-1, 1):
        np.testing.assert_allclose(agent.act(env.shown(1, sign)), env.best(sign), atol=0.3)
        if name != "Reinforce":
            assert value(agent, env.shown(1, sign)) == pytest.approx(1, abs=0.05)
        if name != "Reinforce" and "n_step" not in settings:  # whose returns hold exploration
            assert value(agent, env.shown(0, sign)) == pytest.approx(0.9, abs=0.05)


@pytest.mark.parametrize("name", ["PPO", "Reinforce", "ActorCritic"])
def test_policy_gradients_find_the_best_continuous_action(name, seed):
    env = Signal(action_space_for("SAC"))
    settings = {"batch_size": 16, "learning_rate": 0.01}
    agent = trained(name, lambda: Signal(env.action_space), seed, 8000, **settings)
    for sign in (-1, 1):
        np.testing.assert_allclose(agent.act(env.shown(1, sign)), env.best(sign), atol=0.3)


@pytest.mark.parametrize(
    "target", [{"target_entropy": -1.0, "entropy_per_action": -3.0}, {"entropy_per_action": -0.5}]
)
def test_sac_reaches_its_target_entropy(target, seed):
    assert action_space_for("SAC").shape == (2,)
    settings = {"learn_temperature": True, "temperature": 0.1, **target}
    settings |= {"learning_rate": 0.01, "learning_rate_decay_steps": None}
    agent = trained("SAC", lambda: Signal(action_space_for("SAC")), seed, 2000, **settings)
    # It wavers about the target, so take the mean of many updates.
    assert agent.fit(1000, verbose=False).history["entropy"][0] == pytest.approx(-1, abs=0.15)


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e7, -1e9)])
def test_dqn_defaults_learn_at_any_scale_and_offset(scale, offset, seed):
    agent = tfl.DQN(lambda: Signal(scale=scale, offset=offset), seed=seed, jit_compile=False)
    agent.fit(2500, verbose=False)
    assert agent.evaluate(20).mean_return == 1


@pytest.mark.parametrize("name", ["DQN", "PQN", "PPO", "Reinforce", "ActorCritic"])
def test_masks_hold_when_illegal_actions_score_highest(name, tmp_path, seed):
    bias = keras.initializers.Constant(np.where(np.arange(210) < 10, 0.0, 1000.0).tolist())
    network = keras.Sequential([keras.layers.Dense(210, bias_initializer=bias)])
    settings = {"eval_episodes": 2, "seed": seed, "jit_compile": name in ("DQN", "PPO")}
    agent = small(name, Masked, network=network, **settings)  # it checks every action
    history = agent.fit(200, verbose=False).history
    if name in ("DQN", "PQN"):
        assert history["loss"][0] < 10  # a target of 1000 would give 500,000
    else:
        assert history["entropy"][0] == pytest.approx(np.log(3), abs=0.05)

    agent.export(tmp_path)
    mask = np.int8(np.arange(210) == 7)
    assert tfl.load_policy(tmp_path).act([0.5], action_mask=mask) == 7
    with pytest.raises(tfl.InputError, match="no legal action"):
        agent.act([0.5], action_mask=0 * mask)
    with pytest.raises(tfl.InputError, match="Pass action_mask"):
        agent.act([0.5])
