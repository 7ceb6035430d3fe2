import shutil

import keras
import numpy as np
import pytest

import tfagents_lite as tfl
from tests.support import Counting, assert_same_arrays, learned_state, small, uncompiled

EXTRAS = {
    "DQN": {"prioritized": True, "n_step": 3, "target_update_every": 30},
    "TD3": {
        "noise": "ou",
        "n_step": 2,
        "critic_network": lambda: keras.Sequential(
            [keras.layers.Dense(4), keras.layers.Dropout(0.3)]
        ),
    },
    "PPO": {"optimizer": keras.optimizers.AdamW(), "layer_norm": True},
}


@pytest.mark.portable
@pytest.mark.parametrize(
    ("name", "backend"),
    [
        ("DQN", "gymnasium"),
        ("SAC", "compiled"),
        ("PPO", "compiled"),
        pytest.param("TD3", "gymnasium", marks=pytest.mark.slow),
        pytest.param("Reinforce", "compiled", marks=pytest.mark.slow),
        pytest.param("ActorCritic", "gymnasium", marks=pytest.mark.slow),
    ],
)
def test_a_loaded_agent_goes_on_bit_for_bit(name, backend, tmp_path):
    env = "Pendulum-v1" if name in ("SAC", "TD3") else "CartPole-v1"
    settings = {"num_envs": 2, "normalize_rewards": True, "steps": 400}
    agent = small(name, env, env_backend=backend, **settings, **EXTRAS.get(name, {}))
    agent.fit(134, verbose=False)
    agent.save(tmp_path)
    agent.fit(266, verbose=False)

    loaded = tfl.load(tmp_path)
    for steps in (2, 100, 164):  # nor does it matter where chunks end, or what happens between
        loaded.fit(steps, verbose=False)
        loaded.act(loaded.spaces.observation.sample(), deterministic=False)
    assert_same_arrays(learned_state(agent), learned_state(loaded))


def test_the_seed_decides_the_run():
    def weights(seed):
        agent = uncompiled("DQN", Counting, seed=seed)
        agent.fit(20, verbose=False)
        return agent.network.get_weights()[0]

    first = weights(1)
    assert np.array_equal(first, weights(1)) and not np.array_equal(first, weights(2))


class Doubling(keras.layers.Layer):
    def call(self, x):
        return 2 * x


@pytest.mark.portable
def test_the_users_network_is_trained_saved_and_resumed(tmp_path):
    layers = keras.layers.Dense(8), keras.layers.BatchNormalization(), keras.layers.Dropout(0.5)
    network = keras.Sequential([keras.Input((1,)), *layers, Doubling()])
    agent = uncompiled("DQN", Counting, network=network)
    agent.fit(30, verbose=False)
    assert np.any(layers[1].moving_mean.numpy() != 0)
    agent.save(tmp_path)
    with pytest.raises(tfl.InputError, match="custom_objects"):
        tfl.load(tmp_path)
    loaded = tfl.load(tmp_path, custom_objects={"Doubling": Doubling})
    agent.fit(30, verbose=False), loaded.fit(30, verbose=False)
    assert_same_arrays(learned_state(agent), learned_state(loaded))


def test_a_stored_lambda_is_never_run(tmp_path):
    def make():
        return keras.Sequential([keras.layers.Lambda(lambda x: x + 1), keras.layers.Dense(2)])

    agent = small("DQN", Counting, network=make())
    agent.save(tmp_path)
    with pytest.raises(tfl.InputError, match="network="):
        tfl.load(tmp_path)
    assert_same_arrays(learned_state(agent), learned_state(tfl.load(tmp_path, network=make())))


def test_a_network_for_other_observations_is_refused():
    with pytest.raises(tfl.InputError, match=r"network must take.*\(None, 1\)"):
        small("DQN", Counting, network=keras.Sequential([keras.Input((5,)), keras.layers.Dense(2)]))


def test_an_agent_without_its_env_acts_and_says_what_it_lacks(tmp_path):
    agent = small("DQN", Counting())
    agent.save(tmp_path / "saved")
    shutil.move(tmp_path / "saved", tmp_path / "moved")
    loaded = tfl.DQN.load(tmp_path / "moved")
    assert loaded.act([1.0]) == agent.act([1.0])
    with pytest.raises(tfl.InputError, match="env="):
        loaded.fit(10)
    with pytest.raises(tfl.InputError, match="trained for observations"):
        tfl.load(tmp_path / "moved", env="CartPole-v1")
    with pytest.raises(tfl.InputError, match="holds a DQN, not a PPO"):
        tfl.PPO.load(tmp_path / "moved")


def test_an_env_that_cannot_be_replayed_starts_anew_and_says_so_once(tmp_path, caplog):
    class Unseeded(Counting):
        def reset(self, **arguments):
            self.offset, self.connection = np.random.default_rng().random(), object()
            return super().reset(**arguments)

    agent = uncompiled("DQN", lambda: Unseeded(10), n_step=3, discount=1)
    agent.fit(4, verbose=False)
    agent.save(tmp_path)
    loaded = tfl.load(tmp_path, env=lambda: Unseeded(10))
    loaded.fit(4, verbose=False), loaded.fit(4, verbose=False)
    assert caplog.text.count("not exact") == 1
    assert loaded.feed.buffer.gather([1, 2, 3, 4]).reward.numpy().tolist() == [3, 2, 1, 3]


def test_export_does_not_replace_other_files(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(tfl.InputError, match="other than a policy"):
        small("DQN", Counting).export(tmp_path)


def test_env_args_keep_their_types_and_follow_the_same_factory(tmp_path):
    received = []

    def make(**arguments):
        received.append(arguments)
        return Counting()

    arguments = {"goal": (3, [4]), "pay": {1: float("inf")}, "map": np.int8([[1, 2]])}
    small("DQN", make, env_args=arguments).save(tmp_path)
    tfl.load(tmp_path, env=make)
    assert repr(received) == repr([arguments] * 2)


def test_an_adapted_normalization_layer_is_restored(tmp_path):
    layer = keras.layers.Normalization()
    layer.adapt(np.float32([[10], [30]]))
    agent = small("DQN", Counting, network=keras.Sequential([layer, keras.layers.Dense(2)]))
    agent.save(tmp_path)
    observation = {"observation": np.float32([[1]])}
    scores = [a.policy.scores(observation) for a in (agent, tfl.load(tmp_path))]
    np.testing.assert_array_equal(*scores)


def test_the_users_model_is_seeded_and_gets_a_head_unless_it_ends_in_one():
    def weights(activation):
        network = keras.Sequential([keras.layers.Dense(2, activation)])
        return small("DQN", Counting, network=network).network.get_weights()

    linear, relu = weights(None), weights("relu")
    assert (len(linear), len(relu)) == (2, 4)
    np.testing.assert_array_equal(linear[0], relu[0])
    with pytest.raises(tfl.InputError, match="softmax"):
        weights("softmax")


def test_a_run_killed_before_its_first_checkpoint_starts_from_its_seed(tmp_path):
    agent = uncompiled("DQN", Counting)
    agent.save(tmp_path / "new")
    shutil.rmtree(tmp_path / "new" / "checkpoints")
    assert_same_arrays(learned_state(agent), learned_state(tfl.load(tmp_path / "new")))
    agent.fit(3, verbose=False)
    agent.save(tmp_path / "trained")
    shutil.rmtree(tmp_path / "trained" / "checkpoints")
    with pytest.raises(tfl.InputError, match="no checkpoint"):
        tfl.load(tmp_path / "trained")
