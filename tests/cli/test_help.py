from dataclasses import dataclass
from typing import Any

import pytest

from tfagents_lite.cli.flags import Parser
from tfagents_lite.configs import registry
from tfagents_lite.configs.help_groups import grouped
from tfagents_lite.configs.q_learning import DQNConfig
from tfagents_lite.configs.settings import setting, settings_of


@pytest.mark.parametrize("agent", registry.AGENTS)
def test_a_dozen_settings_come_first_and_each_is_shown_once(agent):
    config_class = registry.config_class(agent)
    groups = [[each.name for each in group] for group in grouped(config_class, "own").values()]
    assert len(groups[0]) == 12 and {"steps", "learning_rate"} < set(groups[0])
    used = settings_of(config_class).keys() - config_class.UNUSED
    assert sorted(name for group in groups for name in group) == sorted(used)


def test_a_new_setting_finds_its_group_and_an_object_is_named_as_text():
    @dataclass(frozen=True, kw_only=True)
    class Mine(DQNConfig):
        teacher: Any = setting(None, "A model.")

    groups = grouped(Mine, "own")
    titles = {each.name: title for title, group in groups.items() for each in group}
    assert [titles[name] for name in ("teacher", "double", "n_step", "workers", "activation")] == [
        *("own", "own", "replay", "the environment", "the networks")
    ]
    parser = Parser("train")
    parser.add_settings("own", groups["own"])
    assert parser.read(["--teacher", "my_models:make"]) == {"teacher": "my_models:make"}
    assert "--teacher OBJECT" in parser.format_help() and "module:attribute" in parser.format_help()
