"""--track mlflow, against a real store."""

import shutil

import numpy as np
import pytest

import tfagents_lite as tfl
from tests.support import Counting, uncompiled

mlflow = pytest.importorskip("mlflow", reason="needs the mlflow extra")


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("store")


@pytest.fixture
def client(store, monkeypatch, request):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{store}/mlflow.db")
    monkeypatch.chdir(store)
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", request.node.name)
    return mlflow.MlflowClient()


def only_run(client, request):
    (run,) = client.search_runs(client.get_experiment_by_name(request.node.name).experiment_id)
    return run, [(x.step, x.value) for x in client.get_metric_history(run.info.run_id, "episodes")]


@pytest.mark.slow
def test_a_resumed_run_goes_on_in_the_same_mlflow_run(client, result_of, request, tmp_path):
    flags = "--env tests.support:Counting --no-jit-compile --eval-every 6 --eval-episodes 1"
    flags += " --num-envs 1"
    result_of(f"train dqn {flags} --steps 12 --track mlflow --out first")
    shutil.copytree("first", "killed")
    result_of("train --resume first --steps 18")
    result_of("train --resume killed --steps 24")  # makes the row of step 18 again
    run, episodes = only_run(client, request)
    assert episodes == [(6, 2), (12, 4), (18, 6), (24, 8)]
    assert (run.info.run_name, run.info.status) == ("first", "FINISHED")
    assert (run.data.params["steps"], run.data.tags["steps"]) == ("12", "24")
    assert run.data.params["agent"] == "dqn" and run.data.metrics["eval_return"] == 3
    policy = tfl.load_policy(client.download_artifacts(run.info.run_id, "policy", tmp_path))
    assert policy.description["exported_at_step"] == 24
    model = mlflow.pyfunc.load_model(f"runs:/{run.info.run_id}/policy")
    assert model.predict({"observation": np.float32([[0]])})["action"] == policy.act([0.0])


def test_a_store_that_fails_costs_a_warning_and_no_row(client, monkeypatch, request, caplog):
    log, calls = mlflow.log_metrics, iter(range(100))
    monkeypatch.setattr(
        mlflow, "log_metrics", lambda *a, **k: log(*a, **k) if next(calls) else 1 / 0
    )
    uncompiled("DQN", Counting, track="mlflow", eval_every=3).fit(6, verbose=False)
    run, episodes = only_run(client, request)
    assert episodes == [(3, 1), (6, 2)] and caplog.text.count("MLflow was not updated") == 1
    assert [x.path for x in client.list_artifacts(run.info.run_id)] == ["policy"]

    monkeypatch.setenv("MLFLOW_TRACKING_URI", "nosuch://store")
    with pytest.raises(tfl.InputError, match="MLflow cannot be used"):
        uncompiled("DQN", Counting, track="mlflow").fit(6, verbose=False)


def test_a_child_joins_its_parents_experiment_and_no_two_columns_share_a_key(client):
    class Telling(tfl.DQN):
        def figures(self):
            return {"a/b": 1.0, "a:b": 2.0, "a_b": 3.0}

    experiment = client.create_experiment("the parent's")
    with mlflow.start_run(experiment_id=experiment):
        agent = Telling(Counting, jit_compile=False, eval_episodes=0, track="mlflow")
        agent.fit(8, verbose=False)
    (child,) = (x for x in client.search_runs(experiment) if x.data.metrics)
    figures = {key: x for key, x in child.data.metrics.items() if key.startswith("a_b")}
    assert sorted(figures.values()) == [1, 2, 3] and figures["a_b"] == 3
