import json
import math
from pathlib import Path

import gymnasium as gym
import keras
import numpy as np
import pytest
from scipy import stats

import tfagents_lite as tfl
from tests.support import Counting, small
from tfagents_lite.core import files
from tfagents_lite.experiments.comparison import iqm_interval


def write_run(folder, seed, returns, env="Task-v0", **settings):
    folder = Path(folder, f"seed-{seed}")
    folder.mkdir(parents=True)
    settings = {"seed": seed, "steps": 20, "learning_rate": 0.1, **settings}
    description = {
        "id": str(folder),
        "agent": "dqn",
        "env": env,
        "spaces": {},
        "settings": settings,
    }
    files.write_versioned(folder / "config.json", description)
    rows = "".join(f"{10 * n},,{x},0.5\n" for n, x in enumerate(returns, 1))
    (folder / "metrics.csv").write_text("step,loss,eval_return,eval_std\n" + rows)
    return folder


def test_the_interval_agrees_with_scipys_bootstrap():
    returns = np.random.default_rng(1).exponential(10, 21)
    reference = stats.bootstrap(
        [returns],
        lambda x, axis: stats.trim_mean(x, 0.25, axis),
        method="percentile",
        random_state=0,
    )
    iqm, *interval = iqm_interval(returns)
    assert iqm == pytest.approx(stats.trim_mean(returns, 0.25))
    np.testing.assert_allclose(interval, reference.confidence_interval, rtol=0.08)


def test_runs_are_grouped_by_what_sets_them_apart(result_of):
    for seed, last in enumerate([0, 10, 20, 1000]):  # the middle half is 10 and 20
        write_run("runs/slow", seed, [1, last], eval_every=seed)
        write_run("runs/fast", seed, [2, 50], learning_rate=0.5)
    write_run("runs/fast", 9, [7], learning_rate=0.5)
    write_run("runs/other", 0, [3, 4], env="$Other$")

    table = tfl.compare("runs", "runs/fast")
    assert table[["env", "configuration", "finished", "runs", "iqm"]].values.tolist() == [
        ["$Other$", "dqn", True, 1, 4],
        ["Task-v0", "dqn learning_rate=0.5", True, 4, 50],
        ["Task-v0", "dqn learning_rate=0.1", True, 4, 15],
        ["Task-v0", "dqn learning_rate=0.5", False, 1, 7],
    ]
    assert math.isnan(table.low[0]) and (table.low[1], table.high[1]) == (50, 50)
    curves = tfl.learning_curves("runs")
    slow = curves[curves.configuration == "dqn learning_rate=0.1"]
    assert slow[["step", "iqm"]].values.tolist() == [[10, 1], [20, 15]]
    shown = result_of("compare runs")
    assert shown["configurations"] == json.loads(table.to_json(orient="records"))
    assert Path("runs/comparison.png").read_bytes()[1:4] == b"PNG"


def test_a_setting_that_an_older_run_lacks_had_its_default(tmp_path):
    write_run(tmp_path, 0, [1, 2])
    write_run(tmp_path, 1, [1, 4], double=True, hidden_units=[64, 64], device="gpu")
    write_run(tmp_path, 2, [1, 9], double=False)
    assert tfl.compare(tmp_path)[["configuration", "runs", "iqm"]].values.tolist() == [
        ["dqn double=false", 1, 9],
        ["dqn double=true", 2, 3],
    ]


def test_keras_configs_go_by_their_class_and_a_fingerprint(tmp_path):
    def model(skip_from):
        layers = [keras.Input((2,))]
        for _ in range(3):
            layers.append(keras.layers.Dense(2)(layers[-1]))
        return keras.Model(layers[0], keras.layers.Add()([layers[skip_from], layers[-1]]))

    for seed, skip_from in enumerate([1, 1, 2]):  # Keras names each one's layers anew
        config = keras.saving.serialize_keras_object(model(skip_from))
        write_run(tmp_path / "models", seed, [1, skip_from], network=config)
    first = tmp_path / "models" / "seed-0" / "config.json"
    description = json.loads(first.read_text())
    description["network"] = description["settings"].pop("network")  # as in format 1
    first.write_text(json.dumps(description))
    table = tfl.compare(tmp_path / "models")
    assert table[["runs", "iqm"]].values.tolist() == [[1, 2], [2, 1]]
    assert table.configuration.str.fullmatch(r"dqn network=Functional#\w{8}").all()

    decay = keras.saving.serialize_keras_object(keras.optimizers.schedules.CosineDecay(0.1, 9))
    write_run(tmp_path / "rates", 0, [1, 2], learning_rate=decay)
    write_run(tmp_path / "rates", 1, [1, 1])
    names = tfl.compare(tmp_path / "rates").configuration.str.partition("#")[0]
    assert names.tolist() == ["dqn learning_rate=CosineDecay", "dqn learning_rate=0.1"]


