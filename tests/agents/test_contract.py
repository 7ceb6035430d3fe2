"""Each kind of agent meets every observation space, and every action space that it serves."""

import numpy as np
import pytest
import tensorflow as tf
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Text, Tuple
from gymnasium.vector.utils import batch_space, iterate

import tfagents_lite as tfl
from tests.support import (
    AGENTS,
    UNEVEN_BOX,
    Anything,
    assert_close,
    assert_same_arrays,
    learned_state,
    small,
)
from tfagents_lite.core.entries import walk

OBSERVATIONS = {
    "box": Box(1000, 1001, (2, 3), np.float64),
    "discrete": Discrete(19, start=2),
    "multi-discrete": MultiDiscrete([[2, 3]], start=[[1, -1]]),
    "multi-binary": MultiBinary((2, 2)),
    "dict": Dict(
        {
            "Joint Angles": Box(-1, 1, (2,), np.float16),
            "camera/left": Box(0, 255, (4, 4, 3), np.uint8),
            "self": Box(0, 1, (1,)),
            "2nd": Dict(count=Box(-5, 5, (), np.int16), lit=Box(0, 1, (2,), bool)),
        }
    ),
    "tuple": Tuple([Discrete(3), Box(0, 9, (2,), np.uint32), Box(-np.inf, np.inf, (1,))]),
    "text and grid": Dict(order=Text(12, charset="ab ,"), board=Box(-1, 2, (3, 4), np.int8)),
}
ACTIONS = {
    "discrete": Discrete(3, start=-1),
    "multi-discrete": MultiDiscrete([2, 3], start=[5, -1]),
    "multi-binary": MultiBinary(3),
    "box": UNEVEN_BOX,
    "float64 box": Box(np.array([[0.1], [2]]), np.array([[0.7], [2]]), dtype=np.float64),
    "unbounded box": Box(np.float32([0, -1]), np.float32([np.inf, 1])),
    "mixed": Dict(
        {
            "how much": Box(0, 9, (), np.int32),
            "with": Tuple([Discrete(3, start=4), MultiBinary(2), UNEVEN_BOX]),
            "where": MultiDiscrete([[2, 3]], dtype=np.int16),
        }
    ),
    "boxes": Tuple([UNEVEN_BOX, Dict(turn=Box(-2, 3, (1, 2), np.float64))]),
    "choices": Dict(left=Discrete(3, start=-1), right=MultiDiscrete([2, 4])),
}
SERVED = dict.fromkeys(AGENTS, tuple(ACTIONS)) | {
    "DQN": ("discrete", "multi-discrete", "choices"),
    "PQN": ("discrete", "multi-discrete", "choices"),
    "SAC": ("box", "float64 box", "boxes"),
    "TD3": ("float64 box", "box", "boxes"),
}
# SAC and TD3 are of one kind, as are Reinforce and ActorCritic, so each pair shares out the spaces.
# Compiling is slow, so each agent and each space has it once.
COMPILED = [
    ("DQN", "dict", "discrete"),
    ("SAC", "tuple", "box"),
    ("TD3", "box", "float64 box"),
    ("PPO", "multi-discrete", "multi-binary"),
    ("Reinforce", "multi-binary", "unbounded box"),
    ("ActorCritic", "discrete", "multi-discrete"),
    ("PPO", "text and grid", "mixed"),
    ("PQN", "text and grid", "choices"),
    ("IQL", "dict", "mixed"),
    ("Bandit", "tuple", "discrete"),
]
UNCOMPILED = [
    *(("DQN", observation, "discrete") for observation in OBSERVATIONS if observation != "dict"),
    ("DQN", "box", "multi-discrete"),
    ("DQN", "discrete", "choices"),
    ("PQN", "dict", "discrete"),
    ("PQN", "tuple", "multi-discrete"),
    ("SAC", "dict", "float64 box"),
    ("SAC", "discrete", "box"),
    ("SAC", "text and grid", "boxes"),
    ("TD3", "multi-discrete", "box"),
    ("TD3", "box", "boxes"),
    ("Reinforce", "discrete", "choices"),
    ("ActorCritic", "box", "mixed"),
    ("TD3", "multi-binary", "float64 box"),
    ("PPO", "box", "discrete"),
    ("PPO", "discrete", "box"),
    ("PPO", "multi-binary", "float64 box"),
    ("PPO", "dict", "multi-discrete"),
    ("PPO", "tuple", "unbounded box"),
    ("Reinforce", "box", "multi-binary"),
    ("Reinforce", "tuple", "discrete"),
    ("ActorCritic", "dict", "box"),
    ("ActorCritic", "multi-discrete", "float64 box"),
    ("IQL", "text and grid", "unbounded box"),
    ("Bandit", "dict", "discrete"),
]
REFUSED = [(name, action) for name in AGENTS for action in ACTIONS if action not in SERVED[name]]


