"""The settings of the policy-gradient agents, with the switches of the thesis."""

from dataclasses import dataclass

from tfagents_lite.configs import policy_gradients
from tfagents_lite.configs.actors import ActorConfig, CriticSettings
from tfagents_lite.configs.settings import setting
from tfagents_lite.errors import InputError


@dataclass(frozen=True, kw_only=True)
class FineTuningConfig(ActorConfig):
    """They build on the run in `init`."""

    TITLE = "fine-tuning"

    transfer: bool = setting(True, "Start from init's weights. Without, init only teaches.")
    updates: bool = setting(True, "Learn. Without, the run only plays and logs.")
    greedy: bool = setting(False, "Take the best action in training, not a sampled one.")
    search: float | None = setting(
        None, "Search in training where no action has this probability.", above=0, at_most=1
    )
    relative_reward: bool = setting(
        False, "Subtract from the last reward what init's policy earns from the same start."
    )
    distill: bool = setting(False, "Charge each step for its distance from init's policy.")
    distill_weight: float = setting(1.0, "Largest weight of that charge.", at_least=0)
    distill_temperature: float = setting(5.0, "Softens both policies first.", above=0)
    distill_window: int = setting(
        20, "Episodes whose mean return sets the weight.", at_least=1, at_most=1_000_000
    )
    teacher_return: float | None = setting(
        None, "The mean return at which the weight is 0; none measures init's own."
    )

    @property
    def starts_from_init(self) -> bool:
        return bool(self.init) and self.transfer

    @property
    def encoder_is_frozen(self) -> bool:
        return not self.updates or super().encoder_is_frozen

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("relative_reward", "distill"):
            if getattr(self, name) and not self.init:
                raise InputError(f"{name} needs a teacher. Name its run with init.")


@dataclass(frozen=True, kw_only=True)
class PPOConfig(policy_gradients.PPOConfig, FineTuningConfig):
    CRITIC_SHAPE = (*CriticSettings.CRITIC_SHAPE, "relative_reward")


@dataclass(frozen=True, kw_only=True)
class ReinforceConfig(policy_gradients.ReinforceConfig, FineTuningConfig):
    pass


@dataclass(frozen=True, kw_only=True)
class ActorCriticConfig(policy_gradients.ActorCriticConfig, FineTuningConfig):
    CRITIC_SHAPE = (*CriticSettings.CRITIC_SHAPE, "relative_reward")
