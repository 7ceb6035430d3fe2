import contextlib
import csv

import pytest

import tfagents_lite as tfl
from tests.support import Counting, small
from tfagents_lite.storage.logs import CsvLog
from tfagents_lite.storage.rows import read_rows

COLUMNS = ["step", "loss", "seconds"]
CLEAN = "step,loss,seconds\n10,,1.0\n20,0.30000000000000004,2.5\n30,inf,3.5\n"
NOTED = {
    "in an editor": CLEAN.replace("seconds", "seconds,My note").replace("2.5", "2.5,déjà vu"),
    "without a heading": CLEAN.replace("2.5", "2.5,déjà vu"),
    "in a spreadsheet": "step;My note;loss;seconds\n10;;;1\n20;déjà vu;0,3;2,5\n30;7;9;3,5\n",
    "in the first column": "note,step,loss,seconds\n,10,,1\ndéjà vu,20,0.3,2.5\n,30,9,3.5\n",
}


def resumed(file, text, columns=COLUMNS, last_step=30, steps=(40,)):
    file.write_text(text, "cp1252")
    with contextlib.closing(CsvLog(file, columns, last_step)) as log:
        log.append(dict.fromkeys(columns, 0.5) | {"step": step} for step in steps)
    return list(csv.reader(file.read_text("utf-8").splitlines()))


@pytest.mark.parametrize("damage", ["", "40,0.", "\0\0\0\n", "40,0.1,4.5\n"])
def test_resuming_keeps_each_row_to_the_letter(damage, tmp_path):
    rows = resumed(tmp_path / "log.csv", CLEAN + damage)
    assert list(map(",".join, rows)) == [*CLEAN.split(), "40,0.5,0.5"]


@pytest.mark.parametrize("text", ["", "step,loss,seconds\n"])
def test_a_log_without_rows_is_begun_again(text, tmp_path):
    assert resumed(tmp_path / "log.csv", text) == [COLUMNS, ["40", "0.5", "0.5"]]


@pytest.mark.parametrize("kind", NOTED)
@pytest.mark.parametrize(("last_step", "steps"), [(30, [40]), (10, [20, 30, 40])])
def test_a_note_stays_with_its_step(kind, last_step, steps, tmp_path):
    file = tmp_path / "log.csv"
    rows = resumed(file, NOTED[kind], COLUMNS, last_step, steps)
    assert [row[0] for row in rows if row[3] == "déjà vu"] == ["20"]
    assert [row["step"] for row in read_rows(file)] == [10, 20, 30, 40]
    assert resumed(file, file.read_text("utf-8"), COLUMNS, 40, ()) == rows


def test_columns_may_come_and_go_between_runs(tmp_path):
    rows = resumed(tmp_path / "log.csv", CLEAN, ["step", "entropy", "seconds"])
    assert rows[0] == ["step", "entropy", "seconds", "loss"]
    assert rows[3:] == [["30", "", "3.5", "inf"], ["40", "0.5", "0.5", ""]]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("inf", "high", "line 4: loss must be a number"),
        ("10,,", "10,", "line 2: seconds must be a number"),
        ("2.5", "2,5", "line 3: there are 4 cells for 3 columns"),
        ("step", "when", "no column named step"),
    ],
)
def test_a_bad_log_is_refused_and_left_as_it_is(old, new, message, tmp_path):
    with pytest.raises(tfl.InputError, match=message):
        resumed(tmp_path / "log.csv", CLEAN.replace(old, new))
    assert (tmp_path / "log.csv").read_text() == CLEAN.replace(old, new)


def test_a_run_with_a_note_resumes(tmp_path):
    small("DQN", Counting, eval_every=10).fit(20, out=tmp_path, verbose=False)
    file = tmp_path / "metrics.csv"
    header, first, second = file.read_text().split()
    file.write_text(f"{header},note\n{first},a good start\n{second}\n")
    tfl.load(tmp_path, env=Counting).fit(10, out=tmp_path, verbose=False)
    notes = {row["step"]: row["note"] for row in csv.DictReader(file.read_text().splitlines())}
    assert notes == {"10": "a good start", "20": "", "30": ""}
