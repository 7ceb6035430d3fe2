"""A policy's value, from a log that another policy made."""

import dataclasses
import logging
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf
from gymnasium.spaces import Discrete, MultiDiscrete

from tfagents_lite.buffers.log import TERMINATED, Log, fingerprint
from tfagents_lite.configs.base import Config
from tfagents_lite.configs.offline import METHODS, require_roles
from tfagents_lite.configs.settings import read_settings
from tfagents_lite.core import devices
from tfagents_lite.core.actions import choosing
from tfagents_lite.core.memory import require_memory
from tfagents_lite.core.spaces import Spaces
from tfagents_lite.core.state import Arrays, within
from tfagents_lite.data.dataset import Dataset, column
from tfagents_lite.data.roles import UnknownColumn
from tfagents_lite.data.units import transitions_of
from tfagents_lite.errors import InputError
from tfagents_lite.estimates import fitted_q, weighting
from tfagents_lite.estimates.result import Estimate
from tfagents_lite.estimates.targets import Target, legal_actions
from tfagents_lite.networks.action_features import ActionFeatures

_MOST_STEPS, _MOST_EPISODES = 200_000, 20_000  # that Q is fitted to
_SEEN = (
    "The policy learned from these very rows, so the estimate flatters it. Use another log, or "
    "train with holdout."
)
_GUESSED = (
    "The log has no probabilities, so they were estimated. That misleads if its actions depended "
    "on anything that it does not hold."
)

_log = logging.getLogger(__name__)


@devices.placed("cpu")
def estimate(
    policy: Any,
    data: Any,
    *,
    method: str | None = None,
    discount: float | None = None,
    columns: Mapping[str, Any] | None = None,
) -> Estimate:
    """What a policy would earn with its best actions, and how sure the log lets one be of that.

    Args:
        policy: An agent, a policy from `load_policy`, a function from an observation to an action,
            or "uniform".
        data: A `Dataset`, or anything that one is read from. Rows at its start that the policy
            learned from are left out, unless there are no others.
        method: For single decisions "doubly-robust", which is the default, "self-normalized" or
            "ips". For episodes and continuous actions, "fitted-q".
        discount: By default the policy's own, or else 0.99. With 0, each row is a single decision.
        columns: As the arguments of `Dataset`, over those that the policy was trained with.
    """
    if method not in (None, *METHODS):
        raise InputError(f"method must be one of {', '.join(METHODS)}, got {method!r}.")
    target = Target.of(policy)
    discount = target.description.get("discount", Config.discount) if discount is None else discount
    discount = read_settings(Config, {"discount": discount})["discount"]
    data = _read(data, target.description.get("columns", {}), columns or {})
    spaces = target.spaces or data.spaces
    arrays = transitions_of(data, spaces, strict=False)

    learned = target.description.get("log")
    seen = learned["rows"] if learned and fingerprint(arrays, learned["rows"]) == learned else 0
    rows = slice(seen % data.steps, None)
    if rows.start:
        _log.info("The policy learned from the first %s rows, so those are left out.", f"{seen:,}")

    single = not discount or (arrays["following"] == TERMINATED).all()
    weighable = single and all(choosing(spaces))
    method = method or (METHODS[0] if weighable else fitted_q.METHOD)
    if method == fitted_q.METHOD:
        episode = data.columns["episode"] if not single else np.arange(data.steps)
        result = _by_fitted_q(target, spaces, arrays, episode, rows, discount * (not single))
    elif weighable:
        result = _by_weights(target, spaces, arrays, data, rows, method)
    else:
        raise InputError(f"{method} is for single decisions among options. Use {fitted_q.METHOD}.")
    return dataclasses.replace(result, warnings=result.warnings + [_SEEN] * (seen == data.steps))


def _read(source: Any, trained_with: Mapping[str, Any], given: Mapping[str, Any]) -> Dataset:
    """A name from training holds only if this log has such a column."""
    require_roles(given)
    remembered = {} if isinstance(source, Dataset) else dict(trained_with)
    while True:
        try:
            return Dataset.load(source, **remembered | dict(given))
        except UnknownColumn as error:
            if error.role in given or remembered.pop(error.role, None) is None:
                raise


