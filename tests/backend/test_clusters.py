"""Against real Ray, on loopback."""

import contextlib
import ipaddress
import json
import os
import signal
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

import tfagents_lite as tfl
from tests.support import ROOT, Counting, assert_same_arrays, learned_state, python, small
from tfagents_lite.backend import clusters
from tfagents_lite.envs.gym.remote import RayPool
from tfagents_lite.storage import checkpoints

ray = pytest.importorskip("ray", reason="needs the ray extra")


@pytest.fixture(autouse=True)
def disconnect(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    yield
    ray.shutdown()


@pytest.mark.slow
def test_a_sweep_loses_a_node_and_ends_as_its_single_runs_do(tmp_path, monkeypatch):
    from ray.cluster_utils import Cluster

    monkeypatch.setenv("TFAGENTS_LITE_CACHE", str(tmp_path / "cache"))
    settings = {"steps": 150_000, "eval_every": 0, "checkpoint_every": 10_000, "hidden_units": 8}
    flags = [f"--{name}={value}" for name, value in settings.items()]
    with clusters.privately(), contextlib.ExitStack() as stack:
        cluster = Cluster(enable_token_auth=False)
        stack.callback(cluster.shutdown)
        size = {"num_cpus": 1, "object_store_memory": 2**27}
        _, second = (cluster.add_node(include_dashboard=False, **size) for _ in range(2))
        assert cluster.address.startswith("127.0.0.1:")
        command = ["-m", "tfagents_lite", "sweep", "--no-preset", "--seeds", 2, "--json"]
        process = python(*command, *flags, "--out", tmp_path, "--ray", cluster.address, wait=False)
        stack.callback(process.kill)

        raylet = psutil.Process(second.all_processes["raylet"][0].process.pid)
        while process.poll() is None and not any(map(has_checkpointed, raylet.children())):
            time.sleep(0.05)
        for each in [*raylet.children(recursive=True), raylet]:  # as when the power fails
            with contextlib.suppress(psutil.NoSuchProcess):
                each.kill()
        cluster.remove_node(second, allow_graceful=False)
        output, errors = process.communicate(timeout=240)

    assert (process.returncode, json.loads(output)["done"]) == (0, 2), errors
    logs = "".join(log.read_text() for log in tmp_path.rglob("train.log"))
    assert "was lost" in errors and logs.count("Resuming from step") == 1
    for seed in range(2):
        alone = tfl.DQN("CartPole-v1", preset=None, seed=seed, eval_episodes=0, **settings)
        alone.fit(verbose=False)
        swept = tfl.load(tmp_path / "CartPole-v1" / f"seed-{seed}")
        assert_same_arrays(learned_state(alone), learned_state(swept))


def has_checkpointed(worker):
    with contextlib.suppress(psutil.Error):
        for file in worker.open_files():
            if file.path.endswith("train.log"):
                return max(checkpoints.listed(Path(file.path).with_name("checkpoints")), default=0)
    return False


@pytest.mark.slow
def test_remote_environments_stay_private_and_outlive_their_actors(tmp_path, caplog):
    settings = {"num_envs": 2, "env_backend": "gymnasium", "steps": 150}
    remote = small("DQN", "CartPole-v1", ray="local", **settings)
    remote.fit(50, verbose=False)
    processes = psutil.Process().children(recursive=True)
    listening = [c for p in [psutil.Process(), *processes] for c in connections(p)]
    addresses = [ipaddress.ip_address(c.laddr.ip.removeprefix("::ffff:")) for c in listening]
    assert addresses and all(address.is_loopback for address in addresses)
    commands = {process: command_of(process) for process in processes}
    assert not any("dashboard.py" in command for command in commands.values())

    actor = next(p for p, command in commands.items() if command.startswith("ray::Worker"))
    actor.send_signal(signal.SIGKILL)
    remote.fit(100, verbose=False)
    assert caplog.text.count("is being replaced") == 1 and "cut short" not in caplog.text
    local = small("DQN", "CartPole-v1", **settings)
    local.fit(150, verbose=False)
    assert_same_arrays(learned_state(local), learned_state(remote))
    remote.save(tmp_path)
    remote.close()

    config = tmp_path / "config.json"
    config.write_text(config.read_text().replace('"local"', '"127.0.0.1:1"'))
    assert tfl.load(tmp_path).config.ray is None and "give ray" in caplog.text

    class Forgetful(Counting):
        def reset(self, **arguments):
            self.offset = os.getpid()
            return super().reset(**arguments)

        def step(self, action):
            return os._exit(1) if action else super().step(action)

    pool, stay = RayPool([lambda: Forgetful(9)], 1, "local"), {0: np.int64(0)}
    pool.reset({0: 0})
    last = pool.step(stay)[0][0]
    os.kill(int(last[0]) - 1, signal.SIGKILL)
    assert pool.step(stay)[0][:4] == (last, 0, False, True)
    with pytest.raises(tfl.TrainingError, match="died 4 times"):
        for _ in range(3):
            pool.reset({0: 0}), pool.step({0: np.int64(1)})


def connections(process):
    with contextlib.suppress(psutil.Error):
        return [c for c in process.net_connections() if c.status == psutil.CONN_LISTEN]
    return []


def command_of(process):
    with contextlib.suppress(psutil.Error):
        return " ".join(process.cmdline())
    return ""
