"""The groups of settings that make up a config. A component takes the group that it needs."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from tfagents_lite.configs.settings import KerasObject, Key, setting

Activation = Literal["relu", "tanh", "elu", "silu", "gelu"]
OwnModel = KerasObject | Callable[[], Any] | str | None


@dataclass(frozen=True, kw_only=True)
class RunSettings:
    """Each period counts steps summed over all environments."""

    TITLE = "the run"

    seed: int = setting(0, "Seed of all randomness in the run.", at_least=0)
    steps: int | None = setting(
        100_000, "Train until the run has this many environment steps.", at_least=0
    )
    episodes: int | None = setting(
        None, "Train until the run has this many episodes, not steps.", at_least=1
    )
    minutes: float | None = setting(
        None, "Train for this many minutes. This replaces the default number of steps.", above=0
    )
    eval_every: int | None = setting(
        None,
        "Steps between evaluations and log rows, or 0 to evaluate only at the end. By default it "
        "is 10,000, or more if evaluation would take over a tenth of the run.",
        at_least=0,
    )
    eval_episodes: int | None = setting(
        None,
        "Episodes in each evaluation, or 0 to turn evaluation off. By default it is 10, or fewer "
        "in a short run.",
        at_least=0,
    )
    eval_env: Any = setting(
        None,
        "The environment to evaluate in, or 'same' for the training environment. By default it is "
        "a copy of that.",
    )
    baseline: Any = setting(
        None,
        "A run, or a function from an observation to an action, that the verdict compares the "
        "policy with.",
    )
    log_info: Sequence[Key] = setting(
        (),
        "Keys of numbers in info to log. Each is logged as an episode's last value and as its sum.",
    )
    best_by: str | None = setting(
        None,
        "The column of metrics.csv whose highest value chooses the best policy, or min:COLUMN for "
        "its lowest. By default it is eval_return.",
    )
    checkpoint_every: int | None = setting(
        None,
        "Steps between checkpoints, or 0 to write one only at the end. By default one is written "
        "each minute.",
        at_least=0,
    )
    target_return: float | None = setting(
        None, "Stop once the mean return of the latest training episodes reaches this."
    )
    target_window: int = setting(
        20, "How many episodes target_return is averaged over.", at_least=1, at_most=1_000_000
    )
    init: str | os.PathLike[str] | None = setting(
        None, "Start from the last weights of this earlier run."
    )
    freeze_encoder: bool = setting(
        True, "With init, stop its observation statistics and context encoder from learning."
    )
    device: str = setting("cpu", "The device to train on, such as cpu, gpu or gpu:1.")
    track: Literal["mlflow"] | None = setting(
        None, "Also log the settings, metrics and policy to this tracking service."
    )
    hooks: Sequence[Any] = setting((), "Hooks (subclasses of blocks.Hook) to attach to training.")

    @property
    def episodes_to_evaluate(self) -> int:
        return 10 if self.eval_episodes is None else self.eval_episodes


@dataclass(frozen=True, kw_only=True)
class EnvironmentSettings:
    TITLE = "the environment"

    env_args: dict[str, Any] = setting({}, "Keyword arguments for the environment.")
    wrappers: Sequence[Any] = setting((), "Gymnasium wrappers to apply, the innermost first.")
    ignore_observation: Sequence[Key] = setting((), "Entries of the observation to leave out.")
    items: Sequence[Key] = setting(
        (), "Entries of the observation whose rows are an unordered, padded set of items."
    )
    picks: str | None = setting(
        "",
        "The set from which a Discrete action picks an item, or 'none' if it picks from no set. "
        "It is required if the observation has a set.",
    )
    max_items: int | None = setting(
        None,
        "The largest number of items in a Sequence or Graph. By default it is the number of "
        "choices of the action that picks.",
        at_least=1,
    )
    env_backend: Literal["auto", "compiled", "gymnasium"] = setting(
        "auto",
        "Whether to step a compiled (TensorFlow) version of the environment. 'auto' does if one "
        "exists for the same task.",
    )
    num_envs: int = setting(
        1, "Number of environments to step together.", at_least=1, at_most=65_536
    )
    workers: int | None = setting(
        None,
        "Processes that step the environments. With 0 this one does, and with none it gets help "
        "from idle cores where that pays.",
        at_least=0,
    )
    ray: str | None = setting(
        None, "Step the environments in Ray actors: local, auto or a head node's HOST:PORT."
    )
    max_episode_steps: int | None = setting(
        None,
        "Truncate episodes after this many steps, in place of the environment's own limit.",
        at_least=1,
    )
    action_mask: bool = setting(True, "Obey the environment's action_mask, if it gives one.")
    render: bool = setting(False, "Show the first environment in a window while training.")
    cost_key: str = setting("cost", "The key in info that holds each step's cost.")
    store_info: Sequence[Key] = setting(
        (), "Keys of numbers in info to store with each step, for a hook or a loss to read."
    )

    @property
    def in_other_processes(self) -> bool:
        return bool(self.workers or self.ray)


@dataclass(frozen=True, kw_only=True)
class CriticOnlySettings:
    TITLE = EnvironmentSettings.TITLE

    critic_only: Sequence[Key] = setting(
        (), "Entries of the observation that only the critic sees, so the policy can do without."
    )


def critic_only_in(config: object) -> Sequence[str]:
    return config.critic_only if isinstance(config, CriticOnlySettings) else ()


@dataclass(frozen=True, kw_only=True)
class NetworkSettings:
    TITLE = "the networks"

    hidden_units: Sequence[int] = setting(
        (64, 64), "Widths of the hidden layers.", at_least=1, at_most=65_536
    )
    activation: Activation = setting("relu", "Activation of the hidden layers.")
    layer_norm: bool = setting(False, "Normalise each hidden layer before its activation.")
    bfloat16: bool | None = setting(
        False, "Learn wide layers and convolutions in bfloat16; none for where that is faster."
    )
    network: OwnModel = setting(None, "Your Keras model, in place of the actor's hidden layers.")
    critic_network: OwnModel = setting(None, "Your Keras model, of which each critic gets a copy.")
    torso: OwnModel = setting(
        None, "Your Keras model for first layers that the actor and the critics share."
    )
    normalize_observations: bool = setting(
        True, "Standardise Box observations by running statistics, inside the policy."
    )


@dataclass(frozen=True, kw_only=True)
class OptimizerSettings:
    TITLE = "optimisation"

    normalize_rewards: bool | None = setting(
        False, "Divide rewards by the running root mean square of the discounted return."
    )
    discount: float = setting(0.99, "Discount of future rewards.", at_least=0, at_most=1)
    optimizer: KerasObject | str | None = setting(
        None, "A Keras optimiser or its name, such as rmsprop. By default it is Adam."
    )
    muon: bool = setting(
        False, "Train hidden layers with Muon in place of Adam, unless optimizer is given."
    )
    learning_rate: float | KerasObject = setting(
        1e-3, "The learning rate, or a Keras schedule over gradient steps.", at_least=0
    )
    learning_rate_decay_steps: int | None = setting(
        0,
        "Steps over which the learning rate decays. 'none' means the whole run, and 0 keeps the "
        "rate constant.",
        at_least=0,
    )
    learning_rate_decay_to: float = setting(
        0.05, "The final learning rate, as a fraction of the first.", at_least=0, at_most=1
    )
    max_grad_norm: float | None = setting(None, "Clip each gradient to this norm.", above=0)
    weight_decay: float = setting(
        0.0, "Decoupled weight decay, as in AdamW. Biases are spared.", at_least=0
    )
    jit_compile: bool = setting(
        True,
        "Compile the loop with XLA. Turn it off for a network that XLA cannot compile.",
    )


@dataclass(frozen=True, kw_only=True)
class ReplaySettings:
    TITLE = "replay"

    batch_size: int = setting(64, "Samples in each update.", at_least=1, at_most=1_048_576)
    buffer_size: int = setting(
        100_000, "Capacity of the replay buffer, in transitions.", at_least=1
    )
    learning_starts: int = setting(
        1_000, "Steps of random actions before the first update.", at_least=0
    )
    train_every: int = setting(1, "Environment steps between rounds of updates.", at_least=1)
    gradient_steps: int = setting(1, "Updates in each round.", at_least=1)
    n_step: int = setting(
        1, "Number of rewards to sum before bootstrapping.", at_least=1, at_most=1_000
    )
    checkpoint_replay: bool = setting(
        True,
        "Store the replay buffer in checkpoints. Without it, a resumed run first collects new "
        "steps.",
    )

    prioritized: bool = setting(False, "Sample transitions in proportion to their TD error.")
    priority_alpha: float = setting(
        0.6, "Exponent of the priorities. 0 samples uniformly.", at_least=0, at_most=1
    )
    priority_beta: float = setting(
        0.4, "Initial exponent of the importance weights. It rises to 1.", at_least=0, at_most=1
    )
    priority_beta_steps: int | None = setting(
        None, "Steps over which priority_beta rises. By default it is the whole run.", at_least=0
    )
    priority_epsilon: float = setting(
        1e-3, "Added to each absolute TD error to give its priority.", above=0
    )
