"""The driver for a loop that the caller owns: it asks for actions, and tells what they led to."""

import contextlib
import logging
import threading
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tfagents_lite.configs.base import shared
from tfagents_lite.configs.offline import learns_from_log
from tfagents_lite.core.state import Arrays, within
from tfagents_lite.envs import reports
from tfagents_lite.envs.batch import Episode
from tfagents_lite.envs.boundary.steps import Step
from tfagents_lite.errors import InputError
from tfagents_lite.runs.recorder import recording
from tfagents_lite.training.caller_graphs import CallersGraphs, Choice
from tfagents_lite.training.decisions import Asked, Decision, Exchange
from tfagents_lite.training.reporting import Reporter

if TYPE_CHECKING:
    from tfagents_lite.training.run import Run

_log = logging.getLogger(__name__)


class CallersLoop:
    """A step goes on an episode only if it starts where the last one that was told ended.

    Otherwise that episode counts as truncated, so no return or memory links two that differ.
    """

    _reports: list[reports.Report]  # of each open episode
    _reached: list[np.ndarray]  # the observation that was told last
    _foreseen: Choice | None  # what to do there
    _path: Path

    def __init__(self, run: "Run"):
        self._run, self._folder = run, contextlib.ExitStack()
        self.turn = threading.RLock()  # a service may ask and tell from several threads
        self._reporter: Reporter | None = None
        self._active = self._warned = False  # whether the last step of the run was the caller's
        self._step = self._draws = 0
        self._restored_at: int | None = None  # where the caller's episodes may well begin anew
        self._time: float | None = None
        self._forget()

    def ask(self, observation: Any, mask: Any) -> Decision:
        graphs, agent = self._ready(), self._run.agent
        exchange, choice, self._foreseen = graphs.exchange, self._foreseen, None
        exchange.read_question(observation, mask)
        if choice is None or not all(map(np.array_equal, exchange.seen.arrays, self._reached)):
            if agent.policy.memory_specs:
                self._follow(exchange)
            exchange.draw[()] = self._draws
            choice = graphs.ask()
        size = 1 + len(agent.spaces.action_parts)
        own, action, chances = choice[0], exchange.for_caller(choice[1:size]), choice[size:]
        seen = [array.copy() for array in exchange.seen.arrays]
        asked = Asked(self._run.id, self._step, self._draws, seen, action, own)
        self._draws += 1
        probability = (
            None if not chances else float(chances[0][0]) if exchange.count == 1 else chances[0]
        )
        return Decision(action, probability, asked)

    def tell(self, decision: Decision, mask: Any, *answer: Any) -> None:
        graphs, run = self._ready(), self._run
        exchange = graphs.exchange
        if not isinstance(decision, Decision) or decision._asked.run_id != run.id:
            raise InputError("tell needs the decision that this agent's ask returned.")
        if decision._asked.told:
            raise InputError("This decision has been told already.")
        if run.agent.policy.memory_specs and decision._asked.step != self._step:
            raise InputError("This policy has a memory, so tell each decision before the next.")
        steps = exchange.read_answer(decision, mask, *answer)
        told = [self._report_after(row, step) for row, step in enumerate(steps)]
        self._follow(exchange)
        self._foreseen = None
        due, step, finite, choice = graphs.tell()
        decision._asked.told, self._step, self._draws = True, step, 0
        self._count(exchange, steps, told)
        while due and finite:
            due, _, finite, choice = graphs.update()
        self._foreseen = choice
        if not finite:
            run.metrics.raise_fault(f"at step {self._step:,}")
        assert self._reporter
        if self._reporter.report_due(self._step):
            self._report()
        if self._reporter.checkpoint_due(self._step):
            self._reporter.checkpoint()

    def log_to(self, folder: Path, overwrite: bool) -> None:
        self.finish()
        self._ready()
        assert self._reporter
        recorder = self._folder.enter_context(recording(self._run, folder, overwrite=overwrite))
        self._folder.enter_context(self._reporter.tracking(folder))
        self._reporter.recorder, self._path = recorder, folder.resolve()
        self._reporter.begin()

    def save_if_logging_to(self, folder: Path) -> bool:
        if self._reporter and self._reporter.recorder and folder.resolve() == self._path:
            self._reporter.checkpoint()
            return True
        return False

    def finish(self) -> None:
        """End the run folder as `fit` does, if there is one."""
        reporter = self._reporter
        with self._folder:
            if reporter and reporter.recorder:
                if self._run.step != self._run.record.reported_step:
                    self._report()
                recorder, reporter.recorder = reporter.recorder, None
                recorder.finish()

    def hand_back(self) -> bool:
        """Another driver goes on. Return whether it follows steps of the caller's."""
        active, self._active, self._time = self._active, False, None
        if active:
            self._forget()
        return active

    def snapshot(self) -> Arrays:
        if not self._active:
            return {}
        arrays = {f"reached/{i}": array for i, array in enumerate(self._reached)}
        for row, report in enumerate(self._reports):
            arrays |= {f"reports/{row}/{key}": np.array(x) for key, x in report.items()}
        return arrays | {"returns": np.array(self._returns), "lengths": np.array(self._lengths)}

    def restore(self, arrays: Arrays) -> None:
        if arrays:
            self._active, self._reached = True, list(within(arrays, "reached").values())
            self._restored_at = self._run.step
            self._returns, self._lengths = arrays["returns"].tolist(), arrays["lengths"].tolist()
            told = (within(arrays, f"reports/{row}") for row in range(len(self._lengths)))
            self._reports = [{key: float(x) for key, x in each.items()} for each in told]

    def _forget(self) -> None:
        count = self._run.config.num_envs
        self._returns, self._lengths = [0.0] * count, [0] * count
        self._reports = [{} for _ in range(count)]
        self._reached = []
        self._foreseen = None

    def _follow(self, exchange: Exchange) -> None:
        """Cut the open episodes, unless the observation in the exchange goes on from them."""
        if not self._active:
            if self._step:
                self._run.cut_episodes()
            self._active = True
        pairs = list(zip(exchange.seen.arrays, self._reached, strict=False))
        rows = (row for row, length in enumerate(self._lengths) if length)
        if any(a[row].tobytes() != b[row].tobytes() for row in rows for a, b in pairs):
            if not (self._warned or self._step == self._restored_at):
                self._warned = True
                _log.warning(
                    "A decision did not start from the next_observation that was told before it, "
                    "so that episode counts as truncated. For several at once, set num_envs."
                )
            self._run.cut_episodes()
            self._end([row for row, length in enumerate(self._lengths) if length])

    def _report_after(self, row: int, step: Step) -> reports.Report:
        report = self._reports[row]
        if step[4]:
            report, keys = dict(report), shared(self._run.config, "log_info")
            reports.note(report, step[4], keys, step[2] or step[3])
        return report

    def _count(self, exchange: Exchange, steps: list[Step], told: list[reports.Report]) -> None:
        self._reached, self._reports = [array.copy() for array in exchange.reached.arrays], told
        for row, step in enumerate(steps):
            self._returns[row] += step[1]
            self._lengths[row] += 1
        self._end([row for row, step in enumerate(steps) if step[2] or step[3]])

    def _end(self, rows: list[int]) -> None:
        assert self._reporter
        run, now, episodes = self._run, time.perf_counter(), []
        for row in rows:
            figures = (self._returns[row], self._lengths[row], self._reports[row])
            episodes.append(Episode(self._step, *figures))
            self._returns[row], self._lengths[row], self._reports[row] = 0.0, 0, {}
        seconds, self._time = now - (self._time or now), now
        self._reporter.count(run.counted(episodes) if episodes else [], seconds)
        run.record.elapsed += seconds
        if rows and shared(run.config, "minutes"):
            run.agent.clock.budget.spend(run.record.elapsed)

    def _report(self) -> None:
        assert self._reporter
        self._reporter.report(self._reporter.evaluate())
        self._time = time.perf_counter()
        self._run.refresh()

    def _ready(self) -> CallersGraphs:
        run = self._run
        if CallersGraphs not in run.graphs:
            run.agent.policy.require_free()
            served = run.driver.stepping or run.driver.serves_caller
            if not served and learns_from_log(run.config):
                raise InputError(
                    "This agent learns from its log. To go on with ask and tell, save it, and "
                    "make one of its kind from agent.spaces, with init."
                )
            if not served or run.calls_python or run.samples_in_python:
                raise InputError(
                    "ask and tell are for agents that learn step by step, without search, "
                    "relative_reward or hindsight. Use fit."
                )
            with run.placed():
                run.adopt_weights()
                run.refresh()
                with run.tracing():
                    graphs = CallersGraphs(run)
            self._reporter = self._reporter or Reporter(run)
            run.graphs[CallersGraphs], self._foreseen, self._step = graphs, None, run.step
            run.changes.forget_weights()
        if not self._active:
            self._step = run.step
        return run.graphs[CallersGraphs]
