import json
import re
import shlex
from importlib import import_module

import gymnasium as gym
import numpy as np
import pytest

import tfagents_lite as tfl
from examples import imitate
from examples.compiled_env import Reach
from examples.gymnasium_env import Thermostat
from tests.support import ROOT, Signal, python, run_python_blocks
from tfagents_lite.cli.train_flags import read_options
from tfagents_lite.training.run import run_of


def reseed(monkeypatch, name, seed):
    """Give this seed to the agents of that name which a page makes."""
    make = getattr(tfl, name)
    monkeypatch.setattr(tfl, name, lambda env, **settings: make(env, **settings | {"seed": seed}))


def test_dqn_defaults_come_near_the_best_rule_on_the_thermostat(seed):
    agent = tfl.DQN(Thermostat, eval_episodes=0, seed=seed)
    agent.fit(15_000, verbose=False)
    env, best = Thermostat(), 0.0
    for episode in range(30):
        (room, set_point), _ = env.reset(seed=episode)
        for _ in range(40):
            action = np.clip(round((set_point - room + 0.1) / 0.8), -1, 1)
            (room, set_point), reward, *_ = env.step(action)
            best += reward / 30
    assert agent.evaluate(30).mean_return > 0.95 * best > 30


@pytest.mark.slow
def test_ppo_learns_the_compiled_example(seed):
    agent = tfl.PPO(Reach, env_args={"speed": 0.2}, eval_episodes=0, seed=seed)
    assert np.mean(agent.evaluate(100).lengths) > 40
    agent.fit(40_000, verbose=False)
    assert np.mean(agent.evaluate(100).lengths) < 10


def test_an_own_agent_gets_the_command_line_checkpoints_and_export(result_of, tmp_path, seed):
    flags = f"--env tests.support:Signal --softness 0.01 --train-every 1 --seed {seed}"
    result_of(f"train examples.own_agent:ExpectedSarsa {flags} --steps 2000 --out run")
    run = tmp_path / "run"
    assert json.loads((run / "config.json").read_text())["settings"]["softness"] == 0.01
    env, loaded = Signal(), tfl.load(run)
    observations = [env.shown(1, -1), env.shown(1, 1)]
    assert loaded.act(observations).tolist() == [-1, 1]
    assert tfl.load_policy(run / "policy").act(observations).tolist() == [-1, 1]


def test_the_manuals_python_runs():
    names = run_python_blocks("docs/extending.md")
    assert names["agent"].network.layers[1] is names["network"]
    np.testing.assert_array_equal(names["rewards"], np.ones((3, 32)))
    assert float(names["buffer"].priorities([0])[0]) == pytest.approx((1.95 + 1e-3) ** 0.6)


@pytest.mark.slow
def test_the_tutorials_policy_beats_its_rule(tmp_path, monkeypatch, seed):
    monkeypatch.chdir(tmp_path)
    reseed(monkeypatch, "PPO", seed)
    names = run_python_blocks("docs/tutorial.md")
    assert names["learned"] > 1.05 * names["by_rule"] > 0
    assert names["actions"].numpy().tolist() == [names["SERVICE"], names["RUN"]]


@pytest.mark.slow
def test_the_notebook_serves_a_policy_that_beats_its_rule(tmp_path):
    cells = json.loads((ROOT / "examples/pump.ipynb").read_text())["cells"]
    code = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    checks = """
assert learned.low > by_rule.high
acted = [agent.act({"litres": 2500, "hour": hour}) for hour in (2, 18)]
np.testing.assert_allclose(served["action"], acted, atol=0.1)
"""
    ended = python("-c", "\n".join([*code, checks]), cwd=tmp_path)
    assert ended.returncode == 0, ended.stderr
    assert (tmp_path / "pump_run/report.html").exists()


@pytest.mark.slow
def test_the_page_on_games_learns_and_serves_nim(tmp_path, monkeypatch, seed):
    monkeypatch.chdir(tmp_path)
    reseed(monkeypatch, "KLENT", seed)
    names = run_python_blocks("docs/games.md")
    # The winning move leaves a multiple of four stones.
    assert names["move"] == 1 and names["moves"]["action"].numpy().tolist() == [1]
    assert names["searched"] == 0


@pytest.mark.slow
def test_the_page_on_sets_picks_the_best_of_more_jobs_than_it_has_seen(monkeypatch, seed):
    reseed(monkeypatch, "PPO", seed)
    names = run_python_blocks("docs/sets.md")
    assert names["agent"].act(names["many"]) == 30


@pytest.mark.slow
def test_the_page_on_a_loop_of_your_own_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_python_blocks("docs/own-loop.md")
    assert tfl.load("run").history["step"].tolist() == [500, 1_000, 1_500]


