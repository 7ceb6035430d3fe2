"""The user's Keras models are taken as they are: as actor, critic or torso, and at each fit."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from gymnasium.spaces import Box, Dict, Discrete
from keras import layers

import tfagents_lite as tfl
from tests.support import (
    UNEVEN_BOX,
    Anything,
    Counting,
    Spot,
    assert_same_arrays,
    learned_state,
    python,
    small,
    uncompiled,
)


def steered():
    return Anything(Box(-1, 1, (3,)), UNEVEN_BOX)


def same(first, second):
    return all(np.array_equal(a, b) for a, b in zip(first, second, strict=True))


def assert_resumes_exactly(agent, env, folder, **loading):
    agent.save(folder)
    loaded = tfl.load(folder, env, **loading)
    for each in (agent, loaded):
        each.fit(16, verbose=False)
    assert_same_arrays(learned_state(agent), learned_state(loaded))


def pair():
    observation, action = keras.Input((3,)), keras.Input((2,))
    features = layers.Concatenate()([layers.Dense(5, "relu")(observation), action])
    return keras.Model([observation, action], layers.Dense(1)(features), name="q")


def by_name():
    given = {n: keras.Input((size,), name=n) for n, size in [("observation", 3), ("action", 2)]}
    return keras.Model(given, layers.Dense(7)(layers.Concatenate()(list(given.values()))))


class Joined(keras.Model):
    def __init__(self, **arguments):
        super().__init__(**arguments)
        self.value = layers.Dense(1)

    def call(self, inputs):
        return self.value(inputs)


class Unpacking(Joined):
    def call(self, inputs):
        observation, action = inputs
        return self.value(keras.ops.concatenate([observation, action], 1))


class TwoArguments(Joined):
    def call(self, observation, action):
        return self.value(keras.ops.concatenate([observation, action], 1))[:, 0]


@pytest.mark.parametrize(
    ("critic", "weights"),
    [
        (pair, 20 + 8),
        (pair(), 20 + 8),
        (by_name, 42 + 8),  # it gets a linear layer
        (keras.Sequential([layers.Dense(1, kernel_initializer=keras.initializers.HeNormal(1))]), 6),
        (Joined, 6),
        (Unpacking(), 6),
        (TwoArguments, 6),
    ],
)
def test_a_critic_is_made_twice_from_the_seed_in_whatever_form_it_takes(critic, weights):
    agent, again = (small("SAC", steered, critic_network=critic) for _ in range(2))
    assert agent.critics.network.count_params() == 2 * weights
    assert same(agent.critics.network.get_weights(), again.critics.network.get_weights())
    features = agent.encoder(np.ones((1, 3), np.float32))
    values, moved = (agent.critics.values(features, tf.fill((1, 2), x))[0] for x in (0.0, 1.0))
    assert values[0] != values[1] and np.all(values != moved)


def test_a_cloned_critic_keeps_what_is_frozen():
    model = keras.Sequential([keras.Input((5,)), layers.Dense(4, trainable=False), layers.Dense(1)])
    critics = small("TD3", steered, critic_network=model).critics.network
    assert same(critics.non_trainable_weights, 2 * model.layers[0].get_weights())
    assert not np.array_equal(critics.trainable_weights[0], model.layers[1].kernel)


@pytest.mark.slow
def test_all_own_parts_together_resume_exactly(tmp_path):
    agent = uncompiled(
        "SAC",
        steered,
        torso=keras.Sequential([layers.Dense(3), layers.BatchNormalization()]),
        critic_network=lambda: keras.Sequential([layers.Dense(4), layers.Dropout(0.3)]),
        optimizer=keras.optimizers.AdamW(keras.optimizers.schedules.CosineDecay(0.01, 30)),
        layer_norm=True,
        prioritized=True,
    )
    agent.fit(16, verbose=False)
    assert_resumes_exactly(agent, steered, tmp_path)


@pytest.mark.parametrize(
    ("name", "frozen"), [("PPO", True), ("ActorCritic", False), ("TD3", False)]
)
def test_actor_and_critic_share_a_torso(name, frozen):
    torso = keras.Sequential([keras.Input((3,)), layers.Dense(6, "tanh")], trainable=not frozen)
    before = torso.get_weights()
    agent = uncompiled(name, steered, torso=torso)
    critic = agent.critics.network if name == "TD3" else agent.critic
    assert torso in agent.policy.network.layers and torso in critic.layers
    own = critic.get_weights()[-1]
    agent.fit(16, verbose=False)
    assert same(torso.get_weights(), before) is frozen
    assert not np.array_equal(critic.get_weights()[-1], own)


def test_a_warm_up_leaves_a_convolutional_torso_alone_and_init_brings_it(tmp_path):
    torso = keras.Sequential([layers.Conv2D(2, 8, 8, activation="relu")])
    agent = uncompiled("PPO", Spot, torso=torso, critic_warmup=100)
    before, value = torso.get_weights(), agent.critic.get_weights()[-1]
    agent.fit(16, out=tmp_path, verbose=False)
    assert same(torso.get_weights(), before) and agent.critic.get_weights()[-1] != value
    assert same(small("Reinforce", Spot, init=tmp_path).config.torso.get_weights(), before)


def test_layer_norm_is_in_every_dense_hidden_layer():
    agent = small("SAC", steered, layer_norm=True, hidden_units=(4, 4))
    counts = [
        sum(isinstance(layer, layers.LayerNormalization) for layer in model.layers)
        for model in (
            agent.actor,
            agent.critics.network,
            small("DQN", Spot, layer_norm=True).network,
        )
    ]
    assert counts == [2, 4, 1]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"critic_network": pair}, "no use for critic_network"),
        ({"torso": [layers.Dense(2)]}, "torso must be a Keras 3 model.* got list"),
        ({"network": lambda: None}, "network must be a Keras 3 model"),
        ({"torso": pair()}, r"torso must take encoded inputs of shape \(None, 1\)"),
        ({"hidden_units": (65_536, 65_536)}, "Lower hidden_units"),
    ],
)
def test_a_model_that_cannot_serve_is_refused_by_name(settings, message):
    with pytest.raises(tfl.InputError, match=message):
        small("DQN", Counting, **settings)


def test_a_batch_that_cannot_fit_is_refused_by_name():
    with pytest.raises(tfl.InputError, match="Lower batch_size"):
        small("DQN", Anything(Box(0, 1, (100_000,)), Discrete(2)), batch_size=1_000_000)


def test_freezing_and_thawing_hold_at_each_fit_and_after_a_load(tmp_path):
    first, second = layers.Dense(4, trainable=False), layers.Dense(2)
    agent = uncompiled("DQN", Counting, network=keras.Sequential([first, second]))

    def moving():
        before = [layer.get_weights() for layer in (first, second)]
        agent.fit(16, verbose=False)
        return [not same(x.get_weights(), b) for x, b in zip((first, second), before, strict=True)]

    assert moving() == [False, True]
    first.trainable, second.trainable = True, False
    assert moving() == [True, False]
    assert_resumes_exactly(agent, Counting, tmp_path)
    first.trainable = False
    with pytest.raises(tfl.InputError, match="no trainable weights"):
        agent.fit(1)


def test_weights_and_rates_that_are_set_later_count_and_a_new_layer_is_refused():
    dropout, dense = layers.Dropout(0.1), layers.Dense(2)
    network = keras.Sequential([keras.Input((1,)), dropout, dense])
    agent = uncompiled("DQN", Counting, network=network, learning_rate=0.0, discount=0)
    agent.fit(16, verbose=False)
    dense.set_weights([np.full((1, 2), 50.0), np.full(2, 7.0)])
    dropout.rate = 0.999999
    assert agent.fit(16, verbose=False).history["q_value"] == [7]
    assert same(agent.target.variables[:2], dense.get_weights())
    network.add(layers.Dense(2))
    with pytest.raises(tfl.InputError, match="gained or lost layers"):
        agent.fit(1)


def embedded(dtype):
    ids = keras.Input((1,), dtype=dtype)
    return keras.Model(ids, layers.Flatten()(layers.Embedding(50, 2)(ids)))


class Embedded(keras.Model):
    def __init__(self):
        super().__init__()
        self.table = layers.Embedding(50, 2)

    def call(self, inputs):
        return self.table(inputs["id"]) + 0 * inputs["size"]


@pytest.mark.parametrize(
    ("space", "make", "observation"),
    [
        (Box(0, 49, (1,), np.int32), lambda: embedded("int32"), [[37]]),
        (Box(0, 49, (1,)), lambda: embedded("float32"), [[37.0]]),
        (Discrete(50), lambda: embedded("int64"), [37]),
        (Discrete(50), lambda: keras.Sequential([layers.Embedding(50, 2)]), [37]),
        (Dict(id=Discrete(50), size=Box(0, 1, (1,))), Embedded, {"id": [37], "size": [[0.5]]}),
    ],
)
def test_an_embedding_gets_the_ids_themselves(space, make, observation):
    network = make()
    agent = small("DQN", Anything(space, Discrete(2)), network=network)
    given = keras.tree.map_structure_up_to(agent.spaces.unflatten([0] * 2), np.array, observation)
    agent.encoder.update(given, [True])  # so that standardising would give 0
    np.testing.assert_array_equal(agent.policy.scores(given)[0], network.get_weights()[0][37])


def test_a_model_that_declares_uint8_gets_the_pixels_and_exports(tmp_path):
    brightest = [keras.Input((24, 32, 1), dtype="uint8"), layers.Rescaling(1.0)]
    network = keras.Sequential([*brightest, layers.GlobalMaxPooling2D(), layers.Dense(2)])
    network.set_weights([np.float32([[1, 0]]), np.float32([0, 100])])
    agent, pictures = small("DQN", Spot, network=network), np.full((2, 24, 32), 99, np.uint8)
    pictures[1] = 101
    assert tfl.load_policy(agent.export(tmp_path / "p")).act(pictures).tolist() == [1, 0]


class Ending(keras.Model):
    def __init__(self, function):
        super().__init__()
        self.dense, self.function, self.unused = layers.Dense(2), function, layers.ReLU()

    def call(self, inputs):
        return self.function(self.dense(inputs))


@pytest.mark.parametrize(
    ("function", "weights"),
    [
        (lambda x: x, 2),
        (lambda x: 3 * x - keras.ops.mean(x, 1, keepdims=True), 2),
        (lambda x: 2 * keras.ops.tanh(x) + 1, 4),
        (keras.ops.gelu, 4),
        (keras.ops.silu, 4),
        (keras.ops.softmax, None),
        (lambda x: keras.ops.exp(x) / keras.ops.sum(keras.ops.exp(x), 1, keepdims=True), None),
    ],
)
def test_the_last_activation_is_found_however_it_is_applied(function, weights):
    given = keras.Input((1,))
    for network in (Ending(function), keras.Model(given, function(layers.Dense(2)(given)))):
        if weights is None:
            with pytest.raises(tfl.InputError, match="not probabilities"):
                small("DQN", Counting, network=network)
        else:
            assert len(small("DQN", Counting, network=network).network.weights) == weights


@pytest.mark.parametrize(
    ("name", "value", "usual"),
    [
        ("dtype_policy", "float64", "float32"),
        ("floatx", "float64", "float32"),
        ("image_data_format", "channels_first", "channels_last"),
    ],
)
def test_keras_settings_hold_for_the_users_layers_and_stay_set(name, value, usual):
    getattr(keras.config, f"set_{name}")(value)
    try:
        torso = keras.Sequential(
            [layers.Conv2D(2, 8, 8, kernel_regularizer="l2"), layers.Flatten()]
        )
        agent = uncompiled("PPO", Spot, torso=torso, eval_episodes=1)
        before = torso.get_weights()
        agent.fit(16, verbose=False)
        assert value in str(getattr(keras.config, name)())
    finally:
        getattr(keras.config, f"set_{name}")(usual)
    assert before[0].shape == (8, 8, 1, 2) and not same(torso.get_weights(), before)
    assert torso.dtype_policy.name == (value if name == "dtype_policy" else "float32")


def test_mixed_precision_holds_for_the_users_layers():
    """Under XLA, since oneDNN has half precision on some processors only."""
    keras.config.set_dtype_policy("mixed_bfloat16")
    try:
        torso = keras.Sequential([layers.Dense(3, activity_regularizer="l2")])
        agent = small("DQN", Counting, torso=torso)
        before = torso.get_weights()
        agent.fit(16, verbose=False)
    finally:
        keras.config.set_dtype_policy("float32")
    assert (torso.compute_dtype, agent.network.output.dtype) == ("bfloat16", "float32")
    assert not same(torso.get_weights(), before)


def test_another_backend_is_refused_by_name(monkeypatch):
    monkeypatch.setattr(keras.config, "backend", lambda: "jax")
    with pytest.raises(tfl.InputError, match="KERAS_BACKEND=tensorflow"):
        tfl.DQN("CartPole-v1")


def test_a_recurrent_actor_pays_its_activity_regulariser():
    def loss(weight):
        dense = layers.Dense(1, use_bias=False, activity_regularizer=lambda x: weight + 0 * x[0, 0])
        agent = uncompiled("Reinforce", Counting, network=keras.Sequential([dense]), recurrent=True)
        return agent.fit(6, verbose=False).history["actor_loss"][0]

    # Keras divides it by the rows that it saw, which are two episodes at a time.
    assert loss(6.0) - loss(0.0) == pytest.approx(3, abs=1e-4)


def test_raw_observations_serve_wherever_named_ones_do():
    agent, raw = small("DQN", Counting), np.float32([[2]])
    np.testing.assert_array_equal(
        agent.policy.scores(raw), agent.policy.scores({"observation": raw})
    )
    agent.feed.buffer.add(tfl.Transition(raw, [1], [1.0], raw + 1, [False], [False]))
    assert agent.feed.buffer.gather([0]).next_observation["observation"] == 3
    assert small("PPO", Counting).policy.distribution(raw).entropy().numpy() == pytest.approx(
        0.693, abs=0.01
    )


@pytest.mark.slow
def test_every_device_is_explicit():
    """In a process of its own, since only a new TensorFlow can be given two CPUs."""
    result = python("-m", "tests.two_devices")
    assert result.stdout.split() == ["CPU:0", "CPU:1"], result.stderr


@pytest.mark.slow
@pytest.mark.skipif(not tf.test.is_built_with_cuda(), reason="this wheel lists no GPU kernels")
def test_every_operation_on_a_variable_has_a_gpu_kernel():
    result = python("-m", "tests.gpu_kernels")
    assert result.stdout.splitlines()[-1:] == ["[]"], result.stdout + result.stderr
