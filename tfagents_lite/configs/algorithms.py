"""The settings of each standard algorithm."""

from dataclasses import dataclass
from typing import Literal

from tfagents_lite.configs.base import ReplayConfig
from tfagents_lite.configs.settings import setting


@dataclass(frozen=True, kw_only=True)
class DQNConfig(ReplayConfig):
    train_every: int = 4
    max_grad_norm: float | None = 10.0

    epsilon_start: float = setting(1.0, "First rate of random actions.", at_least=0, at_most=1)
    epsilon_end: float = setting(0.05, "Last rate of random actions.", at_least=0, at_most=1)
    epsilon_decay_steps: int = setting(10_000, "Steps over which that rate falls.", at_least=0)

    target_update_every: int = setting(250, "Steps between moves of the target.", at_least=1)
    target_update_rate: float = setting(
        1.0, "How far the target moves towards the network; 1 copies it.", above=0, at_most=1
    )
    loss: Literal["huber", "squared"] = setting("huber", "Loss on the TD error.")
    double: bool = setting(True, "Choose the next action with the network, not the target.")
    dueling: bool = setting(False, "Estimate a state's value and its advantages apart.")
