"""The settings of DQN and PQN."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

from tfagents_lite.configs.base import Config
from tfagents_lite.configs.objectives import ObjectiveConfig
from tfagents_lite.configs.off_policy import PLAIN_ON_A_LOG, OffPolicyConfig, check_sequences
from tfagents_lite.configs.offline import Defaults, OfflineConfig
from tfagents_lite.configs.settings import setting
from tfagents_lite.errors import InputError


@dataclass(frozen=True, kw_only=True)
class QLearningConfig(ObjectiveConfig):
    """What DQN and PQN share."""

    SHAPE = (*Config.SHAPE, "dueling")
    UNUSED = ("critic_network",)

    bfloat16: bool | None = None

    epsilon_start: float = setting(1.0, "First rate of random actions.", at_least=0, at_most=1)
    epsilon_end: float = setting(0.02, "Last rate of random actions.", at_least=0, at_most=1)
    epsilon_decay_steps: int | None = setting(
        None, "Steps over which that rate falls; none for a fifth of the run.", at_least=0
    )

    dueling: bool = setting(False, "Estimate a state's value and its advantages apart.")


@dataclass(frozen=True, kw_only=True)
class DQNConfig(QLearningConfig, OffPolicyConfig, OfflineConfig):
    SHAPE = (
        *(*QLearningConfig.SHAPE, "recurrent", "recurrent_units"),
        *("atoms", "value_range", "quantiles", "noisy"),
    )
    NOT_ON_A_LOG = (*OfflineConfig.NOT_ON_A_LOG, "hindsight", "recurrent", "atoms")
    SCALED_RANGE = (-10.0, 10.0)  # of the atoms, where there is no value_range
    OFFLINE: ClassVar[Defaults] = {
        **PLAIN_ON_A_LOG,
        "cql_weight": 0.1,
        "target_update_rate": 0.01,
        "train_every": 4,
        "epsilon_start": 0.05,
        "epsilon_end": 0.05,
    }

    normalize_rewards: bool | None = setting(
        None, "Divide rewards by their running size; none, unless a setting is in their units."
    )
    num_envs: int = 8
    layer_norm: bool = True
    learning_rate_decay_steps: int | None = None
    batch_size: int = 128
    buffer_size: int = 200_000
    train_every: int = 8
    n_step: int = 3
    max_grad_norm: float | None = 10.0

    target_update_every: int | None = setting(
        None, "Steps between moves of the target; none for 250, or 1 if they are soft.", at_least=1
    )
    target_update_rate: float = setting(
        1.0, "How far the target moves towards the network; 1 copies it.", above=0, at_most=1
    )
    loss: Literal["huber", "squared"] = setting("squared", "Loss on the TD error.")
    double: bool = setting(True, "Choose the next action with the network, not the target.")
    atoms: int | None = setting(
        None, "Learn the probabilities of this many returns (C51).", at_least=2, at_most=1_001
    )
    value_range: Sequence[float] | None = setting(
        None, "The lowest and highest atom; none turns on normalize_rewards, for -10 and 10."
    )
    quantiles: int | None = setting(
        None, "Learn this many quantiles of the return (QR-DQN).", at_least=2, at_most=500
    )
    noisy: bool = setting(False, "Explore by learned noise in the dense layers' weights too.")
    munchausen: bool = setting(False, "Add the policy's log-probability to soft targets.")
    cql_weight: float = setting(
        0.0, "Hold down the values of actions that were not taken (CQL); 0.1 with data.", at_least=0
    )
    first_priority: Literal["largest", "td-error"] = setting(
        "largest", "A new transition's priority: the largest so far, or its own TD error."
    )

    recurrent: bool = setting(False, "Add a GRU, and learn from batch_size stored sequences.")
    recurrent_units: int = setting(64, "Width of that GRU.", at_least=1, at_most=65_536)
    sequence_length: int = setting(16, "Steps in each sequence.", at_least=1, at_most=10_000)
    burn_in: int = setting(2, "Its first steps, which only refresh the stored state.", at_least=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        atoms, bounds = self.atoms, self.value_range
        if atoms and self.quantiles:
            raise InputError("Give atoms or quantiles, not both. Set the other to none.")
        if bounds is not None and not (len(bounds) == 2 and bounds[0] < bounds[1]):
            raise InputError(f"value_range must be a lowest and a highest return, got {bounds}.")
        if atoms and not bounds:
            object.__setattr__(self, "normalize_rewards", True)
        elif self.normalize_rewards is None:
            object.__setattr__(self, "normalize_rewards", not (bounds or self.munchausen))
        if self.recurrent:
            check_sequences(self, ["end_on_life_loss", "first_priority", "hindsight"])


@dataclass(frozen=True, kw_only=True)
class PQNConfig(QLearningConfig):
    steps: int | None = 300_000
    num_envs: int = 16
    normalize_rewards: bool | None = True
    layer_norm: bool = True
    muon: bool = True
    learning_rate_decay_steps: int | None = None
    max_grad_norm: float | None = 10.0

    rollout_steps: int | None = setting(
        None, "Steps of each environment in a rollout; none for 1,024 in all.", at_least=1
    )
    epochs: int = setting(4, "Passes over each rollout.", at_least=1, at_most=10_000)
    batch_size: int = setting(256, "Samples in each gradient step.", at_least=1)
    q_lambda: float = setting(
        0.8, "Lambda of the returns; 0 for one-step Q-learning.", at_least=0, at_most=1
    )
