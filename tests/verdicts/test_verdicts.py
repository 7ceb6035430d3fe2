import html.parser
import json
import time

import gymnasium as gym
import keras
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, Text

import tfagents_lite as tfl
from tests.support import Counting, Masked, Signal, uncompiled
from tfagents_lite.agents.concluding import baseline_of
from tfagents_lite.core.intervals import interval_of, is_ahead
from tfagents_lite.training.run import run_of
from tfagents_lite.verdicts import judging, rounds
from tfagents_lite.verdicts.verdict import Verdict


@pytest.fixture(autouse=True)
def few_episodes(monkeypatch):
    monkeypatch.setattr(rounds, "_MOST_EPISODES", 30)
    monkeypatch.setattr(judging, "_LEAST_SECONDS", 60)


def best(observation):
    return observation[1]


def worst(observation):
    return 0


class Probe(gym.Env):
    """Ten steps of noise. `pay` gives the reward for an action."""

    def __init__(self, pay=lambda _: 0.0, action_space=None, frozen=False, delay=0.0):
        self.observation_space = Dict(noise=Box(-9, 9, (1,)), level=Box(-9, 9, (2,)))
        self.action_space = action_space or Discrete(2)
        self.pay, self.frozen, self.delay = pay, frozen, delay

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count = 0
        return self.observe(), {}

    def step(self, action):
        time.sleep(self.delay)
        self.count += 1
        return self.observe(), self.pay(action), self.count == 10, False, {}

    def observe(self):
        values = self.np_random.uniform(size=3).astype(np.float32) * np.float32(
            [1, 1, not self.frozen]
        )
        return {"noise": values[:1], "level": values[1:]}


def judged(agent, training=((), ()), baseline=None):
    return judging.judge(run_of(agent), baseline, np.array(training, float))


def fixed(name, env, outputs, **settings):
    """An agent whose network always gives these outputs."""
    agent = uncompiled(name, env, eval_episodes=10, **settings)
    kernel, bias = agent.policy.network.layers[-1].weights
    kernel.assign(np.zeros(kernel.shape))
    bias.assign(outputs)
    return agent


def test_the_interval_is_students():
    # Mean 3, deviation 1.5811, and t at 4 degrees of freedom 2.7764
    assert interval_of([1, 2, 3, 4, 5]) == pytest.approx((1.0368, 4.9632), abs=1e-4)
    assert np.isnan(interval_of([1])).all()
    assert [is_ahead(x, [1, 2, 3]) for x in ([2, 3, 4], [1, 2, 3], [2, 1, 4])] == [
        True,
        False,
        None,
    ]


def test_chance_is_seldom_called_a_lead():
    draws = np.random.default_rng(0).exponential(size=(1_000, 2, 8))
    assert np.mean([is_ahead(*pair) is True for pair in draws]) < 0.04


@pytest.mark.slow
def test_a_run_ends_with_a_verdict_on_fresh_episodes(result_of, tmp_path, seed):
    flags = f"--env tests.support:Signal --steps 6000 --rollout-steps 16 --seed {seed} --out run"
    result = result_of(f"train ppo {flags} --baseline tests.verdicts.test_verdicts:worst")
    assert (result["agent"], result["learned"], result["beats_baseline"]) == ("ppo", True, True)
    assert result["advice"] == [] and result["scores"]["baseline"]["mean"] == 0
    assert result["scores"]["policy"] == {"mean": 1, "low": 1, "high": 1}
    assert result_of("train --resume run --steps 6100")["beats_baseline"]


def test_a_level_baseline_is_not_beaten_and_a_faulty_one_is_named(tmp_path):
    agent = fixed("DQN", Signal, [0, 1, 0], baseline=worst)
    agent.fit(0, out=tmp_path, verbose=False)
    verdict = Verdict.read(tmp_path)
    assert (verdict.learned, verdict.beats_baseline) == (False, False)
    fixed("DQN", Signal, [0, 1, 0], baseline=lambda _: 7).fit(0, out=tmp_path / "other")
    assert "baseline chose 7, which is no legal" in Verdict.read(tmp_path / "other").findings[1]
    with pytest.raises(tfl.InputError, match="this run has none"):
        uncompiled("DQN", Signal, baseline=best).fit(0)


