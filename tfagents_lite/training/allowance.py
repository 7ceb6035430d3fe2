"""Keep evaluation within a tenth of a run."""

from tfagents_lite.training.evaluation import Evaluation
from tfagents_lite.training.run import Run

_SHARE = 0.1
_STEP_COST = 2  # an evaluation steps one environment alone, and outside XLA


class Allowance:
    """Counts what evaluations cost, in training steps.

    A run in minutes converts their seconds. Any other counts their steps, so that its rows and
    its best policy do not depend on the clock.
    """

    def __init__(self, run: Run, plays_episodes: bool):
        self._run, self._record, self._plays_episodes = run, run.record, plays_episodes

    def permits(self, episodes: int) -> bool:
        """Whether these fit into half of the share. The other half is for the last evaluation."""
        return episodes * self._episode_cost() <= self._left(_SHARE / 2)

    def affordable(self, episodes: int) -> int:
        """As many of these as the share leaves room for, and at least one."""
        cost = self._episode_cost()
        return max(1, min(episodes, int(self._left(_SHARE) / cost))) if cost else episodes

    def charge(self, evaluation: Evaluation, seconds: float) -> None:
        run, record = self._run, self._record
        if run.config.minutes and record.seconds:
            cost = seconds * run.step / record.seconds
        elif self._is_compiled:  # its episodes are played side by side
            cost = max(evaluation.lengths)
        else:
            cost = _STEP_COST * sum(evaluation.lengths)
        record.evaluation_cost += cost
        record.episode_cost = cost / evaluation.episodes

    @property
    def _is_compiled(self) -> bool:
        return self._run.config.env_backend == "compiled"

    def _left(self, share: float) -> float:
        return share * self._run.step - self._record.evaluation_cost

    def _episode_cost(self) -> float:
        """Before the first evaluation, episodes are taken to be as long as those of training."""
        run, record = self._run, self._record
        if record.episode_cost or self._is_compiled or not self._plays_episodes:
            return record.episode_cost
        return _STEP_COST * run.step / max(record.episodes, run.config.num_envs)
