"""What a subclass can add: terms of a loss, hooks, columns of replay, a driver, and any name."""

import re

import numpy as np
import pytest
import tensorflow as tf

import tfagents_lite as tfl
from examples import ensemble, fixed_data
from tests.support import ROOT, UNEVEN_BOX, Counting, Cue, Signal, assert_same_arrays, learned_state
from tfagents_lite import blocks
from tfagents_lite.core import state

QUICK = {"preset": "plain", "eval_episodes": 0, "jit_compile": False, "hidden_units": 4}
REPLAY = QUICK | {"learning_starts": 4, "batch_size": 4, "buffer_size": 50}
BUILT_IN = {
    "DQN": (Counting, REPLAY),
    "SAC": ("Pendulum-v1", REPLAY),
    "TD3": ("Pendulum-v1", REPLAY),
    "PPO": (Counting, QUICK | {"num_envs": 1, "rollout_steps": 8, "epochs": 1}),
    "Reinforce": (Counting, QUICK | {"preset": None, "batch_size": 1}),
    "ActorCritic": (Counting, QUICK | {"preset": None, "batch_size": 1}),
    "Clone": (Cue, QUICK | {"preset": None, "batch_size": 4}),
}


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_term_joins_the_loss_and_has_its_own_column(name):
    class Pushed(getattr(tfl, name)):
        @blocks.loss_term
        def push(self, batch):
            return 1e4 * self.policy.network.weights[-1][0] + 0 * batch.weight

    def pull(self, batch):
        return -1e4 * last_of_critic(self)

    def last_of_critic(agent):
        return (agent.critics.network if hasattr(agent, "critics") else agent.critic).weights[-1][0]

    if has_critic := name in ("SAC", "TD3", "PPO", "ActorCritic"):
        Pushed.pull = blocks.loss_term(of="critic")(pull)
    env, settings = BUILT_IN[name]
    demos = {"demos": tfl.record(Cue, "expert", 4)} if name == "Clone" else {}
    agent = Pushed(
        env, optimizer="sgd", learning_rate=1e-4, max_grad_norm=None, **settings, **demos
    )
    first = float(agent.policy.network.weights[-1][0])
    first_of_critic = float(last_of_critic(agent)) if has_critic else 0
    # Each step takes 1 from the bias, to within what the agent's own loss adds.
    history, steps = agent.fit(8, verbose=False).history, int(agent.optimizer.iterations)
    if name != "Clone":  # whose policy holds the weights that validated best
        assert float(agent.policy.network.weights[-1][0]) == pytest.approx(first - steps, abs=0.05)
    assert history["push"][0] == pytest.approx(1e4 * (first - (steps - 1) / 2), abs=300)
    if has_critic:
        updates = history["updates"][0]
        assert float(last_of_critic(agent)) - first_of_critic == pytest.approx(
            updates * (0.5 if name == "PPO" else 1), abs=0.05
        )


def test_a_term_that_no_loss_takes_is_refused():
    class Astray(tfl.DQN):
        @blocks.loss_term(of="critic")
        def lost(self, batch):
            return 0.0

    with pytest.raises(tfl.InputError, match="lost is for the critic"):
        Astray(Counting, **REPLAY).fit(1)


class Bonus(blocks.Hook):
    metric_names = ("bonuses",)

    def __init__(self):
        self.given = tf.Variable(0.0, trainable=False)

    def choose(self, observation, action):
        return tf.ones_like(action)

    def after_step(self, transition):
        self.given.assign_add(1)
        counted = transition.with_extras(count=self.given[None])
        return counted._replace(reward=transition.reward + 10)

    def after_update(self):
        return {"bonuses": self.given.value()}

    def write_report(self, folder):
        (folder / "bonus.txt").write_text(str(int(self.given)))


class Curious(tfl.DQN):
    def build(self, networks):
        super().build(networks)
        extras = {"count": tf.TensorSpec([None])}
        self.feed = blocks.ReplayFeed(self.config, self.spaces, self.clock, extras=extras)
        self.bonus = Bonus()


def test_a_hook_acts_shapes_logs_and_is_stored_and_a_run_can_gain_one(tmp_path):
    tfl.DQN(Counting, **REPLAY).fit(3, out=tmp_path, verbose=False)
    stored = (tmp_path / "config.json").read_text()
    (tmp_path / "config.json").write_text(stored.replace('"dqn"', '"any:Later"'))

    class Later(Curious):  # with a metric and a column that the run did not have
        def build(self, networks):
            super().build(networks)
            self._bonus = vars(self).pop("bonus")

    agent = Later.load(tmp_path)
    history = agent.fit(5, out=tmp_path, verbose=False).history
    batch = agent.feed.buffer.gather(range(8))
    assert batch.extras["count"].numpy().tolist() == [0, 0, 0, 1, 2, 3, 4, 5]
    assert batch.reward.numpy().tolist() == [1] * 3 + [11] * 5 and np.all(batch.action[3:] == 1)
    assert (history["bonuses"], history["train_return"]) == ([3], [3])
    assert agent.history["bonuses"].fillna(0).tolist() == [0, 3]
    assert (tmp_path / "bonus.txt").read_text() == "5"
    assert "bonus/given" in state.snapshot(Curious(Counting, **REPLAY))


