"""What an earlier release stored still opens, whole. What a later one stores is refused."""

import json
import shutil
from collections import Counter

import numpy as np
import pytest

import tfagents_lite as tfl
from tests.support import AGENTS, ROOT, Cue, Lives, assert_same_arrays, learned_state, small
from tfagents_lite.configs import registry
from tfagents_lite.configs.settings import settings_of, values_as_json
from tfagents_lite.core import files, state
from tfagents_lite.experiments.journal import Journal
from tfagents_lite.storage import checkpoints, run_folder

FIXTURES = ROOT / "tests" / "fixtures"
FORMAT_1 = FIXTURES / "format-1"
RUNS = [*AGENTS[:6], "Clone", "tuned", "frozen", "pictures", "PlannerTD3", "Shaping"]
SINCE_FORMAT_2 = [
    *RUNS,
    "self-play",
    "PQN",
    "rainbow",
    "own",
    "texts",
    "goals",
    "stacked",
    "IQL",
    "Bandit",
]
ENVS = {"Clone": Cue, "tuned": Cue, "IQL": Cue, "Bandit": Cue}
ENVS |= {"pictures": Lives, "normalized-pictures": Lives}


@pytest.fixture(params=range(1, files.FORMAT_VERSION + 1))
def stored(request):
    return FIXTURES / f"format-{request.param}"


def expected(folder):
    return json.loads((folder.parent / "expected.json").read_text())[folder.stem]


def assert_acts_as_stored(actor, folder):
    observation = dict(np.load(folder / "observation.npz"))
    memory = actor.initial_state(observation)
    acted = actor.act(observation, state=memory)
    action = acted if memory is None else acted[0]
    np.testing.assert_allclose(action, expected(folder)["action"], atol=1e-5)


def opened(folder):
    """The agent and its arrays, and those of the checkpoint. Environments' are left out, since
    their replay may differ in its last bits on another machine."""
    agent = tfl.load(folder, env=ENVS.get(folder.name))
    assert agent.steps == expected(folder)["steps"]
    assert_acts_as_stored(agent, folder)
    arrays = state.snapshot(agent), checkpoints.read_newest(folder / "checkpoints")
    left_out = ("envs", "_run/envs", "format_version")
    return agent, *(
        {k: x for k, x in each.items() if not k.startswith(left_out)} for each in arrays
    )


@pytest.mark.parametrize("name", [*SINCE_FORMAT_2, "normalized-pictures"])
def test_a_run_of_format_2_loads_whole_and_trains_on(name):
    agent, held, written = opened(FIXTURES / "format-2" / name)
    assert_same_arrays(written, {path: held[path] for path in written})
    assert not agent.config.muon and agent.config.learning_rate_decay_steps is not None
    if name in ("DQN", "SAC", "PPO"):
        updates = int(agent.clock.updates)
        agent.fit(16, verbose=False)
        assert int(agent.clock.updates) > updates


@pytest.mark.parametrize("name", [*SINCE_FORMAT_2, "muon", "limited", "KLENT"])
def test_a_run_of_the_present_format_loads_whole_under_the_same_names(name):
    _, held, written = opened(FIXTURES / f"format-{files.FORMAT_VERSION}" / name)
    assert_same_arrays(written, held)


@pytest.mark.parametrize("name", RUNS)
def test_a_run_of_format_1_loses_no_array_and_changes_only_when_it_is_trained_on(name, tmp_path):
    run = shutil.copytree(FORMAT_1 / name, tmp_path / name)
    shutil.copy(FORMAT_1 / "expected.json", tmp_path)
    files = {file: file.read_bytes() for file in run.rglob("*") if file.is_file()}
    agent, held, written = opened(run)
    assert files == {file: file.read_bytes() for file in run.rglob("*") if file.is_file()}

    written.pop("metrics/sums")  # all zero, since each was saved straight after a row
    if name != "tuned":
        assert written.pop("record/warmup_episodes") == 0
    for path in written.keys() & held.keys() if name != "frozen" else ():
        np.testing.assert_array_equal(held[path], written[path])
    ours, theirs = (
        Counter((x.shape, x.tobytes()) for x in each.values()) for each in (held, written)
    )
    assert not theirs - ours

    if name in ("DQN", "tuned", "pictures", "Clone"):  # one of each way to learn
        updates, steps = int(agent.clock.updates), agent.steps
        agent.fit(16, out=run, verbose=False)
        assert int(agent.clock.updates) > updates and agent.steps >= steps + 16
        assert json.loads((run / "config.json").read_text())["format_version"] == 3
        assert_same_arrays(learned_state(agent), learned_state(tfl.load(run, ENVS.get(name))))


