"""The settings of each standard algorithm."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from tfagents_lite.configs.actors import ActorConfig, CriticSettings
from tfagents_lite.configs.base import Config, ReplayConfig
from tfagents_lite.configs.games import CentralCriticSettings
from tfagents_lite.configs.groups import Activation, CriticOnlySettings
from tfagents_lite.configs.objectives import ObjectiveConfig
from tfagents_lite.configs.offline import Defaults, OfflineConfig
from tfagents_lite.configs.pixels import ATARI_SETTINGS
from tfagents_lite.configs.settings import KerasObject, setting
from tfagents_lite.errors import InputError

# The defaults for an environment were chosen on benchmarks/suite.py. These keep a log's plain.
_PLAIN_ON_A_LOG: Defaults = {
    **OfflineConfig.OFFLINE,
    "num_envs": 1,
    "n_step": 1,
    "learning_rate_decay_steps": 0,
}


@dataclass(frozen=True, kw_only=True)
class OffPolicyConfig(ReplayConfig, ObjectiveConfig):
    """What DQN, SAC and TD3 share."""

    TITLE = "replay"
    NOT_IN_GAMES = (*ObjectiveConfig.NOT_IN_GAMES, "hindsight")

    hindsight: bool = setting(False, "Replay steps with goals that were achieved later.")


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
        **_PLAIN_ON_A_LOG,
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
            _check_sequences(self, ["end_on_life_loss", "first_priority", "hindsight"])


def _check_sequences(config: "DQNConfig | TwinCriticConfig", excluded: Sequence[str]) -> None:
    if config.burn_in >= config.sequence_length:
        raise InputError("burn_in leaves no step to learn from. Raise sequence_length.")
    for name in excluded:
        if getattr(config, name) != getattr(type(config), name):
            raise InputError(f"recurrent does not go with {name}. Drop one.")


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
            _check_sequences(self, ["hindsight", "network", "critic_network"])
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
        **_PLAIN_ON_A_LOG,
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


@dataclass(frozen=True, kw_only=True)
class PolicyGradientConfig(ActorConfig):
    """What PPO, Reinforce and ActorCritic share."""

    activation: Activation = "tanh"
    normalize_rewards: bool | None = True
    max_grad_norm: float | None = 0.5

    entropy_weight: float | None = setting(
        0.0, "Weight of the entropy bonus; none for one that fades, where it helps.", at_least=0
    )
    normalize_advantages: bool = setting(True, "Standardise advantages within each batch.")
    bounds_weight: float = setting(
        1.0, "Weight of the penalty on a mean action outside its Box.", at_least=0
    )


@dataclass(frozen=True, kw_only=True)
class PPOConfig(
    PolicyGradientConfig, ObjectiveConfig, CriticSettings, CentralCriticSettings, CriticOnlySettings
):
    NOT_IN_GAMES = (*ObjectiveConfig.NOT_IN_GAMES, "critic_only")
    # The last item of a schedule or a tour counts as much as the first.
    PICKING: ClassVar[dict[str, Any]] = {"discount": 0.999, "gae_lambda": 0.8}

    num_envs: int = 8
    activation: Activation = "silu"
    layer_norm: bool = True
    bfloat16: bool | None = None
    muon: bool = True
    learning_rate_decay_steps: int | None = None
    max_grad_norm: float | None = 1.0
    initial_std: float = 0.8
    entropy_weight: float | None = None
    bounds_weight: float = 0.01

    rollout_steps: int | None = setting(
        None, "Steps of each environment in a rollout; none for 2,048 in all.", at_least=1
    )
    epochs: int | None = setting(
        None,
        "Passes over each rollout; none for 6, with fewer and smaller steps under noise.",
        at_least=1,
        at_most=10_000,
    )
    batch_size: int = setting(256, "Samples in each gradient step.", at_least=1)
    gae_lambda: float = setting(0.95, "Lambda of the advantage estimate.", at_least=0, at_most=1)
    clip_range: float = setting(0.2, "How far the probability ratio may move from 1.", above=0)
    target_kl: float | None = setting(
        None, "Leave a rollout once the policy has moved this far from it.", above=0
    )
    value_weight: float = setting(0.5, "Weight of the critic's loss.", at_least=0)


@dataclass(frozen=True, kw_only=True)
class ReinforceConfig(PolicyGradientConfig):
    UNUSED: ClassVar[tuple[str, ...]] = ("critic_network",)

    steps: int = 300_000
    learning_rate: float | KerasObject = 3e-3

    batch_size: int = setting(4, "Episodes in each update.", at_least=1)
    trajectory_steps: int = setting(
        1_000, "A longer episode is learned from in pieces of this length.", at_least=1
    )


@dataclass(frozen=True, kw_only=True)
class ActorCriticConfig(ReinforceConfig, CriticSettings):
    UNUSED = ()

    critic_learning_rate: float | None = setting(
        None, "The critic's learning rate; none for the actor's.", at_least=0
    )
