import pytest

from tfagents_lite import InputError
from tfagents_lite.core import files


def test_a_failed_write_leaves_the_old_folder_and_no_scratch(tmp_path):
    folder = tmp_path / "policy"
    folder.mkdir()
    (folder / "a").write_text("old")
    with pytest.raises(OSError, match="full"), files.replacing(folder) as scratch:
        scratch.mkdir()
        raise OSError("the disk is full")
    assert [path.name for path in tmp_path.rglob("*")] == ["policy", "a"]


def test_a_crash_between_the_two_renames_leaves_the_old_folder_findable(tmp_path):
    (tmp_path / ".policy.old").mkdir()
    assert files.current(tmp_path / "policy") == tmp_path / ".policy.old"


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "config.json").write_text('{"format_version": 99}')
    with pytest.raises(InputError, match=r"format_version 99.*Upgrade"):
        files.read_versioned(tmp_path / "config.json")