def test_a_run_from_init_ships_its_start_if_training_only_harms_it(tmp_path):
    fixed("DQN", lambda: Probe(float), [0, 0.01]).save(tmp_path / "start")
    agent = uncompiled("DQN", lambda: Probe(float), init=tmp_path / "start", eval_episodes=2)

    def harm(*_):
        agent.policy.network.layers[-1].bias.assign([99, 0])

    callbacks = [keras.callbacks.LambdaCallback(on_epoch_begin=harm)]
    history = agent.fit(4, out=tmp_path / "run", callbacks=callbacks, verbose=False).history
    assert (
        history["eval_return"] == [0] and Verdict.read(tmp_path / "run").scores["policy"].mean == 10
    )


def test_where_episodes_are_dear_it_cannot_tell(monkeypatch):
    monkeypatch.setattr(judging, "_LEAST_SECONDS", 0)
    verdict = judged(fixed("DQN", lambda: Probe(float), [0, 1]))
    assert verdict.scores["policy"] == (10, None, None) and not verdict.learned
    assert "cannot tell" in verdict.findings[0] and "few were played" in verdict.findings[0]
    assert len(verdict.advice) == 1 and "play more episodes" in verdict.advice[0]


def test_a_policy_that_is_level_with_a_perfect_baseline_draws_no_advice():
    agent = fixed("DQN", lambda: Probe(float), [0, 1], baseline=lambda _: 1)
    verdict = judged(agent, baseline=baseline_of(run_of(agent)))
    assert (verdict.learned, verdict.beats_baseline, verdict.advice) == (True, False, [])


def test_a_few_like_outcomes_prove_nothing():
    found = [judging._is_ahead([lead] * n, [0] * n) for lead, n in [(1, 2), (0, 5), (1, 6), (0, 6)]]
    assert found == [None, None, True, False]
    assert judging._is_ahead([9, 10, 12, -99], [0, 0, 0])  # on the episodes that both have played


def test_cheap_episodes_are_played_in_number_and_all_are_watched():
    agent = fixed("DQN", Signal, [0, 0, 1])
    run_of(agent).record.episodes = 700
    verdict = judged(agent)
    assert "over 70 fresh" in verdict.basis and len(verdict.actions[0]["values"]) == 2 * 70


def test_a_baseline_that_raises_late_costs_only_its_own_score():
    actions = [0] * 25
    agent = fixed("DQN", lambda: Probe(float), [0, 1], baseline=lambda _: actions.pop())
    verdict = judged(agent, baseline=baseline_of(run_of(agent)))
    assert (verdict.learned, verdict.beats_baseline) == (True, None)
    assert verdict.scores["policy"] == (10, 10, 10) and "baseline" not in verdict.scores
    assert verdict.findings[1].startswith("The baseline could not be scored. IndexError")


def test_a_rule_that_cannot_keep_up_with_workers_plays_the_first_episodes(monkeypatch):
    monkeypatch.setattr(rounds, "_RULE_SECONDS", -99)
    run = run_of(fixed("DQN", Signal, [0, 1, 0], workers=2, num_envs=2, baseline=worst))
    played = rounds.Rounds(run, "verdict", 0)
    played.play({"policy": None, "baseline": baseline_of(run)})
    run.env_set.close()
    ours, theirs = (x.returns for x in played.played.values())
    assert len(ours) == 2 and theirs == ours[:1] and played.are_over


def test_a_lead_from_breaking_the_limit_does_not_beat_a_baseline_that_keeps_it():
    class Costly(Probe):
        def step(self, action):
            return *super().step(action)[:4], {"cost": float(action)}

    agent = fixed("PPO", lambda: Costly(float), [0, 1], cost_limit=2, baseline=worst)
    verdict = judged(agent, baseline=baseline_of(run_of(agent)))
    assert verdict.beats_baseline is False and verdict.figures["mean_cost"] == 10


def test_a_simulator_that_cannot_bear_random_play_still_gets_its_score():
    verdict = judged(fixed("DQN", lambda: Probe(lambda action: 1 / int(action)), [0, 1]))
    assert list(verdict.scores) == ["policy"] and "division by zero" in verdict.findings[0]
    assert verdict.learned is None


