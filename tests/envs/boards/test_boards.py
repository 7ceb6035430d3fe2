"""Board games: compiled twins, the signs of values, search, OpenSpiel and the terminal."""

import functools
import io

import numpy as np
import pytest
import tensorflow as tf
from gymnasium.spaces import Box, Dict, Discrete, Sequence
from pettingzoo.classic import connect_four_v3, rps_v2, tictactoe_v3

import tfagents_lite as tfl
from examples.othello import Othello
from tests.envs.games.support import Duel
from tests.support import assert_same_arrays, learned_state
from tfagents_lite.core.transition import Trajectories
from tfagents_lite.envs import lookup
from tfagents_lite.envs.boards.moves import SEAT
from tfagents_lite.envs.boards.traits import has_chance, obstacle_in
from tfagents_lite.envs.boards.twins import compiled_form, state_in
from tfagents_lite.envs.games.turn_based import TurnBased

TICTACTOE = "pettingzoo.classic.tictactoe_v3:env"
TINY = {"hidden_units": (16,), "num_envs": 8, "rollout_steps": 4, "batch_size": 16}

# Position: who moves, and for each action the next position or else the first player's reward.
# The second player moves twice from 1, and best play draws by way of 2.
TREE = {0: (0, [1, 2]), 1: (1, [3, 100.0]), 2: (1, [0.0, 100.0]), 3: (1, [100.0, -100.0])}
VALUES = [[-100, 0], [100, -100], [0, -100], [-100, 100]]  # of each action, for its mover


class CompiledTree(tfl.CompiledGame):
    observation_space, action_space = Box(0, 1, (5,)), Discrete(2)

    def reset(self, count, seed):
        return tf.zeros(count, tf.int32)

    def step(self, state, action, seed):
        results = [x for _, pair in TREE.values() for x in pair] + [0.0, 0.0]
        move = 2 * state + tf.cast(action, tf.int32)
        after = tf.gather([x if type(x) is int else 4 for x in results], move)
        first = tf.gather([0.0 if type(x) is int else x for x in results], move)
        return after, tf.where(state == 0, first, -first), after == 4

    def player(self, state):
        return tf.cast(state > 0, tf.int32)

    def observe(self, state):
        return tf.one_hot(state, 5)

    def action_mask(self, state):
        return tf.ones((tf.shape(state)[0], 2), tf.bool)


class PythonTree(TurnBased):
    """The same game, which declares nothing. With `hides`, the second player is blind."""

    def __init__(self, hides=False):
        super().__init__(2, Box(0, 1, (5,)), Discrete(2))
        self.metadata, self.hides, self.position = {}, hides, 0

    def observe(self, agent):
        return np.eye(5, dtype=np.float32)[self.position] * (agent == "player_0" or not self.hides)

    def _begin(self):
        self.position = 0
        return 0

    def _move(self, action):
        result = TREE[self.position][1][action]
        self.position = result if type(result) is int else 4
        return (TREE[result][0], [0, 0]) if type(result) is int else (None, [result, -result])


def seen_at(game, positions):
    board = np.eye(5, dtype=np.float32)[positions]
    masked = {"observation": board, "action_mask": np.ones((*board.shape[:-1], 2), np.int8)}
    return masked if game is CompiledTree else board


def play_alike(ours, theirs, games, see=lambda observation: observation["observation"]):
    random = np.random.default_rng(0)
    for _ in range(games):
        ours.reset(), theirs.reset()
        while not any(theirs.terminations.values()):
            seat = theirs.possible_agents.index(theirs.agent_selection)
            assert ours.agent_selection == ours.possible_agents[seat]
            mine, other = (env.observe(env.agent_selection) for env in (ours, theirs))
            np.testing.assert_array_equal(mine["observation"], see(other))
            np.testing.assert_array_equal(mine["action_mask"], other["action_mask"])
            action = random.choice(np.flatnonzero(mine["action_mask"]))
            ours.step(action), theirs.step(action)
            assert list(ours.rewards.values()) == list(theirs.rewards.values())
        assert all(ours.terminations.values())


@pytest.mark.parametrize("module", [tictactoe_v3, connect_four_v3])
def test_a_twin_is_pettingzoos_game_move_for_move(module):
    theirs = module.env()
    ours = compiled_form(theirs).as_environment()
    play_alike(ours, theirs, games=30)
    ours.reset(), theirs.reset()
    for action in (3, 1, 2):
        ours.step(action), theirs.step(action)
    np.testing.assert_array_equal(state_in(theirs), ours.state)


