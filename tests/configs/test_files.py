import pytest

from tfagents_lite import InputError
from tfagents_lite.configs.base import Config
from tfagents_lite.configs.files import read_config_file
from tfagents_lite.configs.q_learning import DQNConfig

CLEAN = "steps = 100000\nlearning_rate = 0.001\n"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.toml", CLEAN.encode("utf-8-sig")),
        ("a.toml", CLEAN.encode("utf-16")),
        ("a.toml", CLEAN.replace("\n", "\r\n").encode()),
        ("a.toml", b"steps = 1e5\nlearning-rate = 1e-3"),
        ("a.toml", b"# caf\xe9\nSteps = 100_000\nlearning_rate = '0.001'"),
        ("a.JSON", b'\xef\xbb\xbf{"steps": 1e5, "learning-rate": 0.001}'),
        ("a.json", b'{"steps": 100_000, "learning_rate": 0.001}'),
        ("a.txt", b'{"steps": "100_000", "learning_rate": 0.001}'),
    ],
)
def test_files_as_people_save_them_read_like_a_clean_one(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    config = DQNConfig(**read_config_file(tmp_path / name))
    assert config == DQNConfig(steps=100_000, learning_rate=0.001)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_value_keeps_its_accents(encoding, tmp_path):
    (tmp_path / "a.toml").write_text('out = "runs/été €"', encoding)
    assert read_config_file(tmp_path / "a.toml") == {"out": "runs/été €"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("steps = 1\nseed 3", "line 2"),
        ("n-step = 1\nn_step = 2", "n_step is set twice"),
        ('{"seed": 1, "seed": 2}', "seed is set twice"),
        ("#" * 2**21, "over 1 MiB"),
        ("", "is empty"),
    ],
    ids=range(5),
)
def test_bad_files_are_refused_with_the_cause(tmp_path, content, message):
    (tmp_path / "a.toml").write_text(content)
    with pytest.raises(InputError, match=message):
        read_config_file(tmp_path / "a.toml")


@pytest.mark.parametrize("text", ["steps = 100.000\ndiscount = 1.000", '{"steps": 100.000}'])
def test_a_count_with_a_point_between_thousands_is_refused(text, tmp_path):
    (tmp_path / "run.cfg").write_text(text)
    values = read_config_file(tmp_path / "run.cfg")
    with pytest.raises(InputError, match=r"steps is ambiguous as 100\.000\. Write 100000 or 100"):
        Config(**values)
    assert Config(**values | {"steps": 5}).steps == 5
