"""The settings of SAC and TD3."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

from tfagents_lite.configs.base import Config
from tfagents_lite.configs.groups import CriticOnlySettings
from tfagents_lite.configs.off_policy import PLAIN_ON_A_LOG, OffPolicyConfig, check_sequences
from tfagents_lite.configs.offline import Defaults, OfflineConfig
from tfagents_lite.configs.pixels import ATARI_SETTINGS
from tfagents_lite.configs.settings import KerasObject, setting
from tfagents_lite.errors import InputError


@dataclass(frozen=True, kw_only=True)
class TwinCriticConfig(OffPolicyConfig, CriticOnlySettings):
    """What SAC and TD3 share."""

    SHAPE = (
        *(*Config.SHAPE, "critic_units", "batch_norm"),
        *("action_emphasis", "num_critics", "quantiles"),
        *("recurrent", "recurrent_units", "critic_only"),
    )
    UNUSED = ATARI_SETTINGS
    NOT_IN_GAMES = (*OffPolicyConfig.NOT_IN_GAMES, "critic_only")

    num_envs: int = 8
    normalize_rewards: bool | None = True
    hidden_units: Sequence[int] = (128, 128)
    layer_norm: bool = True  # Ant hardly learns without it, and it bears a quick target
    bfloat16: bool | None = None
    learning_rate: float | KerasObject = 8e-4
    learning_rate_decay_steps: int | None = None
    batch_size: int = 128
    train_every: int = 2
    n_step: int = 3  # such returns are biased by the policy that took them, so replay is short

    critic_units: Sequence[int] | None = setting(
        None, "Widths of the critics' layers; none for hidden_units.", at_least=1, at_most=65_536
    )
    batch_norm: bool = setting(False, "Renormalise the input and each hidden layer by batch.")
    action_emphasis: float | None = setting(
        3.0, "In a critic's input, an action's length as a multiple of an observation's.", above=0
    )
    num_critics: int = setting(2, "Critics that learn side by side.", at_least=1, at_most=100)
    quantiles: int | None = setting(
        None, "Quantiles of the return in each critic; none for its mean.", at_least=2, at_most=500
    )
    drop_quantiles: int = setting(
        2, "Highest quantiles left out of the target, for each critic.", at_least=0
    )
    pessimism: Literal["always", "after-termination"] = setting(
        "after-termination", "When the lower critic or quantiles count, in place of their mean."
    )
    target_critics: bool = setting(True, "Bootstrap from slow copies of the critics.")
    critic_learning_rate: float | None = setting(
        None, "The critics' learning rate; none for the actor's.", at_least=0
    )
    target_update_rate: float = setting(
        0.02, "How far the targets move towards the networks each time.", above=0, at_most=1
    )
    policy_delay: int = setting(2, "Critic updates for each update of the actor.", at_least=1)
    discount_warmup_steps: int = setting(
        0, "Steps over which replay's discount rises from its square, half the horizon.", at_least=0
    )
    weight_averaging: float = setting(
        0.0,
        "The policy's weights are their mean over about this last share of training.",
        at_least=0,
        at_most=1,
    )
    noise: Literal["gaussian", "ou"] = setting(
        "gaussian", "Exploration noise: independent, or Ornstein-Uhlenbeck."
    )
    noise_memory: float = setting(
        20.0, "Steps of an episode over which ou noise forgets its past.", above=0
    )

    recurrent: bool = setting(False, "Give the actor and the critics one GRU as their memory.")
    recurrent_units: int = setting(32, "Width of that GRU.", at_least=1, at_most=65_536)
    sequence_length: int = setting(
        8, "Steps in each of the stored sequences that make up a batch.", at_least=1, at_most=10_000
    )
    burn_in: int = setting(1, "Its first steps, which only refresh the stored state.", at_least=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.recurrent:
            check_sequences(self, ["hindsight", "network", "critic_network"])
        if (self.quantiles or math.inf) <= self.drop_quantiles:
            raise InputError("drop_quantiles leaves no quantile. Make it less than quantiles.")


@dataclass(frozen=True, kw_only=True)
class SACConfig(TwinCriticConfig):
    normalize_rewards: bool | None = setting(
        None, "Divide rewards by their running size; none, unless the temperature is fixed."
    )

    temperature: float = setting(0.01, "Weight of entropy; its first value if learned.", above=0)
    learn_temperature: bool = setting(True, "Adjust the temperature to reach target_entropy.")
    target_entropy: float | None = setting(
        None, "Of actions scaled to [-1, 1]; none for entropy_per_action times their number."
    )
    entropy_per_action: float | None = setting(
        None, "Target entropy for each number in an action; none falls from 0 to -3 over the run."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.normalize_rewards is None:
            object.__setattr__(self, "normalize_rewards", self.learn_temperature)


@dataclass(frozen=True, kw_only=True)
class TD3Config(TwinCriticConfig, OfflineConfig):
    NOT_ON_A_LOG = (*OfflineConfig.NOT_ON_A_LOG, "hindsight", "recurrent", "critic_only")
    OFFLINE: ClassVar[Defaults] = {
        **PLAIN_ON_A_LOG,
        "bc_weight": 0.4,
        "layer_norm": False,
        "action_emphasis": None,
        "pessimism": "always",
        "learning_rate": 1e-3,
        "target_update_rate": 0.005,
        "train_every": 1,
        "noise_std": 0.1,
    }

    target_update_rate: float = 0.04  # the targets move only on the actor's turns

    bc_weight: float = setting(
        0.0, "Keep the actor near the actions that were taken (TD3+BC); 0.4 with data.", at_least=0
    )
    noise_std: float = setting(0.2, "Spread of the noise on actions in [-1, 1].", at_least=0)
    target_noise_std: float = setting(0.2, "Spread of the noise on target actions.", at_least=0)
    target_noise_clip: float = setting(0.5, "Largest size of that noise.", at_least=0)