@pytest.mark.parametrize("make", [tictactoe_v3.env, connect_four_v3.env, Othello().as_environment])
def test_each_symmetry_leads_to_the_same_game(make):
    game, random = compiled_form(make()), np.random.default_rng(0)
    plain, mirrored = game.as_environment(), game.as_environment()
    for turn, order in game.symmetries:
        plain.reset(), mirrored.reset()
        if not np.array_equal(turn(board := plain.last()[0]["observation"]), board):
            continue  # Othello's first position has only some of them
        while not plain.last()[2]:
            action = random.choice(np.flatnonzero(plain.last()[0]["action_mask"]))
            plain.step(action), mirrored.step(list(order).index(action))
            seen, other = plain.last()[0], mirrored.last()[0]
            np.testing.assert_array_equal(turn(seen["observation"]), other["observation"])
            np.testing.assert_array_equal(seen["action_mask"][list(order)], other["action_mask"])
        assert plain.rewards == mirrored.rewards


def test_the_othello_example_is_openspiels_game():
    pyspiel, random = pytest.importorskip("pyspiel"), np.random.default_rng(0)
    ours = Othello().as_environment()
    for _ in range(6):
        ours.reset()
        theirs = pyspiel.load_game("othello").new_initial_state()
        while not theirs.is_terminal():
            action = random.choice(legal := theirs.legal_actions())
            if legal != [64]:  # a pass
                assert ours.agent_selection == f"player_{theirs.current_player()}"
                assert np.flatnonzero(ours.last()[0]["action_mask"]).tolist() == legal
                ours.step(action)
            theirs.apply_action(action)
        assert list(ours.rewards.values()) == theirs.returns() and ours.last()[2]


def test_returns_have_the_movers_sign_through_repeated_turns_and_draws():
    agent = tfl.KLENT(CompiledTree, discount=1, q_lambda=1, **TINY)
    agent.policy.head.stake.assign(100)
    # Positions 0, 1, 3 and a win for the second player; then 0, 2 and a draw.
    seats, ended = np.int64([0, 1, 1, 0, 1])[:, None], np.float32([0, 0, 1, 0, 1])[:, None]
    ones, reward = np.ones_like(ended), np.float32([0, 0, -100, 0, 0])[:, None]
    seen = seen_at(CompiledTree, np.zeros((5, 1), int))

    def returns(on_policy):
        known = {SEAT: seats, "_value": 0.5 * ones, "_on_policy": np.float32(on_policy)[:, None]}
        later = seen | {SEAT: np.roll(seats, -1)}
        batch = Trajectories(seen | known, None, reward, later, 1 - ended, 1 - ended, ones)
        return agent.returns_of(batch).numpy().ravel().tolist()

    assert returns([1, 1, 1, 1, 1]) == [-1, 1, 1, 0, 0]
    assert returns([0, 0, 0, 0, 0]) == [-0.5, 0.5, 1, -0.5, 0]


@pytest.mark.parametrize("game", [CompiledTree, PythonTree])
def test_self_play_learns_each_moves_value_in_the_games_units(game, seed):
    settings = {"discount": 1, "learning_rate": 0.01, "random_openings": 2, "eval_episodes": 0}
    agent = tfl.KLENT(game, seed=seed, **settings, **TINY)
    agent.fit(12_000, verbose=False)
    known = agent.details(seen_at(game, np.arange(4)))
    np.testing.assert_allclose(known["q_values"], VALUES, atol=25)
    assert known["action"].tolist() == [1, 0, 0, 1]


@pytest.mark.parametrize("game", [CompiledTree, PythonTree])
@pytest.mark.parametrize("name", ["KLENT", "PPO"])
def test_search_finds_best_play_for_an_untrained_policy(name, game, seed):
    agent = getattr(tfl, name)(game, self_play=True, seed=seed, **TINY)
    env = game().as_environment() if game is CompiledTree else game()
    for moves, best in [([], 1), ([0], 0), ([1], 0), ([0, 0], 1)]:
        env.reset()
        list(map(env.step, moves))
        seen = env.last()[0]
        assert agent.act(seen, search=1.0, simulations=200, env=env) == best
        np.testing.assert_equal(env.last()[0], seen)
    assert agent.evaluate(6, search=1.0, simulations=200).loss_rate == 0


