"""Play the shipped policy, random play and the user's baseline on the same fresh episodes."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfagents_lite.core.intervals import interval_of, is_ahead
from tfagents_lite.envs import naming
from tfagents_lite.envs.games.conventions import is_game
from tfagents_lite.envs.reports import MEAN_COST
from tfagents_lite.errors import InputError, TrainingError, first_line
from tfagents_lite.training.contestants import ByPolicy, ByRule, Watched
from tfagents_lite.training.evaluation import Contestant, Evaluation
from tfagents_lite.training.run import Run
from tfagents_lite.verdicts.advice import Evidence, advise
from tfagents_lite.verdicts.behaviour import Behaviour
from tfagents_lite.verdicts.rounds import POLICY, Rounds
from tfagents_lite.verdicts.verdict import Score, Verdict, rounded

RANDOM, BASELINE = "random play", "baseline"
_SHARE, _LEAST_SECONDS = 0.05, 2.0  # of the run's time
_EXTRA_SHARE, _MOST_EXTRA_SECONDS = 0.2, 5.0  # while few episodes have been played
_FEW_EPISODES = 10
_FEWEST_ALIKE = 6  # a coin falls on one given side so often with a chance of 1.6%
_MOST_ACTIONS, _MOST_POINTS = 6, 500  # that the report draws

_log = logging.getLogger(__name__)


def judge(run: Run, baseline: Contestant | None, training: np.ndarray) -> Verdict:
    """`training` has the step and the return of each training episode, as two rows."""
    if not (run.env_set.can_evaluate and run.config.episodes_to_evaluate):
        finding = "No episode was evaluated, so it is not known whether the policy has learned."
        if run.env_set.env_report is not None:
            finding = "The environment's own report scores this run, which has no evaluation."
        return Verdict(run.step, "", {}, None, None, [finding], [])
    ours, randomly = Behaviour(run.algorithm.spaces), Behaviour(run.algorithm.spaces)
    rounds = _play(run, baseline, ours, randomly)
    played = rounds.played
    returns = {name: evaluation.returns for name, evaluation in played.items()}
    ahead = {name: _is_ahead(returns[POLICY], x) for name, x in returns.items() if name != POLICY}
    count = len(returns[POLICY])
    findings = [_finding(name, case, len(returns[name]), count) for name, case in ahead.items()]
    for name, error in rounds.faults.items():
        findings.append(_unscored(name, error))
        if name == BASELINE:  # the user has asked for it, and may not be printing the verdict
            _log.warning("%s", findings[-1])
    figures = _against_limit(run, played, findings)
    if ahead.get(BASELINE) and _leads_by_breaking_limit(run, played):
        ahead[BASELINE] = False
        findings.append("The baseline keeps within that limit, so the policy does not beat it.")
    if naming.is_placeholder(run.config.baseline):
        findings.append("The baseline was not played. Give it again, with baseline= or --baseline.")
    evidence = Evidence(run, returns[POLICY], returns.get(RANDOM), training, ours, randomly)
    # Under a limit, a rival that ignores it may well earn more.
    rivals = [name for name in ahead if not run.shortfall(played[name])]
    unsure = [name for name in rivals if ahead[name] is None and len(returns[name]) < _FEW_EPISODES]
    unbeaten = [name for name in rivals if not ahead[name] and name not in unsure]
    failing = any(x == RANDOM or _is_ahead(returns[x], returns[POLICY]) for x in unbeaten)
    advice = advise(evidence, leads=not unbeaten, failing=failing)
    if unsure:
        advice.append("To tell, play more episodes of each with tfl.evaluate or the eval command.")
    if figures.get("within_limit") is False:
        advice.append("Train for longer, and check that some way of acting keeps within the limit.")
    return Verdict(
        run.step,
        f"Mean return over {count} fresh episode{'s' * (count > 1)}, with its 95% interval",
        {name: Score.of(x.mean_return, x.low, x.high) for name, x in played.items()},
        learned=bool(ahead[RANDOM]) if RANDOM in ahead else None,
        beats_baseline=ahead.get(BASELINE),
        findings=findings,
        advice=advice,
        figures=figures,
        actions=_explained(ours),
    )


def _play(run: Run, baseline: Contestant | None, ours: Behaviour, randomly: Behaviour) -> Rounds:
    rivals: dict[str, Contestant | None] = {RANDOM: Watched(ByRule(), randomly.note)}
    rivals |= {BASELINE: baseline} if baseline else {}
    can_watch = not is_game(run.env_set.first_env)
    watched = Watched(ByPolicy(run.algorithm.policy), ours.note) if can_watch else None
    seconds = max(_LEAST_SECONDS, _SHARE * run.record.elapsed)
    extra = min(_EXTRA_SHARE * run.record.elapsed, _MOST_EXTRA_SECONDS)
    with run.shipped():
        rounds = Rounds(run, "verdict", seconds, extra)
        while not rounds.are_over:
            rounds.play({POLICY: None if ours.is_full else watched, **rivals})
    return rounds


def _is_ahead(ours: Sequence[float], theirs: Sequence[float]) -> bool | None:
    """On the episodes that both have played.

    Wins and losses can be all alike by chance, and their interval then has no width.
    """
    ours, theirs = ours[: len(theirs)], theirs[: len(ours)]
    if len(ours) < _FEWEST_ALIKE and np.allclose(np.diff(np.subtract(ours, theirs)), 0):
        return None
    return is_ahead(ours, theirs)


def _leads_by_breaking_limit(run: Run, played: dict[str, Evaluation]) -> bool:
    if (limit := getattr(run.config, "cost_limit", None)) is None:
        return False
    return interval_of(played[POLICY].costs)[0] > limit >= (played[BASELINE].mean_cost or 0.0)


def _against_limit(run: Run, played: dict[str, Evaluation], findings: list[str]) -> dict[str, Any]:
    """Add a finding on the costs, if they are limited, and return their figures."""
    if (limit := getattr(run.config, "cost_limit", None)) is None:
        return {}
    costs = {name: evaluation.mean_cost or 0.0 for name, evaluation in played.items()}
    own = Score.of(costs[POLICY], *interval_of(played[POLICY].costs))
    is_within = own.mean <= limit
    others = ", ".join(f"{name} {rounded(x)}" for name, x in costs.items() if name != POLICY)
    finding = f"Its mean cost is {own}, {'within' if is_within else 'OVER'} the limit of {limit:g}"
    none = not is_within and run.record.best_shortfall > 0
    findings.append(f"{finding} ({others}).{' No policy of this run kept within it.' * none}")
    return {MEAN_COST: own.mean, "within_limit": is_within}


def _finding(rival: str, ahead: bool | None, episodes: int, of_policy: int) -> str:
    name = rival if rival == RANDOM else f"the {rival}"
    if ahead is None:
        finding = f"These episodes cannot tell the policy from {name}."
        finding += " Episodes are dear here, so few were played." * (episodes < _FEW_EPISODES)
    elif ahead:
        finding = f"The policy {'has learned: it ' * (rival == RANDOM)}is ahead of {name}."
    else:
        finding = f"The policy {'has not learned: it ' * (rival == RANDOM)}is not ahead of {name}."
    return finding + f" The {rival} had time for only the first {episodes}." * (
        episodes < of_policy
    )


def _unscored(rival: str, error: Exception) -> str:
    name = "Random play" if rival == RANDOM else "The baseline"
    kind = "" if isinstance(error, InputError | TrainingError) else f"{type(error).__name__}: "
    return f"{name} could not be scored. {kind}{first_line(error)}."


def _explained(behaviour: Behaviour) -> list[dict[str, Any]]:
    """Each of the first numbers of the action, beside the observed one that it follows most."""
    observed = {name: x for name, x in behaviour.observations.items() if np.ptp(x)}
    found = []
    for name, action in list(behaviour.actions.items())[:_MOST_ACTIONS]:
        some = slice(None, None, 1 + len(action) // _MOST_POINTS)
        entry = {"name": name, "values": action[some].tolist()}
        if observed and np.ptp(action):
            cause = max(observed, key=lambda x: _explained_share(action, observed[x]))
            entry |= {"cause": cause, "causes": observed[cause][some].tolist()}
        found.append(entry)
    return found


def _explained_share(action: np.ndarray, observed: np.ndarray) -> float:
    """The variance between the action's means in ten bins of the observation, linear or not."""
    bins = np.searchsorted(np.quantile(observed, np.linspace(0.1, 0.9, 9)), observed)
    sums, counts = np.bincount(bins, action - action.mean()), np.bincount(bins)
    return float(np.sum(sums**2 / np.maximum(counts, 1)))
