"""The settings of the planner."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from tfagents_lite.configs.base import Config
from tfagents_lite.configs.games import GameSettings
from tfagents_lite.configs.pixels import PixelSettings
from tfagents_lite.configs.settings import KerasObject, setting, settings_of
from tfagents_lite.errors import InputError

HIGHEST_PRICE, HIGHEST_MARGIN = 10.0, 4.0


@dataclass(frozen=True, kw_only=True)
class PlannerTD3Config(Config):
    """The planner's settings. Its weights are relative to that of a kWh of ramping."""

    SHAPE = (
        *Config.SHAPE,
        "workday_pair",
        "margin",
        "learn_weights",
        "learn_forecasts",
        "max_starts",
        "tariff_weight",
    )
    UNUSED = (
        *("normalize_rewards", "normalize_observations", "num_envs", "workers", "ray"),
        *("hidden_units", "activation", "layer_norm", "critic_network", "torso", "jit_compile"),
        *("store_info", *settings_of(PixelSettings), *settings_of(GameSettings)),
    )
    DEFAULT_ENV = "District-v0"
    BEST_BY = None

    steps: int = 8_760
    eval_every: int = 730
    eval_episodes: int = 0  # it is judged online, and an episode is the whole data set
    discount: float = 0.95
    learning_rate: float | KerasObject = 0.05

    # The planner
    warmup_days: int = setting(14, "Days for which the rule acts at first.", at_least=1)
    identify: bool = setting(False, "Find capacities by experiment, and see no thermal loads.")
    coordinated: bool = setting(True, "Plan the district's ramping and peak, not each building's.")
    dispatch: Literal["adaptive", "day-ahead"] = setting(
        "adaptive", "Plan anew every hour, or once at midnight."
    )
    horizon: Literal["rolling", "midnight"] = setting("rolling", "Plan 24 hours, or to midnight.")
    peak_weight: float = setting(1.5, "Weight of a day's peak.", at_least=0)
    record_weight: float = setting(10.0, "Weight of exceeding the recent weeks' peak.", at_least=0)
    smoothing_weight: float = setting(3.0, "Weight of squared ramps.", at_least=0)
    effort_weight: float = setting(0.08, "Weight of squared actions.", above=0)
    end_weight: float = setting(1.0, "Weight of the squared miss of the end state.", at_least=0)
    export_weight: float = setting(5.0, "Weight of a kWh that is fed into the grid.", at_least=0)
    tariff_weight: float = setting(0.3, "Weight of the real tariff, if there is one.", at_least=0)
    tank_target: float = setting(
        0.75, "Initial goal for tanks' final charge.", at_least=0.2, at_most=0.8
    )
    adapt_to_batteries: bool = setting(
        True, "With no tanks, start from a quarter of the margin and plan to fill the batteries."
    )
    prices: Sequence[float] = setting(
        (0.45,),
        "Initial virtual price of imports: one number, or one for each hour.",
        at_least=0,
        at_most=HIGHEST_PRICE,
    )
    margin: float | None = setting(
        1.6,
        "Initial margin on the loads, in standard deviations of forecast error, or none.",
        at_least=0,
        at_most=HIGHEST_MARGIN,
    )
    staging: bool = setting(True, "Run devices at zero or full power, so tanks take up surprises.")
    max_starts: int | None = setting(
        4, "Starts in a day after which a chiller is kept running; none sets no limit.", at_least=1
    )
    move_blocking: bool = setting(True, "Plan later hours in steps of 2 and 3, which is quicker.")

    # Learning
    meta_episode_days: int = setting(4, "Days between rounds of learning.", at_least=1)
    replay_days: int = setting(30, "Whole days that replay holds.", at_least=2, at_most=3_660)
    batch_size: int = setting(12, "Hours in each fit of a critic, and each actor step.", at_least=1)
    gradient_steps: int = setting(3, "Actor steps in a round; 0 turns learning off.", at_least=0)
    rollouts: int = setting(
        8, "Days that each actor step replays; 0 uses the critic alone.", at_least=0, at_most=256
    )
    change_cost: float = setting(
        0.016, "Gain in score that the replays must promise for a unit of change.", at_least=0
    )
    learn_weights: bool = setting(True, "Learn the weights of peaks, smoothing and effort too.")
    learn_forecasts: bool = setting(True, "Learn what the forecasts miss, with a small network.")
    critic_ridge: float = setting(1.0, "Pull of each critic towards its target copy.", above=0)
    target_update_rate: float = setting(
        0.25, "How far targets move each round.", above=0, at_most=1
    )
    workday_pair: bool = setting(False, "Learn separately for workdays and for other days.")
    snapshot_every: int = setting(730, "Hours between snapshots of what is learned.", at_least=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.prices) not in (1, 24):
            raise InputError(f"prices must be 1 or 24 numbers, got {len(self.prices)}.")
        if self.identify and self.warmup_days < 6:
            raise InputError("identify experiments at night, so warmup_days must be 6 or more.")
