"""The settings of IQL."""

from collections.abc import Sequence
from dataclasses import dataclass

from tfagents_lite.configs.actors import ActorConfig
from tfagents_lite.configs.offline import OfflineConfig
from tfagents_lite.configs.settings import setting


@dataclass(frozen=True, kw_only=True)
class IQLConfig(OfflineConfig, ActorConfig):
    UNUSED = (
        *("recurrent", "recurrent_units", "context", "context_encoder", "context_dropout"),
        *("simulations", "search_exploration", "search_temperature"),
    )

    normalize_rewards: bool | None = True
    hidden_units: Sequence[int] = (128, 128)
    batch_size: int = 256

    expectile: float = setting(
        0.8,
        "Expectile of the value regression: 0.5 fits the mean of Q, and near 1 its maximum.",
        at_least=0.5,
        at_most=0.999,
    )
    advantage_weight: float = setting(
        3.0, "How much the actor prefers better actions, by deviation; 0 clones.", at_least=0
    )
    target_update_rate: float = setting(
        0.01, "How far the targets move towards the networks each time.", above=0, at_most=1
    )
