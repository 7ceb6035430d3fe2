import pytest
import tensorflow as tf

from tfagents_lite.cli import xla_cache


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TFAGENTS_LITE_CACHE", str(tmp_path))
    monkeypatch.setenv("TF_XLA_FLAGS", "")
    monkeypatch.setattr(xla_cache, "_LEAST_FREE", 0)
    monkeypatch.setattr(xla_cache, "_in_use", None)
    (folder := tmp_path / xla_cache._compiler()).mkdir(mode=0o700)
    return folder


@pytest.mark.parametrize(("mode", "used"), [(0o700, True), (0o777, False)])
def test_compiled_programs_that_others_could_write_are_not_used(folder, mode, used):
    folder.chmod(mode)
    xla_cache.switch_on()
    assert bool(xla_cache._in_use) == used


def test_a_program_that_another_run_is_writing_is_left_alone(folder):
    whole, cut, begun = (folder / f"xla_compile_cache__{x}" for x in ("1.pb", "2.pb", "3.pbx.tmp"))
    whole.write_text("a program"), cut.touch(), begun.touch()

    xla_cache.switch_on()
    assert set(folder.iterdir()) == {whole, begun}
    xla_cache.clear_after(tf.errors.DataLossError(None, None, "damaged"))
    assert set(folder.iterdir()) == {begun}
