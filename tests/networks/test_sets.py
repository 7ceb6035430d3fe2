"""Sets and graphs, and actions that pick an item."""

import gymnasium as gym
import keras
import numpy as np
import pytest
import tensorflow as tf
from gymnasium.spaces import Box, Dict, Discrete, Graph, GraphInstance, Sequence

import tfagents_lite as tfl
from benchmarks.problems.sets import Jobs, Tour, VertexCover, shortest_weighted
from tests.support import assert_same_arrays, learned_state, small, uncompiled

RANDOM = np.random.default_rng(0)


def shaken(agent):
    """After some training, with weights large enough for every item to matter."""
    agent.fit(32, verbose=False)
    for weight in agent.policy.trainable_variables:
        weight.assign(RANDOM.normal(0, 0.2, weight.shape))
    return agent


def scores(policy, observation):
    known = policy.details(observation)
    return known.get("q_values", known.get("probabilities"))


@pytest.mark.parametrize(("name", "more"), [("PPO", {}), ("DQN", {"quantiles": 3}), ("PQN", {})])
def test_the_choice_follows_its_item_at_any_size_and_padding_changes_nothing(name, more, tmp_path):
    agent = shaken(uncompiled(name, Jobs, picks="observation", **more))
    exported = tfl.load_policy(agent.export(tmp_path / "policy"))
    serve = exported.signatures["serving_default"]
    for count in (1, 7, 50):
        jobs, order = Jobs(count, count).reset(seed=count)[0], RANDOM.permutation(count)
        expected = scores(agent, jobs)
        for policy in (agent, exported):
            np.testing.assert_allclose(scores(policy, jobs[order]), expected[order], 1e-4, 1e-5)
        padded = np.vstack([np.full((2, 3), np.nan, np.float32), jobs])
        assert serve(observation=tf.constant(padded[None]))["action"] == 2 + expected.argmax()
    assert tfl.evaluate(exported, Jobs(30, 30), episodes=1).lengths == (30,)


@pytest.mark.slow
def test_an_array_that_is_declared_ignores_its_masked_rows_also_in_its_statistics():
    agent = shaken(small("PPO", Tour, items="cities", picks="cities"))
    seen, order = Tour(30).reset(seed=0)[0], RANDOM.permutation(30)
    expected = scores(agent, seen)
    seen["cities"][0] = 1e6
    shuffled = {name: x[order] for name, x in seen.items()}
    np.testing.assert_allclose(scores(agent, shuffled), expected[order], 1e-4, 1e-6)

    fresh, batch = small("PPO", Tour, picks="cities"), Tour().reset(seed=0)[0]
    batch["cities"][0] = 1e6
    fresh.encoder.update(
        {name: tf.constant(x[None]) for name, x in batch.items()}, tf.constant([True])
    )
    np.testing.assert_allclose(fresh.encoder.weights[0], batch["cities"][1:].mean(0), atol=1e-6)


@pytest.mark.slow
def test_a_graphs_choice_follows_its_edges_in_onnx_too(tmp_path):
    agent = shaken(uncompiled("PPO", VertexCover, picks="observation"))
    graph = VertexCover(40).reset(seed=0)[0]
    expected, order = scores(agent, graph), RANDOM.permutation(len(graph.nodes))
    renumbered = GraphInstance(graph.nodes, None, np.argsort(order)[graph.edge_links][::-1])
    np.testing.assert_allclose(scores(agent, renumbered), expected[order], 1e-3, 1e-6)
    assert np.ptp(expected) > 1e-4  # all nodes are alike but for their edges

    runtime = pytest.importorskip("onnxruntime", reason="needs the onnx extra")
    session = runtime.InferenceSession(
        agent.export(tmp_path / "onnx", format="onnx") / "policy.onnx"
    )
    inputs = {"nodes": graph.nodes[None], "edge_links": np.float32(graph.edge_links[None])}
    assert session.run(None, inputs)[0] == expected.argmax()


class Market(gym.Env):
    """Two sets beside a number. It pays for the price of the offer that is picked."""

    observation_space = Dict(
        offers=Sequence(Dict(price=Box(0, 1, ()), kind=Discrete(3, start=1))),
        rivals=Sequence(Box(0, 1, (2,)), stack=True),
        hour=Box(0, 1, (1,)),
    )
    action_space = Dict(bid=Box(0, 1, (2,)), offer=Discrete(4), wait=Discrete(2))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        prices = np.float32(self.np_random.random(self.np_random.integers(2, 5)))
        self.offers = tuple({"price": price, "kind": 2} for price in prices)
        self.seen = {"offers": self.offers, "rivals": np.ones((len(prices) - 2, 2), np.float32)}
        return self.seen | {"hour": np.zeros(1)}, {}

    def step(self, action):
        paid = self.offers[action["offer"]]["price"] if isinstance(action, dict) else 0
        return self.seen | {"hour": np.ones(1)}, float(paid), True, False, {}


