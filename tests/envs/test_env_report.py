import types

import numpy as np
import pytest

import tfagents_lite as tfl
from tests.support import Counting, uncompiled
from tfagents_lite.configs.base import Config
from tfagents_lite.envs.source import EnvSource
from tfagents_lite.storage import run_folder
from tfagents_lite.verdicts.verdict import Verdict


class Sales(list):
    """It is false while it is empty."""

    def figures(self):
        return {"sold": sum(self)}

    def summary(self):
        return ""

    def write(self, folder):
        pass

    def snapshot(self):
        return {"sales": np.array(self)}

    def restore(self, arrays):
        self[:] = arrays["sales"].tolist()


def batch_with(**attributes):
    env = Counting()
    vars(env).update(attributes)
    return EnvSource(env, Config()).for_training(0)


@pytest.mark.parametrize("name", ["env_report", "ledger"])
def test_a_report_goes_on_from_its_checkpoint(name):
    first, second = batch_with(**{name: Sales([2, 3])}), batch_with(**{name: Sales()})
    second.restore(first.snapshot())
    assert second.env_report.figures() == {"sold": 5}


@pytest.mark.parametrize(("report", "said"), [(Sales(), "own report scores"), (None, "not known")])
def test_the_verdict_of_a_run_with_no_evaluation_points_to_its_report(report, said, tmp_path):
    env = Counting()
    env.env_report = report
    uncompiled("DQN", env, eval_episodes=0).fit(9, out=tmp_path, verbose=False)
    assert said in Verdict.read(tmp_path).findings[0]


def test_a_report_that_lacks_a_method_is_refused_and_another_ledger_is_left_alone():
    partial = types.SimpleNamespace(figures=dict, summary=str, write=print)
    with pytest.raises(tfl.InputError, match="lacks snapshot, restore"):
        batch_with(env_report=partial)
    assert batch_with(ledger=[1, 2]).env_report is None


def test_the_winner_of_a_race_keeps_its_report(tmp_path):
    names = ["config.json", "report/kpis.csv", "report/sales/monday.csv"]
    for name in names:
        (tmp_path / "winner" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "winner" / name).write_text(name)
    run_folder.move(tmp_path / "winner", tmp_path)
    assert [(tmp_path / name).read_text() for name in names] == names
