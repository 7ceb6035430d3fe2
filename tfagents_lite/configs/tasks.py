"""The settings of the agents in `tasks/`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from tfagents_lite.configs.base import Config
from tfagents_lite.configs.settings import KerasObject, read_settings, setting
from tfagents_lite.errors import InputError

HIGHEST_PRICE, HIGHEST_MARGIN = 10.0, 4.0
REPORT_TABLES = ("district.csv",)  # what tasks add to a run folder, beside report/


@dataclass(frozen=True, kw_only=True)
class PlannerTD3Config(Config):
    """Weights are relative to that of a kWh of ramping."""

    SHAPE = (*Config.SHAPE, "workday_pair", "margin", "learn_weights")
    UNUSED = (
        *("normalize_rewards", "clip_rewards", "normalize_observations"),
        *("hidden_units", "activation", "layer_norm", "critic_network", "torso", "jit_compile"),
        *("frame_stack", "categories"),
    )
    DEFAULT_ENV = "District-v0"
    BEST_BY = None

    steps: int = 8_760
    eval_every: int = 730
    eval_episodes: int = 0  # it is judged online, and an episode is the whole data set
    discount: float = 0.95
    learning_rate: float | KerasObject = 0.05

    # The planner
    warmup_days: int = setting(14, "First days, under the rule-based controller.", at_least=1)
    identify: bool = setting(False, "Find capacities by experiment, and see no thermal loads.")
    coordinated: bool = setting(True, "Plan the district's ramping and peak, not each building's.")
    dispatch: Literal["adaptive", "day-ahead"] = setting(
        "adaptive", "Plan anew every hour, or once at midnight."
    )
    horizon: Literal["rolling", "midnight"] = setting("rolling", "Plan 24 hours, or to midnight.")
    peak_weight: float = setting(2.0, "Weight of a day's peak.", at_least=0)
    record_weight: float = setting(10.0, "Weight of passing the last weeks' peak.", at_least=0)
    smoothing_weight: float = setting(5.0, "Weight of squared ramps.", at_least=0)
    effort_weight: float = setting(0.3, "Weight of squared actions.", above=0)
    end_weight: float = setting(1.0, "Weight of the squared miss of the end state.", at_least=0)
    prices: Sequence[float] = setting(
        (0.3,),
        "First virtual prices: one, or one for each hour.",
        at_least=0,
        at_most=HIGHEST_PRICE,
    )
    margin: float | None = setting(
        None,
        "First margin on the loads, in deviations of the forecasts' error; none keeps none.",
        at_least=0,
        at_most=HIGHEST_MARGIN,
    )
    staging: bool = setting(False, "Run devices at zero or full power, so tanks take up surprises.")
    move_blocking: bool = setting(False, "Plan later hours in steps of 2 and 3, which is quicker.")

    # Learning
    meta_episode_days: int = setting(4, "Days between rounds of learning.", at_least=1)
    replay_days: int = setting(60, "Whole days that replay holds.", at_least=2, at_most=3_660)
    batch_size: int = setting(12, "Hours in each fit of a critic, and each actor step.", at_least=1)
    gradient_steps: int = setting(3, "Actor steps in each round; 0 freezes zeta.", at_least=0)
    rollouts: int = setting(
        0, "Days that each actor step replays; 0 asks the critic alone.", at_least=0, at_most=256
    )
    learn_weights: bool = setting(False, "Learn the weights of peaks, smoothing and effort too.")
    critic_ridge: float = setting(1.0, "Pull of each critic towards its target copy.", above=0)
    target_update_rate: float = setting(
        0.25, "How far targets move each round.", above=0, at_most=1
    )
    workday_pair: bool = setting(False, "Learn apart for workdays and for other days.")
    snapshot_every: int = setting(730, "Hours between snapshots of what is learned.", at_least=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.prices) not in (1, 24):
            raise InputError(f"prices must be 1 or 24 numbers, got {len(self.prices)}.")
        if self.num_envs != 1 or self.spread:
            raise InputError("The planner runs one district. Drop num_envs, workers and ray.")
        if self.identify and self.warmup_days < 6:
            raise InputError("identify needs its nights. Raise warmup_days to 6 or more.")


@dataclass(frozen=True, kw_only=True)
class FocusSettings:
    """The parameters of `BranchFocus` that are also flags of the focus command."""

    method: Literal["graph", "mended", "published"] = setting(
        "graph", "Foci on the neighbour graph, or Gaussian ones by our formulas or the paper's."
    )
    dimensions: int | None = setting(
        None, "Leading columns to use; none for 2, or all that are named.", at_least=1, at_most=100
    )
    foci: int = setting(8, "Foci of each agent, and the most branches.", at_least=2, at_most=64)
    smallest_branch: float = setting(
        0.015, "Least share of the cells in a branch of the graph.", at_least=0.002, at_most=0.5
    )
    fraction: float = setting(
        0.125, "Share of the cells in a Gaussian focus.", above=0, at_most=0.9
    )
    bins: int = setting(15, "Bins of each histogram.", at_least=2, at_most=256)
    spread_weight: float = setting(1.0, "Weight of the penalty on wide Gaussian foci.", at_least=0)
    agents: int = setting(3, "Agents that are trained independently.", at_least=1, at_most=1_000)
    episodes: int | None = setting(
        None, "Episodes for each agent, at most; none for the method's own.", at_least=0
    )
    overlap: float = setting(
        0.25, "Merge Gaussian foci whose top cells overlap by more.", at_least=0, at_most=1
    )

    @classmethod
    def of(cls, **values: Any) -> "FocusSettings":
        return cls(**read_settings(cls, values))


@dataclass(frozen=True, kw_only=True)
class ShapingConfig(Config):
    """An episode is one throw. Rounds are whole, so `steps` may be passed."""

    SHAPE = (*Config.SHAPE, "signed_log")
    UNUSED = (
        *("normalize_rewards", "clip_rewards", "normalize_observations"),
        *("num_envs", "workers", "ray", "torso", "frame_stack"),
    )
    DEFAULT_ENV = "ThrowingArm-v0"
    BEST_BY = "hit_rate"

    episodes: int | None = 117_000
    eval_every: int = 1  # so after each round
    eval_episodes: int = 1_000
    checkpoint_every: int | None = 1
    learning_rate: float | KerasObject = 3e-3
    normalize_observations: bool = False  # it scales them itself

    round_throws: int = setting(11_700, "Throws in each round.", at_least=40, at_most=200_000)
    pool_size: int = setting(120_000, "Throws that the pool holds.", at_least=1, at_most=5_000_000)
    greedy_share: float = setting(0.9, "Of an explorer's moves.", at_least=0, at_most=1)
    explorer_noise: float = setting(
        0.5, "Relative noise on the noisy explorers' moves.", at_least=0
    )
    neutral_band: float = setting(0.05, "Rewards nearer to 0 are neutral.", at_least=0, at_most=0.9)

    threshold: float | None = setting(
        None, "First threshold; none for the tip's distance to the hoop less 0.5.", above=0
    )
    tighten_by: float = setting(
        1.5, "Divides the threshold, down to the hoop's radius.", at_least=1
    )
    success_level: float = setting(0.6, "The success rate that tightens it.", above=0, at_most=1)
    release_bar: float | None = setting(
        None,
        "From the good releases' mean score (0) to their best (1); none tries several.",
        at_least=-10,
        at_most=1,
    )

    signed_log: bool = setting(False, "Give the networks sign(x) ln(1 + 1000 |x|) of the state.")
    weight_decay: float = setting(0.0, "Weight of the L2 penalty.", at_least=0)
    batch_size: int = setting(256, "Samples in each update.", at_least=2, at_most=1_048_576)
    patience: int = setting(4, "End a fit after so many checks without progress.", at_least=1)
