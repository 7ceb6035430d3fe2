"""The settings of PPO, Reinforce and ActorCritic."""

from dataclasses import dataclass
from typing import Any, ClassVar

from tfagents_lite.configs.actors import ActorConfig, CriticSettings
from tfagents_lite.configs.games import CentralCriticSettings
from tfagents_lite.configs.groups import Activation, CriticOnlySettings
from tfagents_lite.configs.objectives import ObjectiveConfig
from tfagents_lite.configs.settings import KerasObject, setting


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