class Gamble(TurnBased):
    """The only move takes 0.2 for sure, or else wins 1 or loses it, with these odds of a win."""

    def __init__(self, odds):
        super().__init__(2, Box(0, 1, (1,)), Discrete(2))
        self.metadata, self.odds = {"perfect_information": True}, odds

    def observe(self, agent):
        return np.float32([self.won])

    def _begin(self):
        self.won = False
        return 0

    def _move(self, action):
        self.won = bool(action and self.np_random.random() < self.odds)
        paid = 2.0 * self.won - 1 if action else 0.2
        return None, [paid, -paid]


class CompiledGamble(CompiledTree):
    """The same, with an observation that is a Dict."""

    observation_space = Dict(over=Discrete(2), board=Box(0, 1, (1,)))

    def __init__(self, odds):
        self.odds = odds

    def step(self, state, action, seed):
        won = tf.random.stateless_uniform(tf.shape(state), seed) < self.odds
        return state + 1, tf.where(action == 0, 0.2, tf.where(won, 1.0, -1.0)), state == 0

    def observe(self, state):
        return {"over": state, "board": tf.zeros((tf.shape(state)[0], 1))}


@pytest.mark.parametrize(("odds", "best"), [(0.3, 0), (0.9, 1)])
@pytest.mark.parametrize("game", [Gamble, CompiledGamble])
def test_search_weighs_the_odds_and_does_not_foresee_the_dice(game, odds, best):
    agent = tfl.KLENT(lambda: game(odds), search_exploration=3, **TINY)
    env, moves = game(odds).as_environment() if game is CompiledGamble else game(odds), []
    for seed in range(12):
        env.reset(seed=seed)
        moves.append(agent.act(env.last()[0], search=1.0, simulations=400, env=env))
    assert moves == [best] * 12


def test_a_game_without_dice_is_searched_without_them():
    plain = [CompiledTree().as_environment(), PythonTree(), tictactoe_v3.env()]
    assert not any(map(has_chance, plain))


class Pennies(Gamble):
    """The second player must guess a move that is shown to nobody."""

    def _begin(self):
        self.won, self.hidden = False, None
        return 0

    def _move(self, action):
        if self.hidden is None:
            self.hidden = action
            return 1, [0, 0]
        return None, [-1, 1] if action == self.hidden else [1, -1]


@pytest.mark.parametrize("metadata", [{}, {"zero_sum": True}])
def test_a_move_that_nobody_is_shown_is_hidden_information(metadata):
    env = Pennies(0)
    env.metadata = metadata
    assert "hides" in obstacle_in(env)


def test_a_board_may_come_apart_from_its_mask():
    agent, board = tfl.KLENT(CompiledTree, **TINY), np.eye(5)[0]
    for mask in ([1, 0], [0, 1]):
        assert agent.act(board, action_mask=mask) == mask[1]
        assert agent.act({"observation": board}, action_mask=mask) == mask[1]
    with pytest.raises(tfl.InputError, match=r"Call act\(board, action_mask=mask\)"):
        agent.act(board)


@pytest.mark.parametrize(
    ("symmetry", "message"),
    [((np.negative, [1, 0]), "only move"), ((np.flip, [1, 1]), "each action from 0 to 1")],
)
def test_a_symmetry_that_is_no_permutation_is_refused(symmetry, message):
    with pytest.raises(tfl.InputError, match=message):
        tfl.KLENT(type("Mirrored", (CompiledTree,), {"symmetries": [symmetry]}))


class Cards(Pennies):
    def __init__(self):
        TurnBased.__init__(self, 2, Sequence(Box(0, 1, (1,)), stack=True), Discrete(2))
        self.metadata = {}

    def observe(self, agent):
        return np.float32([[0], [1]])


def test_a_game_with_a_set_is_for_ppo_whose_policy_can_be_an_opponent(tmp_path):
    assert "Sequence" in obstacle_in(Cards())
    settings = {"picks": "observation", "hidden_units": (4,), "num_envs": 1}
    rival = tfl.PPO(Cards, self_play=True, **settings)
    for opponent in (rival, rival.export(tmp_path / "policy")):
        assert tfl.evaluate(
            "random", Cards, opponent=opponent, episodes=2, picks="observation"
        ).lengths == (1, 1)


def test_a_person_sees_only_their_own_dice():
    pytest.importorskip("pyspiel")
    env = lookup.look_up("open_spiel:liars_dice")()
    env.reset(seed=0)
    assert str(env) == env.state.information_state_string(0) != str(env.state)