@pytest.mark.parametrize(("name", "observation", "action"), COMPILED + UNCOMPILED)
def test_trains_saves_loads_and_exports_with_equal_actions(name, observation, action, tmp_path):
    def make():
        return Anything(OBSERVATIONS[observation], ACTIONS[action])

    settings = {"jit_compile": (name, observation, action) in COMPILED}
    if settings["jit_compile"]:  # with the defaults, and layers as wide as Muon asks for
        settings |= {"preset": None, "hidden_units": (32,)}
    if name == "IQL":  # on a log
        settings["data"] = tfl.record(make, lambda _: ACTIONS[action].sample(), episodes=3)
    agent = small(name, make, **settings)
    untrained = agent.policy.network.get_weights()[0]
    agent.fit(33, verbose=False)
    assert not np.array_equal(agent.policy.network.get_weights()[0], untrained)

    agent.save(tmp_path / "saved")
    loaded = tfl.load(tmp_path / "saved", env=make)
    assert_same_arrays(learned_state(agent), learned_state(loaded))
    agent.export(tmp_path / "policy")
    exported = tfl.load_policy(tmp_path / "policy")

    space = batch_space(OBSERVATIONS[observation], 7)
    space.seed(0)
    seven = space.sample()
    actions = agent.act(seven)
    each = list(iterate(batch_space(ACTIONS[action], 7), actions))
    assert len(each) == 7 and all(map(ACTIONS[action].contains, each))
    assert all(leaf.of(actions).dtype == leaf.space.dtype for leaf in walk(ACTIONS[action]))
    tf.nest.map_structure(np.testing.assert_array_equal, loaded.act(seven), actions)
    assert_close(exported.act(seven), actions)
    assert_close(exported.act(next(iterate(space, seven))), each[0])
    assert_close(exported.details(seven), agent.details(seven))
    assert_close(agent.details(seven)["action"], actions)
    texts = {name: tf.constant(seven[name]) for name in agent.spaces.texts}
    assert_close(agent.policy(seven | texts if texts else seven), actions)
    assert ACTIONS[action].contains(agent.act(next(iterate(space, seven)), deterministic=False))

    _, inputs = exported.signatures["serving_default"].structured_input_signature
    assert {key: (s.shape.as_list(), s.dtype) for key, s in inputs.items()} == {
        key: ([None, *leaf.space.shape], tf.as_dtype(leaf.space.dtype))
        for key, leaf in agent.spaces.leaves.items()
    } | dict.fromkeys(texts, ([None], tf.string))


@pytest.mark.parametrize(("name", "action"), REFUSED)
def test_a_refusal_names_only_agents_that_can_serve(name, action):
    with pytest.raises(tfl.InputError, match=f"{name} needs") as caught:
        small(name, Anything(Discrete(2), ACTIONS[action]))
    advice = str(caught.value).lower().rpartition("use ")[2]
    named = [other for other in AGENTS if other.lower() in advice]
    assert named and all(action in SERVED[other] for other in named)