@pytest.mark.slow
def test_the_inventorys_policy_plays_with_tensorflow_alone(result_of, tmp_path, seed):
    result_of(
        f"train --config {ROOT}/examples/inventory.toml --steps 40000 --seed {seed} --out run"
    )
    playing = """
import sys
import numpy as np
import tensorflow as tf
from examples.inventory import Inventory

loaded, env = tf.saved_model.load("run/policy"), Inventory()
(seen, info), total, done = env.reset(seed=0), 0, False
while not done:
    inputs = {**seen, "action_mask": info["action_mask"]["supplier"]}
    outputs = loaded.signatures["serving_default"](**{k: np.array([x]) for k, x in inputs.items()})
    action = {key: outputs[f"action_{key}"].numpy()[0] for key in env.action_space}
    seen, reward, _, done, info = env.step(action)
    total += reward
print(total, "tfagents_lite" in sys.modules)
"""
    total, imported = python("-c", playing, cwd=tmp_path).stdout.split()
    assert imported == "False"
    assert float(total) == pytest.approx(result_of("eval run/policy --episodes 1")["mean_return"])


@pytest.mark.slow
def test_the_page_for_newcomers_runs():
    names = run_python_blocks("docs/migrating.md")
    assert names["history"].history["step"] == [2_000]
    assert next(iter(names["batches"])).observation["observation"].shape == (32, 4)


def test_the_manual_clones_from_a_dataset(monkeypatch, seed):
    reseed(monkeypatch, "Clone", seed)
    assert run_python_blocks("docs/imitation.md")["history"]["validation_accuracy"][-1] > 0.7


@pytest.mark.parametrize("atari", [False, True])
def test_every_command_in_the_manual_has_valid_flags(atari):
    if atari:  # The game decides which agent reads them.
        pytest.importorskip("ale_py")
    pages = "".join(page.read_text() for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")])
    lines = "".join(re.findall(r"```sh\n(.*?)```", pages, re.DOTALL)).replace("\\\n", " ")
    starters = re.findall(r"^\| [^|`]+ \| `([^`]*--(?:env|data) [^`]+)` \|", pages, re.M)
    lines += "".join(f"python train.py {flags}\n" for flags in starters)
    commands = re.findall(r"^(?:python (train|eval)\.py|tfagents-lite (\w+))(.*)", lines, re.M)
    assert len(commands) > 15
    for script, name, rest in commands:
        words, module = (
            shlex.split(rest, comments=True),
            import_module(f"tfagents_lite.cli.{script or name}"),
        )
        if {"--help", "--resume", "machine:Machine"} & set(words):
            continue
        if ("ALE/" in rest) != atari:
            continue
        if (script or name) in ("train", "sweep"):
            assert read_options(words, module._parser)[1]
        else:
            assert module._parser().read(words)


def test_the_readmes_python_runs(tmp_path, monkeypatch, seed):
    monkeypatch.chdir(tmp_path)
    reseed(monkeypatch, "PPO", seed)
    names = run_python_blocks("README.md")
    assert np.median(names["agent"].evaluate(20).returns) > 475
    assert names["action"].shape == (1,)


@pytest.mark.parametrize(
    ("module", "agent", "env_id", "preset"),
    [("Box2D", "PPO", "LunarLander-v3", "lunar-lander"), ("mujoco", "TD3", "Hopper-v5", None)],
)
def test_box2d_and_mujoco_get_their_presets_and_resume(module, agent, env_id, preset, tmp_path):
    pytest.importorskip(module, reason=f"needs the {module.lower()} extra")
    first = getattr(tfl, agent)(env_id, num_envs=2, eval_episodes=0, jit_compile=False)
    first.fit(300, verbose=False)
    first.save(tmp_path)
    second = tfl.load(tmp_path)
    assert run_of(second).preset == preset and not run_of(second).envs.broke_episodes
    assert gym.make(env_id).action_space.contains(second.act(second.spaces.observation.sample()))


@pytest.mark.slow
def test_each_stage_of_the_imitation_example_adds_to_the_return(tmp_path, seed):
    cloned, tuned, searched = imitate.main(tmp_path, games=100, seed=seed)
    assert cloned + 2 < tuned
    assert tuned + 2 < searched


def test_the_tasks_pages_run():
    np.testing.assert_allclose(run_python_blocks("docs/energy.md")["slopes"], [[-1, 0]], atol=1e-6)
    names = run_python_blocks("docs/focus.md")
    assert names["labels"].tolist() == names["scores"][:10].argmax(axis=1).tolist()


def test_the_page_on_logs_runs():
    names = run_python_blocks("docs/logs.md")
    assert names["offer"] == "call" and names["decision"].action == "discount"
    assert names["worth"].logged_value < names["worth"].low < 1 < names["worth"].high
