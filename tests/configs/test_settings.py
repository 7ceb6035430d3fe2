import numpy as np
import pytest

from tfagents_lite import InputError
from tfagents_lite.configs import presets, registry
from tfagents_lite.configs.q_learning import DQNConfig
from tfagents_lite.configs.settings import read_settings


@pytest.mark.parametrize("spelling", [100000, 1e5, "1e5", "100_000", " 100000", np.int64(100000)])
def test_counts_read_alike(spelling):
    steps = DQNConfig(steps=spelling).steps
    assert (steps, type(steps)) == (100_000, int)


@pytest.mark.parametrize("spelling", [[64, 32], ["64", "32"], "64,32", "[64, 32]", ["64,32"]])
def test_lists_read_alike(spelling):
    assert DQNConfig(hidden_units=spelling).hidden_units == (64, 32)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("discount", 1.5, "discount must be a number, at least 0 and at most 1, got 1.5"),
        ("learning_rate", "nan", "learning_rate must be a number"),
        ("steps", 2.5, "steps must be a whole number"),
        ("steps", "1e999999999", "steps must be a whole number"),
        ("steps", True, "steps must be a whole number"),
        ("hidden_units", [64, 0], "at least 1"),
        ("double", "maybe", "true or false"),
        ("loss", "l1", "one of huber, squared"),
        ("learning_rat", 1, "Did you mean learning_rate"),
    ],
)
def test_bad_values_are_named(name, value, message):
    with pytest.raises(InputError, match=message):
        read_settings(DQNConfig, {name: value})


def test_settings_win_over_the_preset_and_that_over_defaults():
    tuned = presets.presets_of("dqn")["cartpole"]
    config = presets.resolve(DQNConfig, "dqn", "cartpole", {"steps": 7})
    assert (config.steps, config.dueling) == (7, tuned["dueling"])
    assert tuned["dueling"] != DQNConfig().dueling


def test_a_preset_is_chosen_by_id_or_by_name():
    assert presets.choose_preset("dqn", "CartPole-v1", "auto") == "cartpole"
    assert presets.choose_preset("dqn", "Other-v0", "auto") is None
    assert presets.choose_preset("dqn", "Other-v0", "cartpole") == "cartpole"
    assert presets.choose_preset("dqn", "CartPole-v1", None) is None


@pytest.mark.parametrize("agent", registry.AGENTS)
def test_every_preset_is_a_valid_config(agent):
    for name, tuned in presets.presets_of(agent).items():
        config = presets.resolve(registry.config_class(agent), agent, name, {})
        assert config.steps == tuned.get("steps", registry.config_class(agent).steps)


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("steps", "100.000", None),
        ("steps", "1.000.000", None),
        ("hidden_units", ["1,024"], None),
        ("hidden_units", ["64", "2,500"], None),
        ("hidden_units", ["16,064"], None),
        ("hidden_units", ["256,256"], (256, 256)),
        ("hidden_units", ["64,128,8"], (64, 128, 8)),
        ("steps", "1.5e3", 1500),
        ("discount", "1.000", 1),
    ],
)
def test_a_mark_that_may_separate_thousands_is_refused(name, text, value):
    if value is None:
        with pytest.raises(InputError, match=f"{name} is ambiguous"):
            read_settings(DQNConfig, {name: text})
    else:
        assert read_settings(DQNConfig, {name: text}) == {name: value}