def test_a_renamed_attribute_keeps_its_stored_name(tmp_path):
    class Counter(tfl.DQN):
        def build(self, networks):
            super().build(networks)
            self.count = tf.Variable(7)

    Counter(Counting, **REPLAY).save(tmp_path)

    class Renamed(tfl.DQN):
        _total = blocks.stored_as("count")

        def build(self, networks):
            super().build(networks)
            self._total = tf.Variable(0)

    assert tfl.load(tmp_path, custom_objects={"Counter": Renamed})._total == 7


def test_only_documented_names_are_reserved():
    manual = (ROOT / "docs/extending.md").read_text() + (ROOT / "docs/agents.md").read_text()
    documented = {w for span in re.findall("`(.+?)`", manual) for w in re.findall(r"\w+", span)}

    class Bare(tfl.Agent):
        train_step = build = None

    agent = tfl.DQN(Counting, **REPLAY)
    own = {"_head", "_return_form", "network", "target", "target_period"}
    names = {*dir(Bare), *vars(agent)} - own - {"_abc_impl"}
    assert {n for n in names - documented if not n.startswith(("__", "_tfl_"))} == set()


def test_a_subclass_keeps_names_that_the_base_class_has_or_had(tmp_path):
    names = ("history", "summary", "record", "envs", "metrics", "critic", "driver", "parts", "name")

    class Own(tfl.DQN):
        def build(self, networks):
            super().build(networks)
            for name in names:
                setattr(self, name, tf.Variable(3.0))

    agent, plain = Own(Counting, **REPLAY), tfl.DQN(Counting, **REPLAY)
    agent.history.assign(5.0)
    agent.fit(8, out=tmp_path, verbose=False), plain.fit(8, verbose=False)
    loaded = Own.load(tmp_path)
    assert [float(getattr(loaded, name)) for name in names] == [5] + [3] * 8
    assert_same_arrays(state.snapshot(loaded.policy), state.snapshot(plain.policy))


def test_an_agent_that_learns_by_rounds_shares_logs_checkpoints_and_export(tmp_path):
    class ByRounds(tfl.Agent):
        def build(self, networks):
            self.policy = blocks.Policy(self.encoder, networks.actor(2), blocks.Greedy(self.spaces))
            self.optimizer = self.make_optimizer(self.policy.trainable_variables)
            self.rounds, self.driver = tf.Variable(0.0), blocks.Rounds(self.play)

        def play(self, stop):
            self.clock.step.assign_add(50)
            return self.train_step(None)

        def train_step(self, batch):
            return {"loss": self.rounds.assign_add(1)}

    history = ByRounds(Counting, eval_every=100).fit(200, out=tmp_path, verbose=False).history
    assert (history["step"], history["loss"]) == ([100, 200], [1.5, 3.5])
    assert ByRounds.load(tmp_path).rounds == 4
    assert tfl.load_policy(tmp_path / "policy").act([0]) in (0, 1)


@pytest.mark.parametrize("example", ["ensemble", "fixed_data"])
def test_an_example_is_short_and_uses_only_what_is_public(example):
    source = (ROOT / "examples" / f"{example}.py").read_text()
    assert len(source.splitlines()) < 100 and not re.search(
        r"tfagents_lite\.|\._[a-z]+\b(?!\()", source
    )


@pytest.mark.slow
def test_the_ensemble_example_learns_with_ten_critics(seed):
    env = Signal(UNEVEN_BOX)
    agent = ensemble.Ensemble(
        env, seed=seed, hidden_units=(32, 32), learning_starts=300, learning_rate=3e-3, discount=0.5
    )
    agent.fit(2_000, verbose=False)
    assert agent.critics.network.output_shape == (None, 10)
    assert agent.evaluate(20).mean_return > 0.8


def test_the_fixed_data_example_learns_and_resumes_without_a_step(seed, tmp_path):
    class Untouched(Signal):
        def step(self, action):
            raise AssertionError("it stepped")

    fixed_data.log_random_play(Signal(), tmp_path / "log.npz", 400, seed)
    settings = {"seed": seed, "log": tmp_path / "log.npz", "eval_episodes": 0, "discount": 0.5}
    agent = fixed_data.Conservative(Untouched, **settings)
    assert agent.fit(600, out=tmp_path / "run", verbose=False).history["updates"] == [600]
    assert agent.act(np.float64([[1, -1], [1, 1]])).tolist() == [-1, 1]
    loaded = tfl.load(tmp_path / "run", Untouched)
    agent.fit(9, verbose=False), loaded.fit(9, verbose=False)
    assert_same_arrays(learned_state(agent), learned_state(loaded))