def test_onnx_takes_padding_and_empty_sets(tmp_path):
    runtime = pytest.importorskip("onnxruntime", reason="needs the onnx extra")
    spaces = tfl.Spaces(Sequence(Dict(at=Box(0, 1, (2,))), stack=True), Box(-1, 1, (1,)))
    agent = uncompiled("PPO", spaces, max_items=3)
    for weight in agent.policy.trainable_variables:
        weight.assign(RANDOM.normal(0, 0.2, weight.shape))
    expected = agent.act({"at": np.zeros((0, 2))})
    session = runtime.InferenceSession(agent.export(tmp_path / "x", format="onnx") / "policy.onnx")

    def served(rows):
        return session.run(None, {"observation": np.float32(rows).reshape(1, len(rows), 2)})[0][0]

    padding = [np.nan, np.nan]
    for rows in ([], [padding, padding]):
        np.testing.assert_allclose(served(rows), expected, 1e-4)
    np.testing.assert_allclose(served([padding, [0, 1]]), agent.act({"at": [[0, 1]]}), 1e-4)
    with pytest.raises(Exception, match="inputs_must_be_finite"):
        served([[np.nan, 1]])


class Idle(gym.Env):
    """Its queue is always empty."""

    observation_space, action_space = Sequence(Box(0, 1, (2,)), stack=True), Discrete(4)

    def reset(self, *, seed=None, options=None):
        self.count = 0
        return np.zeros((0, 2), np.float32), {}

    def step(self, action):
        assert action == 0
        self.count += 1
        return np.zeros((0, 2), np.float32), 1.0, False, self.count == 3, {}


def test_an_episode_goes_on_through_an_empty_set():
    for player in ("random", lambda seen: 0):
        assert tfl.evaluate(player, Idle, episodes=1, picks="observation").returns == (3,)
    uncompiled("PPO", Idle, picks="observation").fit(16, verbose=False)
    assert np.isfinite(uncompiled("DQN", Idle, picks="observation").details([])["value"])


def test_a_batch_of_sets_may_differ_in_size():
    spaces = tfl.Spaces(Idle.observation_space, Idle.action_space)
    agent = uncompiled("DQN", spaces, picks="observation", num_envs=2)
    assert agent.ask([np.ones((1, 2)), np.ones((3, 2))]).action[0] == 0


def test_max_items_makes_room_for_the_edges_of_a_graph_whose_nodes_are_picked():
    spaces = tfl.Spaces(Graph(Box(0, 1, (1,)), None), Discrete(40))
    complete = GraphInstance(np.ones((40, 1)), None, np.argwhere(1 - np.eye(40)))
    with pytest.raises(tfl.InputError, match="1,560 edges, and there is room for 1,280"):
        uncompiled("DQN", spaces, picks="observation").ask(complete)
    assert uncompiled("DQN", spaces, picks="observation", max_items=49).ask(complete).action < 40


def test_a_network_of_your_own_scores_each_item_or_else_must_pool():
    def first_feature():
        weights = keras.initializers.Constant([[1], [0], [0], [0]])
        return keras.Sequential([keras.layers.Dense(1, kernel_initializer=weights)])

    agent = uncompiled("PPO", Jobs, picks="observation", network=first_feature())
    assert agent.act(np.float32([[1, 1, 1]] * 30 + [[2, 1, 1]])) == 30
    with pytest.raises(tfl.InputError, match="Pool over a set's items"):
        uncompiled("PPO", Jobs, picks="none", max_items=20, network=first_feature())


def test_the_picks_logits_lie_in_their_place_when_parts_share_a_space():
    choice = Discrete(3)
    action = Dict([("crew", choice), ("effort", Box(0, 1, (2,))), ("job", choice)])
    spaces = tfl.Spaces(Dict(jobs=Sequence(Box(0, 1, (1,)), stack=True)), action)
    policy = uncompiled("PPO", spaces, picks="jobs").policy
    for weight in policy.trainable_variables:
        weight.assign(RANDOM.normal(0, 0.2, weight.shape))
    rows = np.float32([[0, 1], [0.5, 1], [1, 1]])
    one, other = policy.scores({"jobs": tf.constant([rows, rows[::-1]])}).numpy()
    np.testing.assert_allclose(other, [*one[:5], *one[5:][::-1]], 1e-4, 1e-6)


def test_a_short_mask_is_not_stretched_over_other_choices():
    spaces = tfl.Spaces(Market.observation_space, Market.action_space, "bool")
    agent = uncompiled("PPO", spaces, picks="offers", num_envs=1)
    with pytest.raises(tfl.InputError, match="mask of 4 entries in place of 6"):
        agent.ask(Market().reset()[0], action_mask=np.ones(4))