def test_what_is_no_board_game_is_refused():
    assert obstacle_in(PythonTree()) is None and obstacle_in(tictactoe_v3.env()) is None
    assert "hides" in obstacle_in(PythonTree(hides=True)) and "zero-sum" in obstacle_in(Duel())
    with pytest.raises(tfl.InputError, match=r"is for board games.* move in turn"):
        tfl.KLENT(rps_v2.env)
    agent, env = tfl.PPO(PythonTree(hides=True), self_play=True), PythonTree(hides=True)
    env.reset()
    with pytest.raises(tfl.InputError, match=r"Search is for board games.* hides"):
        agent.act(env.last()[0], search=1.0, env=env)


@pytest.mark.slow
@pytest.mark.parametrize("env", [TICTACTOE, "open_spiel:pig(winscore=8)"])
def test_resuming_is_exact_and_the_export_is_a_policy(env, tmp_path):
    if "spiel" in env:
        pytest.importorskip("pyspiel")
    settings = TINY | {"steps": 160, "eval_every": 80, "eval_episodes": 2}
    settings["jit_compile"] = env == TICTACTOE
    whole = tfl.KLENT(env, **settings)
    whole.fit(80, verbose=False)
    whole.save(tmp_path / "run")
    resumed = tfl.load(tmp_path / "run")
    for agent in (whole, resumed):
        agent.fit(80, verbose=False)
    assert_same_arrays(learned_state(whole), learned_state(resumed))
    policy = tfl.load_policy(whole.export(tmp_path / "policy"))
    assert tfl.evaluate(policy, episodes=6).returns == whole.evaluate(6).returns


def test_a_board_with_an_action_for_each_cell_is_scored_cell_by_cell(tmp_path):
    def filters_of(game, **settings):
        agent = tfl.KLENT(game, jit_compile=False, **TINY | settings)
        return agent, [w.shape for w in agent.policy.trainable_variables if w.ndim == 4]

    game = functools.partial(Othello, 6)
    assert filters_of(game)[1] == filters_of(lambda: Othello(4), convolutions=1)[1] == []
    assert len(filters_of(game, agent_id=True)[1]) == 4  # Python plays this one
    agent, filters = filters_of(game, convolutions=1, eval_episodes=0)
    assert filters == [(3, 3, 16, 16)]
    agent.fit(64, verbose=False)
    boards = np.zeros((2, 6, 6, 2), np.int8)
    boards[1, 1, 4, 0] = 1
    seen = {"observation": boards, "action_mask": np.ones((2, 36), np.int8)}
    assert tfl.load_policy(agent.export(tmp_path)).act(seen).tolist() == agent.act(seen).tolist()

    for weight in agent.policy.trainable_variables:
        if weight.shape[0] == 32:  # the part from the whole board
            weight.assign(0 * weight)
    before, after = agent.policy.scores(seen).numpy().reshape(2, 2, 6, 6)
    changed = np.argwhere((before != after).any(axis=0))
    assert (changed.min(axis=0).tolist(), changed.max(axis=0).tolist()) == ([0, 3], [2, 5])


@pytest.mark.slow
def test_self_play_learns_tic_tac_toe(result_of, seed):
    result = result_of(f"train --env {TICTACTOE} --self-play --seed {seed} --out run")
    assert (result["agent"], result["learned"]) == ("klent", True) and result["rating"] > 200
    assert tfl.evaluate("run", episodes=200).loss_rate < 0.04  # random play loses 44%


def test_a_person_can_play_at_the_terminal(run, monkeypatch):
    tfl.KLENT(TICTACTOE, **TINY).save("run")
    monkeypatch.setattr("sys.stdin", io.StringIO("nine\n" + "4\n0\n1\n2\n3\n5\n6\n7\n8\n" * 2))
    code, output, shown = run("eval run --opponent human --search 1 --simulations 20")
    assert code == 0 and "over 2 episodes" in output and "not one of the legal" in shown
    assert "  X" in shown and "  O" in shown


def test_openspiel_says_which_learner_fits(run):
    pytest.importorskip("pyspiel")
    obstacles = {x: obstacle_in(lookup.look_up(f"open_spiel:{x}")()) for x in ("hex", "kuhn_poker")}
    assert obstacles == {"hex": None, "kuhn_poker": "it hides something from a player"}
    flags = "--self-play --steps 0 --eval-episodes 2 --no-jit-compile --hidden-units 4"
    assert "Training ppo" in run(f"train --env open_spiel:kuhn_poker {flags} --out run")[2]
    assert "hides something" in run("eval run --search 1")[2]
    assert "Did you mean connect_four?" in run("train --env open_spiel:connect_for")[2]
