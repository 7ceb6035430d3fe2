import gc
import json
import logging
import os
import signal
import sys
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["TFAGENTS_LITE_CACHE"] = ""
# Most tests compile for longer than they run. Set XLA_FLAGS, even to nothing, for XLA's usual code.
os.environ.setdefault(
    "XLA_FLAGS", "--xla_backend_optimization_level=0 --xla_cpu_parallel_codegen_split_count=1"
)
os.environ |= {"MLFLOW_DISABLE_TELEMETRY": "true", "ORT_DISABLE_TELEMETRY": "1"}
os.environ.setdefault("SDL_VIDEODRIVER", "dummy")

import pytest
import tensorflow as tf
from hypothesis import settings

from tfagents_lite.cli import main

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts without it
tf.config.threading.set_intra_op_parallelism_threads(1)
tf.config.threading.set_inter_op_parallelism_threads(2)  # one test needs two, even on one core
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=15, database=None)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--seed", type=int, default=0, help="the seed of the tests marked learning")
    parser.addoption("--rest", action="store_true", help="leave out those that passed last time")


PASSED = set()


def pytest_runtest_logreport(report):
    if report.when == "call" and report.passed:
        PASSED.add(report.nodeid)


def pytest_sessionfinish(session):
    if not hasattr(session.config, "workerinput") and hasattr(session.config, "cache"):
        session.config.cache.set("tests/passed", sorted(PASSED))


def pytest_collection_modifyitems(config, items):
    if config.getoption("rest"):
        passed = set(config.cache.get("tests/passed", []))
        items[:] = [item for item in items if item.nodeid not in passed]


def pytest_itemcollected(item):
    if "seed" in item.fixturenames:
        item.add_marker("learning")
        if hasattr(item, "callspec") and any(item.callspec.indices.values()):
            item.add_marker("slow")  # `make test` has time for only the first case of each


CRASHED = set()


@pytest.hookimpl(optionalhook=True)
def pytest_handlecrashitem(crashitem, report, sched):
    """After thousands of XLA programs, a process may die in libgcc's unwinder. Try once more."""
    if crashitem not in CRASHED:
        CRASHED.add(crashitem)
        sched.mark_test_pending(crashitem)
        report.outcome = "crashed"


def pytest_report_teststatus(report):
    return ("crashed and run again", "C", "CRASHED") if report.outcome == "crashed" else None


def pytest_collection_finish():
    gc.freeze()  # or each full collection would look through all of TensorFlow


@pytest.fixture(scope="session", autouse=True)
def own_state_folder(tmp_path_factory):
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture(scope="session")
def seed(pytestconfig):
    """For each test whose claim rests on chance. It must hold on any: try -m learning --seed 1."""
    return pytestconfig.getoption("seed")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command in an empty folder, and undo what it does to the process."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    log = logging.getLogger("tfagents_lite")
    for name, value in [("handlers", []), ("propagate", True)]:
        monkeypatch.setattr(log, name, value)
    yield lambda command: (main(command.split()), *capsys.readouterr())
    log.setLevel(logging.NOTSET)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)


@pytest.fixture
def result_of(run):
    """What a command that must succeed prints with --json."""

    def result(command):
        code, output, errors = run(f"{command} --json")
        assert code == 0, errors
        return json.loads(output)

    return result


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("TFAGENTS_LITE_DATA"):
        pytest.skip("needs the public data sets: name their folder in TFAGENTS_LITE_DATA")
    return Path(os.environ["TFAGENTS_LITE_DATA"])