@pytest.mark.slow
def test_a_part_of_a_dict_action_learns_to_pick(seed, tmp_path):
    agent = tfl.PPO(Market, picks="offers", rollout_steps=16, eval_episodes=0, seed=seed)
    agent.fit(3_000, verbose=False)
    seen = Market().reset(seed=0)[0] | {
        "offers": [{"price": x, "kind": 2} for x in (0.2, 0.9, 0.4)]
    }
    assert agent.act(seen)["offer"] == 1
    assert tfl.load_policy(agent.export(tmp_path / "policy")).act(seen)["offer"] == 1


@pytest.mark.parametrize(
    ("name", "more", "lanes"), [("DQN", {"quantiles": 2}, 3), ("PQN", {}, 3), ("DQN", {}, 100)]
)
def test_the_values_of_a_dict_action_follow_the_picked_item(name, more, lanes):
    actions = Dict(lane=Discrete(lanes), offer=Discrete(4), wait=Discrete(2))
    env = type("Choosing", (Market,), {"action_space": actions})
    agent, seen = shaken(uncompiled(name, env, picks="offers", **more)), env().reset(seed=0)[0]
    offers, order = [{"price": x, "kind": 2} for x in (0.2, 0.9, 0.4)], [2, 0, 1]

    def values(offers):  # 100 lanes are a branch of their own, before the others
        found = scores(agent, seen | {"offers": offers})
        return found.reshape(3, 4, 2) if lanes == 3 else found[100:].reshape(1, 4, 2)

    usual, shuffled = values(offers), values([offers[i] for i in order])
    np.testing.assert_allclose(shuffled[:, :3], usual[:, order], 1e-4, 1e-5)
    assert np.isneginf(usual[:, 3]).all() and len(np.unique(usual[:, :3])) == usual[:, :3].size


@pytest.mark.slow
def test_uncompiled_gradients_do_not_depend_on_how_many_layers_were_made_before():
    env, states = type("Bidding", (Market,), {"action_space": Box(0, 1, (2,))}), []
    keras.utils.clear_session(free_memory=False)  # so that dense_9 and dense_10 are in one network
    for _ in range(2):
        agent = uncompiled("SAC", env, max_items=4, steps=200)
        agent.fit(verbose=False)
        states.append(learned_state(agent))
    assert_same_arrays(*states)


@pytest.mark.slow
def test_an_agent_that_picks_nothing_observes_sets_and_resumes_exactly(tmp_path):
    env = type("Bidding", (Market,), {"action_space": Box(0, 1, (2,))})
    whole = uncompiled("SAC", env, max_items=4, steps=30)
    whole.fit(14, verbose=False)
    whole.save(tmp_path)
    resumed = tfl.load(tmp_path, env)
    for agent in (whole, resumed):
        agent.fit(16, verbose=False)
    assert_same_arrays(learned_state(whole), learned_state(resumed))


def test_sets_are_told_recorded_cloned_and_played_at_random():
    env = Jobs(3, 5)
    agent = uncompiled(
        "DQN", tfl.Spaces(env.observation_space, env.action_space), picks="observation"
    )
    for episode in range(5):
        (seen, _), over = env.reset(seed=episode), False
        while not over:
            seen, reward, over, *_ = env.step((decision := agent.ask(seen)).action)
            agent.tell(decision, reward, seen, over)
    assert int(agent.clock.updates) > 0
    assert set(tfl.evaluate("random", env, picks="observation").lengths) == {3, 4, 5}
    demos = tfl.record(env, shortest_weighted, 60, picks="observation")
    clone = tfl.Clone(env, demos=demos, picks="observation", epochs=40, eval_episodes=0)
    clone.fit(verbose=False)
    assert clone.act(np.float32([[60, 50, 1], [8, 50, 9], [50, 50, 2]])) == 1


@pytest.mark.parametrize(
    ("env", "settings", "message"),
    [
        (Jobs, {}, "Set picks to observation if it does, and otherwise to none"),
        (Jobs, {"picks": "none"}, "Give the most items as max_items"),
        (Jobs, {"picks": None, "max_items": 5}, "items, and there is room for 5"),
        (Tour, {"picks": "towns"}, "no entry towns"),
        (Tour, {"picks": "cities", "recurrent": True}, "has no memory"),
    ],
)
def test_what_is_not_declared_or_does_not_fit_is_refused(env, settings, message):
    with pytest.raises(tfl.InputError, match=message):
        tfl.PPO(env, **settings)


def test_a_ppo_that_picks_looks_further_ahead_unless_it_is_told_otherwise():
    def horizon(**settings):
        config = tfl.PPO(Jobs, **settings).config
        return config.discount, config.gae_lambda

    assert horizon(picks="observation") == (0.999, 0.8)
    assert horizon(picks="observation", discount=0.9) == (0.9, 0.8)
    assert horizon(picks="none", max_items=20) == (0.99, 0.95)