@pytest.mark.parametrize(
    ("env", "outputs", "said"),
    [
        (Probe, [0, 1], "No episode gave any reward"),
        (lambda: Probe(float, frozen=True), [1, 0], "level[1] never varies"),
        (lambda: Probe(lambda a: -abs(a[0]), Box(-2, 3, (1,))), [5], "bound (action at 3)"),
    ],
)
def test_advice_names_the_one_symptom(env, outputs, said):
    (sentence,) = judged(fixed("PPO", env, outputs)).advice
    assert said in sentence


@pytest.mark.slow
def test_advice_sees_collapsed_entropy_and_a_slow_simulator():
    agent = fixed("PPO", lambda: Probe(float), [30, 0], learning_rate=0)
    agent.fit(32, verbose=False)
    assert "entropy has collapsed" in judged(agent).advice[-1]
    agent = fixed("DQN", lambda: Probe(float, delay=0.002), [0, 1], learning_starts=99)
    run = run_of(agent)
    agent.fit(10, verbose=False)
    run.record.seconds = 1.1 * run.step * run.envs.step_seconds
    (sentence,) = judged(agent).advice
    assert "took 91% of the time" in sentence and "--workers" in sentence


def test_advice_reads_the_curve():
    agent = fixed("DQN", lambda: Probe(float), [0, 1])
    agent.clock.step.assign(1_000)
    steps, rows = np.arange(10, 1_001, 10), run_of(agent).record.rows
    assert judged(agent, (steps, np.minimum(5 + steps / 50, 10))).advice == []
    assert "still rising" in judged(agent, (steps, 5 + steps / 200)).advice[0]
    rows += [{"step": x, "eval_return": y, "eval_std": 1} for x, y in [(500, 10), (1_000, 6)]]
    assert "fell from its best, 10 at step 500, to 6" in judged(agent).advice[0]


class Page(html.parser.HTMLParser):
    def __init__(self, file):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(file.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_report_needs_no_network_and_keeps_text_as_text(tmp_path):
    odd, folder = type("<script>$x$", (Counting,), {}), tmp_path / "<b>&"
    uncompiled("DQN", odd, eval_episodes=1).fit(9, out=folder, verbose=False)
    page = Page(folder / "report.html")
    assert not page.tags & {"script", "b"} and "dqn on <script>$x$" in page.text
    assert repr(str(folder / "best_policy")) in page.text
    assert [source[:15] for source in page.sources] == ["data:image/png;"] * 2

    (folder / "report.html").write_text("mine")
    uncompiled("DQN", odd).fit(9, out=folder, overwrite=True, verbose=False)
    assert (folder / "report.html").read_text() == "mine"
    assert json.loads((folder / "verdict.json").read_text())["learned"] is None


def test_every_player_gets_the_same_episodes(result_of, tmp_path):
    agent = fixed("DQN", Signal, [0, 0, 1])
    agent.export("policy")
    players = [agent, tfl.load_policy("policy"), "policy", lambda _: 1]
    returns = {tfl.evaluate(x, Signal, episodes=12, seed=3).returns for x in players}
    assert returns == {agent.evaluate(12, 3).returns} and 0 < sum(returns.pop()) < 12
    perfect = result_of("eval tests.verdicts.test_verdicts:best --env tests.support:Signal")
    assert (perfect["mean_return"], perfect["low"], perfect["high"]) == (1, 1, 1)
    random = result_of("eval random --env tests.support:Signal --episodes 300")
    assert random["low"] < random["mean_return"] == pytest.approx(1 / 3, abs=0.1)
    assert tfl.evaluate("random", Masked(), episodes=5).mean_return == 4


def test_a_rule_sees_raw_observations_one_episode_at_a_time():
    class Spoken(Counting):
        observation_space = Text(9)

        def reset(self, **arguments):
            return "go", super().reset(**arguments)[1]

        def step(self, action):
            return "on", *super().step(action)[1:]

    seen = []
    tfl.evaluate(lambda text: seen.append(text) or 0, Spoken, episodes=2)
    assert seen == ["go", "on", "on"] * 2

    agent, positions = fixed("DQN", "CartPole-v1", [0, 1]), []
    twin = run_of(agent).env_set.first_env
    played = tfl.evaluate(lambda x: positions.append(x[0]) or 1, twin, episodes=3)
    assert played.returns == agent.evaluate(3).returns and len(positions) == sum(played.lengths)