def test_format_1_gives_frozen_weights_their_places_and_replay_its_names():
    _, held, written = opened(FORMAT_1 / "frozen")  # of 8 weights, the first 2 are frozen
    for slot in range(8):
        np.testing.assert_array_equal(held[f"target/{slot}"], written[f"target/{(slot - 2) % 8}"])
        moments = written[f"optimizer/squares/{slot - 2}"] if slot > 1 else 0
        np.testing.assert_array_equal(held[f"optimizer/squares/{slot}"], moments)
    for number, column in [(0, "observation/observation"), (2, "reward"), (5, "truncated")]:
        ours = held[f"feed/replay/columns/{column}"]
        np.testing.assert_array_equal(ours, written[f"feed/replay/{number}"])


def test_format_1_takes_its_history_from_its_log_and_can_start_another_run(tmp_path):
    run = shutil.copytree(FORMAT_1 / "tuned", tmp_path / "run")
    (run / "metrics.csv").write_text("step,eval_return\n20,0.5\n40,\n60,1\n")
    earlier = tfl.load(run, Cue)
    assert earlier.history.fillna(9).to_dict("list") == {"step": [20, 40], "eval_return": [0.5, 9]}
    later = small("ActorCritic", Cue, init=run, hidden_units=8)
    assert_same_arrays(*(state.snapshot([x.policy, x.critic]) for x in (earlier, later)))


def test_a_planner_without_a_margin_can_start_another_run():
    earlier = tfl.load(FORMAT_1 / "PlannerTD3")
    later = tfl.PlannerTD3("District-v0", init=FORMAT_1 / "PlannerTD3")
    assert later.config.margin is None and later.config.staging and not earlier.config.staging
    assert_same_arrays(*(state.snapshot([x.policy.network]) for x in (earlier, later)))


@pytest.mark.portable
@pytest.mark.parametrize("name", ["SAC", "Clone"])
def test_a_stored_policy_acts(name, stored):
    assert_acts_as_stored(tfl.load_policy(stored / name / "policy"), stored / name)


def test_a_stored_policy_reads_text():
    folder = FIXTURES / "format-2" / "texts"
    assert_acts_as_stored(tfl.load_policy(folder / "policy"), folder)


def test_stored_demonstrations_and_branches_open(stored):
    assert tfl.Demonstrations.load(stored / "demonstrations.npz").steps == 36
    focus, known = tfl.BranchFocus.load(stored / "focus.npz"), expected(stored / "focus.npz")
    np.testing.assert_allclose(focus.transform(np.array(known["cells"])), known["scores"])


def test_a_stored_sweep_is_found_complete(stored, result_of, tmp_path):
    shutil.copytree(stored / "sweep", "sweep")
    shutil.copy(stored / "sweep.toml", tmp_path)
    result = result_of("sweep --config sweep.toml --out sweep")
    assert result["done"] == 2 and not list(tmp_path.rglob("train.log"))
    (best,) = result["best"].values()
    assert best["mean_return"] == result["configurations"][0]["iqm"] > 0


@pytest.mark.parametrize(
    ("file", "load"),
    [
        ("sweep/sweep.json", lambda root: Journal(root / "sweep", "dqn")),
        ("SAC/config.json", lambda root: tfl.load(root / "SAC")),
        ("SAC/checkpoints/step-000000000040.npz", lambda root: tfl.load(root / "SAC")),
        (
            "SAC/policy/assets.extra/tfagents_lite.json",
            lambda root: tfl.load_policy(root / "SAC/policy"),
        ),
        ("demonstrations.npz", lambda root: tfl.Demonstrations.load(root / "demonstrations.npz")),
        ("focus.npz", lambda root: tfl.BranchFocus.load(root / "focus.npz")),
    ],
)
def test_a_newer_format_is_refused(file, load, tmp_path):
    path = shutil.copytree(FORMAT_1, tmp_path / "copy") / file
    newer = {"format_version": files.FORMAT_VERSION + 1}
    if path.suffix == ".json":
        path.write_text(json.dumps(json.loads(path.read_text()) | newer))
    else:
        np.savez(path, **dict(np.load(path)) | newer)
    with pytest.raises(tfl.InputError, match="Upgrade tfagents_lite"):
        load(tmp_path / "copy")


def test_a_setting_that_a_stored_run_lacks_has_the_default_of_its_day():
    """Whoever changes a default must say, in the migrations, what older runs did."""
    defaults = json.loads((FIXTURES / "format-2" / "defaults.json").read_text())
    for file in FIXTURES.glob("format-[12]/*/config.json"):
        stored, read = json.loads(file.read_text()), run_folder.read_config(file.parent)
        declared = settings_of(registry.config_class(stored["agent"]))
        now = values_as_json({name: each.default for name, each in declared.items()})
        then = {"muon": False} | defaults[stored["agent"]]
        for name in now.keys() & then.keys() - stored["settings"].keys() - {"network"}:
            assert (now | read["settings"])[name] == then[name], (file, name)
        assert read["settings"]["learning_rate_decay_steps"] is not None