@pytest.mark.parametrize(
    ("steps", "record", "finished"),
    [
        (None, {"elapsed": 30.2}, True),
        (None, {"elapsed": 29.0}, False),
        (None, {"elapsed": 3.0, "stopped": True}, True),
        (20, {"elapsed": 3.0}, True),
        (50, {"elapsed": 30.2}, True),
        (50, {"elapsed": 3.0}, False),
    ],
)
def test_a_run_with_minutes_is_finished_by_the_clock(steps, record, finished, tmp_path):
    run = write_run(tmp_path, 0, [1, 2], steps=steps, minutes=0.5)
    (run / "checkpoints").mkdir()
    arrays = {f"_run/record/{k}": v for k, v in ({"stopped": False} | record).items()}
    np.savez(run / "checkpoints" / "step-000000000020.npz", **arrays)
    assert tfl.compare(run).finished.tolist() == [finished]


def drawn(axes):
    return {line.get_label(): line.get_xydata().tolist() for line in axes.lines}


def test_plot_draws_one_run_or_compares_several(tmp_path):
    runs = [write_run(tmp_path / "a", seed, [1, 2 + 2 * seed]) for seed in range(2)]
    write_run(tmp_path / "b", 0, [5, 6], learning_rate=0.5)
    returns, spread = tfl.plot(runs[1], metrics="eval_std").axes
    assert drawn(returns) == {"evaluation ± 1 s.d.": [[10, 1], [20, 4]]}
    assert list(drawn(spread).values()) == [[[10, 0.5], [20, 0.5]]]

    figure = tfl.plot(runs, str(tmp_path / "b"), out=tmp_path / "all.svg")
    assert drawn(figure.axes[0]) == {
        "dqn learning_rate=0.5 (1 run)": [[10, 5], [20, 6]],
        "dqn learning_rate=0.1 (2 runs)": [[10, 1], [20, 3]],
    }
    assert figure._repr_png_()[1:4] == b"PNG" and "2 runs" in (tmp_path / "all.svg").read_text()
    for given, options, cause in [
        ([], {}, "at least one"),
        (tfl.compare(tmp_path), {}, "got a DataFrame"),
        (runs, {"metrics": ["loss"]}, "for one run"),
        (runs[0], {"out": tmp_path / "plot.txt"}, "Name a .png"),
    ]:
        with pytest.raises(tfl.InputError, match=cause):
            tfl.plot(given, **options)


def test_plot_draws_agents_over_all_their_fits():
    periods = {"eval_every": 5, "eval_episodes": 1, "jit_compile": False}
    agents = [small("DQN", Counting(5), seed=seed, **periods) for seed in range(2)]
    with pytest.raises(tfl.InputError, match="Call fit first"):
        tfl.plot(agents[0])
    for agent, fits in zip(agents, ([5, 5], [10]), strict=True):
        for steps in fits:
            agent.fit(steps, verbose=False)
    (axes,) = tfl.plot(agents[0]).axes
    assert axes.get_title() == "dqn on Counting"
    assert list(drawn(axes).values()) == [[[5, 5], [10, 5]]] * 2
    assert drawn(tfl.plot(agents).axes[0]) == {"dqn (2 runs)": [[5, 5], [10, 5]]}


def test_a_log_that_a_spreadsheet_saved_reads_the_same(tmp_path):
    run = write_run(tmp_path, 0, [1.25, 2.5])
    clean, text = tfl.learning_curves(run), (run / "metrics.csv").read_text()
    resaved = text.replace(",", ";").replace(".", ",").replace("\n", "\r\n")
    spaced = text.replace(",", ", ").replace("_", " ") + ",,,\n"
    for content in (
        resaved.encode("utf-16"),
        spaced.encode(),
        text.rstrip().encode(),
        f"{text}30,,9".encode(),
    ):
        (run / "metrics.csv").write_bytes(content)
        assert tfl.learning_curves(run).equals(clean)


def test_a_run_without_evaluations_is_played_and_plotted(run):
    small("DQN", Counting, env_args={"length": 5}).fit(4, out="run", verbose=False)
    assert tfl.compare("run").iqm.tolist() == [5]
    assert run("plot run --metrics loss epsilon --out more.svg")[0] == 0
    assert "epsilon" in Path("more.svg").read_text()
    for command, cause in [
        ("plot run --metrics los", "Did you mean loss?"),
        ("plot .", "compare draws several"),
        ("plot run --out run/metrics.csv", "Name a .png"),
        ("compare run/policy", "holds no run"),
        ("compare run nowhere", "no folder nowhere"),
    ]:
        code, _, errors = run(command)
        assert code == 2 and cause in errors


def test_unnamed_environments_stay_apart_and_a_callback_finishes_a_run(tmp_path):
    periods = {"eval_every": 3, "eval_episodes": 1, "jit_compile": False}
    for name, env in [("a", Counting(5)), ("b", gym.wrappers.ClipReward(Counting(5), 0, 0.5))]:
        stop = keras.callbacks.EarlyStopping("eval_return", mode="max", patience=1)
        agent = small("DQN", env, **periods)
        agent.fit(30, out=tmp_path / name, callbacks=[stop], verbose=False)
    assert tfl.compare(tmp_path)[["env", "finished", "steps", "iqm"]].values.tolist() == [
        ["Counting", True, 6, 5],
        ["Counting in ClipReward", True, 6, 2.5],
    ]
    assert agent.fit(verbose=False).history["step"][-1] == 30
