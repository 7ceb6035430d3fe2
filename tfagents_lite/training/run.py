"""All that belongs to an agent's run rather than to its algorithm."""

import contextlib
import itertools
import time
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import keras
import tensorflow as tf

from tfagents_lite.buffers.log import Log
from tfagents_lite.configs.base import Config, shared
from tfagents_lite.configs.offline import learns_from_log
from tfagents_lite.core import devices, state
from tfagents_lite.core.spaces import STATE, Observation
from tfagents_lite.envs.batch import EnvBatch, Episode
from tfagents_lite.errors import InputError
from tfagents_lite.networks.heads import Head
from tfagents_lite.networks.normalizers import RewardScale
from tfagents_lite.networks.own import defaults
from tfagents_lite.networks.own.models import OwnModels
from tfagents_lite.policies.acting import Actor
from tfagents_lite.runs.record import Record
from tfagents_lite.training import descriptions, execution, optimizers
from tfagents_lite.training.averaging import WeightAverage
from tfagents_lite.training.caller import CallersLoop
from tfagents_lite.training.changes import Changes
from tfagents_lite.training.drivers import Driver, FixedData, Metrics, Watch
from tfagents_lite.training.evaluation import Evaluation
from tfagents_lite.training.hooks import Hook, LedgerReport, Recall
from tfagents_lite.training.learner import Learner
from tfagents_lite.training.log_source import LogSource
from tfagents_lite.training.metrics import UpdateMetrics
from tfagents_lite.training.stage import EmptyStage, Stage
from tfagents_lite.training.stepping import Stepping
from tfagents_lite.training.terms import terms_of

_Kind = TypeVar("_Kind")