def _by_weights(
    target: Target, spaces: Spaces, arrays: Arrays, data: Dataset, rows: slice, method: str
) -> Estimate:
    observed = {name: x[rows] for name, x in within(arrays, "observation").items()}
    reward = arrays["reward"][rows].astype(float)
    taken = arrays["action"][rows].reshape(len(reward), -1)
    inputs = list(observed.values())
    if target.is_uniform:
        legal = legal_actions(spaces, observed)
        chances, guessed = 1 / legal.sum(axis=1), False
        never = np.setdiff1d(np.arange(legal.shape[1]), taken)
        untried = np.mean(legal[:, never].sum(axis=1) * chances)
    else:
        chosen = target.actions(spaces, observed)
        chances, guessed = np.all(chosen == taken, axis=1), "probability" not in data.columns
        tried = [np.isin(*pair) for pair in zip(chosen.T, taken.T, strict=True)]
        untried, inputs = 1 - np.all(tried, axis=0).mean(), [*inputs, chosen]

    def features(which: np.ndarray) -> np.ndarray:
        return np.hstack([x[which].reshape(len(which), -1) for x in inputs], dtype=np.float32)

    if guessed:
        weight = weighting.estimated_weights(chances, features)
    else:
        weight = chances / column(data, "probability")[rows].astype(float)
    result = weighting.weighted(method, reward, weight, features, float(untried))
    return dataclasses.replace(result, warnings=result.warnings + [_GUESSED] * guessed)


def _by_fitted_q(
    target: Target,
    spaces: Spaces,
    arrays: Arrays,
    episode: np.ndarray,
    rows: slice,
    discount: float,
) -> Estimate:
    reward, ends = arrays["reward"][rows], arrays["following"][rows]
    _, starts, episode = np.unique(episode[rows], return_index=True, return_inverse=True)
    age = np.arange(len(episode)) - starts[episode]
    logged = float(np.sum(reward * discount**age) / len(starts))
    limits = _limits(reward, ends, discount, int(age.max()) + 1)

    random = np.random.default_rng(0)
    kept = np.sort(random.permutation(len(starts))[:_MOST_EPISODES])
    among = np.flatnonzero(np.isin(episode, kept))
    chosen = np.sort(random.permutation(among)[:_MOST_STEPS])
    log = Log(spaces, float(discount))
    log.fill(arrays)
    batch = log.gather(tf.constant(rows.start + chosen))
    known = batch.weight.numpy() > 0 if discount else slice(None)
    shown = ActionFeatures(spaces, clip=False)  # or one beyond all that were tried would not show

    def pairs(observation: Any, action: Any = None) -> np.ndarray:
        observed = {name: x.numpy() for name, x in observation.items()}
        action = target.actions(spaces, observed) if action is None else action
        return np.hstack([*_numbers(spaces, observed), shown(action)], dtype=np.float32)

    steps = fitted_q.Steps(
        taken=pairs(batch.observation, batch.action)[known],
        following=pairs(batch.next_observation)[known],
        first=pairs(log.observed(tf.constant(rows.start + starts[kept]))),
        reward=batch.reward.numpy()[known].astype(float),
        discount=batch.discount.numpy()[known].astype(float),
        episode=np.searchsorted(kept, episode[chosen])[known],
    )
    return fitted_q.fitted_q(steps, limits, logged)


def _limits(
    reward: np.ndarray, following: np.ndarray, discount: float, longest: int
) -> tuple[float, float]:
    """The lowest and highest return of any steps that go on, and then one that terminates."""
    horizon = 1 / (1 - discount) if discount < 1 else longest
    last, others = reward[following == TERMINATED], reward[following != TERMINATED]
    if not discount:
        last, others = reward, reward[:0]
    returns = [*([last.min(), last.max()] if len(last) else [])]
    endless = [horizon * others.min(), horizon * others.max()] if len(others) else []
    returns += endless + [a + b for a in returns for b in endless if discount == 1]
    return float(min(returns)), float(max(returns))


def _numbers(spaces: Spaces, observed: Arrays) -> list[np.ndarray]:
    """Each entry as [rows, size], with choices one-hot."""
    parts = []
    for name, (_, space) in spaces.leaves.items():
        values = observed[name].reshape(len(observed[name]), -1)
        if isinstance(space, Discrete | MultiDiscrete):
            counts = np.ravel(space.n if isinstance(space, Discrete) else space.nvec)
            require_memory(32 * len(values) * counts.sum(), "the number of rows", "The fits of Q")
            options = zip((values - np.ravel(space.start)).T, counts, strict=True)
            parts += [option[:, None] == np.arange(count) for option, count in options]
        else:
            require_memory(32 * values.size, "the number of rows", "The fits of Q")
            parts.append(values)
    return parts
