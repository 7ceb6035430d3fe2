import pytest

import tfagents_lite as tfl

TASK = """
from tests.support import Counting

class Task(Counting):
    def step(self, action):
        seen, _, *rest = super().step(action)
        return seen, {}, *rest
"""


@pytest.mark.slow
def test_a_sweep_notices_changed_code_and_loses_nothing_to_a_typo(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")

    def sweep(reward, seeds=1, **more):
        (tmp_path / "changing.py").write_text(TASK.format(reward))
        quick = {"steps": 8, "eval_episodes": 1, "jit_compile": False, "verbose": False}
        return tfl.sweep("dqn", "changing:Task", out=tmp_path / "out", seeds=seeds, **quick | more)

    def runs():
        return sorted(x.parent.name for x in tmp_path.rglob("policy"))

    assert sweep("1.0", seeds=2)["iqm"].tolist() == [3]
    with pytest.raises(tfl.InputError, match="module changing has changed"):
        sweep("5.0")
    with pytest.raises(tfl.TrainingError, match="1 of 1 trials failed"):
        sweep("a_typo", overwrite=True)
    assert runs() == ["seed-0", "seed-1"]
    assert sweep("5.0")["iqm"].tolist() == [15] and runs() == ["seed-0"]