class Run:
    """Joins an agent to its environments, hooks and driver, and keeps what it has achieved.

    Attributes:
        graphs: What others have traced from the agent's models. It empties when those change.
        source: The setting `data`, until the agent's `build` has taken it.
        log: What the agent has made of that, or has from the run of `init`.
    """

    def __init__(
        self,
        agent: Learner,
        stage: Stage | EmptyStage,
        preset: str | None,
        own: OwnModels,
        source: LogSource | None,
    ):
        self.agent, self.stage, self.preset, self.own = agent, stage, preset, own
        self.source = source
        self.log: Log | None = None
        self.id = uuid.uuid4().hex
        self.record, self.metrics = Record(), UpdateMetrics()
        self.reward_scale = RewardScale(self.config.num_envs, self.config.discount)
        self.graphs: dict[Any, Any] = {}
        self.terms_in_use: set[str] = set()
        self.compile_seconds = 0.0
        self.saved_step: int | None = None  # of the newest checkpoint that it has written
        self.callbacks_go_on = True  # from their stored state; not after a `fit` that ended
        self._ledger = LedgerReport(lambda: stage.ledger)
        self._usual_driver = FixedData() if learns_from_log(self.config) else Stepping()
        self._stack: list[Hook] = []
        self.caller = CallersLoop(self)
        self._form: Any = None
        self._prepared_for: execution.Form | None = None
        self._draws = itertools.count()

    def complete(self) -> None:
        """Take in what the agent's `build` has made."""
        agent = self.agent
        for name in ("policy", "optimizer"):
            if not hasattr(agent, name):
                raise InputError(f"{type(agent).__name__}.build must set self.{name}.")
        if not hasattr(agent.optimizer, "minimize"):  # one of Keras's own, set in place of ours
            others = state.find(agent, keras.Optimizer).values()
            taken = {id(v) for each in others for v in each._trainable_variables}
            learning = {id(v): v for m in self._layers() for v in m.trainable_variables}
            optimizers.equip(agent.optimizer, [v for i, v in learning.items() if i not in taken])
        if agent.spaces.history:
            if self.config.end_on_life_loss:
                raise InputError("This frame_stack needs whole games. Turn off end_on_life_loss.")
            self._stack = [Recall(agent.policy, self.config.num_envs)]
        self._stack += self.stage.join(agent.policy)
        share = shared(self.config, "weight_averaging")
        self.average = WeightAverage(agent.policy.weights, share, agent.clock.updates)
        self.changes = Changes(agent)
        self.metrics.declare(self._metric_names())

    @property
    def config(self) -> Config:
        return self.agent.config

    @property
    def envs(self) -> EnvBatch:
        return self.stage.envs

    @property
    def step(self) -> int:
        callback = self.envs.callback if self.agent.policy.is_held else None
        return callback.counter if callback else int(self.agent.clock.step)

    @property
    def hooks(self) -> list[Hook]:
        return [*self._stack, *self._held(Hook), self._ledger]

    @property
    def driver(self) -> Driver:
        """The one that the agent set last."""
        return [self._usual_driver, *self._held(Driver)][-1]  # type: ignore[type-abstract]

    @property
    def calls_python(self) -> bool:
        return any(hook.calls_python for hook in self.hooks)

    @property
    def samples_in_python(self) -> bool:
        return getattr(getattr(self.agent, "feed", None), "calls_python", False)

    @property
    def actor(self) -> Actor:
        if Actor not in self.graphs:
            self.graphs[Actor] = Actor(
                self.agent.policy, self.details, self.config.seed, self._draws
            )
        return self.graphs[Actor]

    def details(self, observation: Observation) -> dict[str, Any]:
        """In a graph: the best action and what is known of it, in the environment's units."""
        policy = self.agent.policy
        (scores, memory), legal = policy.step(observation), policy.legal(observation)
        action = policy.head(scores, legal)
        known = policy.head.details(scores, legal) if isinstance(policy.head, Head) else {}
        for hook in self.hooks:
            known |= hook.details(observation, action)
        for name in known.keys() & {"q_values", "value"} if self.config.normalize_rewards else ():
            known[name] = self.reward_scale.undo(known[name])
        return {"action": policy.decoder(action), **known} | (
            {"state": memory[STATE]} if memory else {}
        )

    def placed(self) -> contextlib.AbstractContextManager[None]:
        return devices.placed(shared(self.config, "device"))

    # Between calls

    def refresh(self) -> None:
        """Drop every graph if the models, hooks or optimisers are not those it was traced from."""
        form = [self.changes.form(), list(map(id, [*self.hooks, self.driver]))]
        if form != self._form:
            self._form, self._prepared_for = form, None
            self.graphs.clear()
            self.stage.forget_graphs()

    def adopt_weights(self) -> None:
        """Go on from the weights that the user has set since training last ended."""
        if self.changes.adopt_weights():
            self.average.restart()
            for hook in self.hooks:
                hook.weights_changed()

    def prepare(self, *, watched: bool | None = None) -> None:
        """Compile the driver's work, unless that is done. `watched`: by batch hooks."""
        with self.placed():
            self._compile_policy()
            self.refresh()
            if watched is None and self._prepared_for:
                return
            form = execution.choose(
                self.config,
                self.envs,
                stepping=self.driver.stepping,
                calls_python=self.calls_python,
                watched=bool(watched),
                samples_in_python=self.samples_in_python,
            )
            if form != self._prepared_for:
                self._trace(form)

    @property
    def compiled_part(self) -> str:
        assert self._prepared_for
        return self._prepared_for.name

    def _trace(self, form: execution.Form) -> None:
        policy, episodes = self.agent.policy, self.config.episodes_to_evaluate
        with self.tracing(), self.stage.compiling_evaluation(policy, episodes):
            self.driver.prepare(self, form)
        self._prepared_for = form

    @contextlib.contextmanager
    def tracing(self) -> Iterator[None]:
        """Around the making of a driver's graphs."""
        agent, start = self.agent, time.perf_counter()
        if not any(layer.trainable_variables for layer in self._layers()):
            raise InputError("network has no trainable weights. Unfreeze some of its layers.")
        self.metrics.declare(self._metric_names())
        with defaults.under(defaults.Defaults()):
            yield
        for name in terms_of(agent).keys() - self.terms_in_use:
            raise InputError(
                f"The loss term {name} is for the {terms_of(agent)[name]}, and "
                f"{type(agent).__name__} has no such loss that adds blocks.loss_terms."
            )
        self._form[0] = self.changes.form()  # a layer may note things when it is first called
        self.compile_seconds += time.perf_counter() - start

    def _compile_policy(self) -> None:
        """Callbacks find the optimiser there."""
        policy, optimizer = self.agent.policy, self.agent.optimizer
        theirs = getattr(policy, "optimizer", None)
        if theirs is not optimizer:
            policy.compile(optimizer=optimizer, jit_compile=False)
        unused = theirs is not None and not (hasattr(theirs, "minimize") or int(theirs.iterations))
        if unused or not hasattr(optimizer, "minimize"):
            raise InputError(
                "An optimiser that is set or compiled in after the agent is made cannot be "
                "checkpointed with it. Give it to the agent as optimizer=."
            )

    def advance(self, stop: int, watch: Watch) -> list[Episode]:
        if self.stage.take_break() | self.caller.hand_back():
            self.cut_episodes()
        return self.counted(self.driver.advance(stop, watch))

    def cut_episodes(self) -> None:
        """What is observed next does not follow from what was observed last."""
        if feed := getattr(self.agent, "feed", None):
            feed.truncate_episodes()
        for hook in self.hooks:
            hook.forget_episodes()

    def counted(self, episodes: list[Episode]) -> list[Episode]:
        for hook in self.hooks:
            episodes = hook.count_episodes(episodes)
        return episodes

    # For drivers to trace

    def next_batch(self) -> Any:
        agent = self.agent
        batch = agent.feed.next_batch()
        if agent.encoder.trainable:
            agent.encoder.update(batch.observation, batch.weight > 0)
        if self.config.normalize_rewards:
            batch = batch._replace(reward=self.reward_scale(batch.reward))
        return batch

    def update(self, batch: Any) -> Metrics:
        with self.average.learning():
            own = self.agent.learn(batch)
        metrics = self.report(own)
        self.agent.clock.updates.assign_add(1)
        return metrics

    def report(self, metrics: Mapping[str, tf.Tensor]) -> Metrics:
        """Log an update's metrics, and return them with those of the hooks."""
        if set(metrics) != set(self.agent.metric_names):
            raise InputError(
                f"train_step returned {sorted(metrics)}, but metric_names is "
                f"{list(self.agent.metric_names)}. Make the two agree."
            )
        for hook in self.hooks:
            metrics = {**metrics, **hook.after_update()}
        self.metrics.add(metrics)
        return metrics

    # For the run folder

    def parts(self) -> dict[str, Any]:
        own = {"record": self.record, "metrics": self.metrics, "reward_scale": self.reward_scale}
        own |= {"stack": self._stack, "caller": self.caller, "log": self.log}
        own |= {"average": getattr(self, "average", None)}
        return own | {"trainable": getattr(self, "changes", None), "envs": self.stage}

    def figures(self, evaluation: Evaluation | None = None) -> dict[str, float]:
        told = (item for hook in self.hooks for item in hook.figures(evaluation).items())
        return dict(told) | self.agent.figures()

    def snapshot_agent(self) -> state.Arrays:
        self.agent.policy.require_free()
        return state.snapshot(self.agent)

    def models(self) -> dict[str, Any]:
        """What is kept of the best evaluation."""
        kept = (item for hook in self.hooks for item in hook.models().items())
        return {"policy": self.agent.policy, **dict(kept), "reward_scale": self.reward_scale}

    def describe(self) -> dict[str, Any]:
        return descriptions.described(self)

    def export(self, folder: Path) -> None:
        self.agent.export(folder)

    def write_report(self, folder: Path) -> None:
        for hook in self.hooks:
            hook.write_report(folder)

    def _held(self, kind: type[_Kind]) -> list[_Kind]:
        """In the agent's attributes, or in lists and dicts there."""
        found = []
        for value in vars(self.agent).values():
            inside = value.values() if isinstance(value, dict) else [value]
            found += [x for x in (value if type(value) is list else inside) if isinstance(x, kind)]
        return found

    def _layers(self) -> list[keras.Layer]:
        return list(state.find(self.agent, keras.Layer).values())

    def _metric_names(self) -> list[str]:
        hooks = (name for hook in self.hooks for name in hook.metric_names)
        names = [*self.agent.metric_names, *hooks, *terms_of(self.agent)]
        for name in {name for name in names if names.count(name) > 1}:
            raise InputError(f"Two metrics or loss terms are named {name}. Rename one.")
        return names
