"""An algorithm with its environments and all that it has achieved. A trainer moves it on."""

import contextlib
import dataclasses
import itertools
import time
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from tfagents_lite.buffers.log import Log
from tfagents_lite.configs import registry
from tfagents_lite.configs.base import Config
from tfagents_lite.configs.offline import learns_from_log
from tfagents_lite.core import devices, state
from tfagents_lite.core.spaces import STATE, Observation
from tfagents_lite.data import holdout
from tfagents_lite.envs.batch import EnvBatch, Episode
from tfagents_lite.envs.wrappers.normalizers import NOT_EXPORTABLE, were_updating
from tfagents_lite.errors import InputError
from tfagents_lite.export import formats
from tfagents_lite.export.saved_model import Exported
from tfagents_lite.networks import bfloat16
from tfagents_lite.networks.heads import Head
from tfagents_lite.networks.own import defaults
from tfagents_lite.policies.acting import Actor
from tfagents_lite.storage import description
from tfagents_lite.storage.record import Record
from tfagents_lite.training.algorithm import Algorithm, Context, hooks_of
from tfagents_lite.training.averaging import WeightAverage
from tfagents_lite.training.env_set import EnvSet, MissingEnvs
from tfagents_lite.training.evaluation import Contestant, Evaluation
from tfagents_lite.training.extra_losses import terms_of
from tfagents_lite.training.hooks import Hook, Recall
from tfagents_lite.training.log_source import LogSource
from tfagents_lite.training.model_watcher import ModelWatcher

Metrics = Mapping[str, Any]


class Run:
    """It is made before its algorithm is built, so that `build` can reach the log and the task.

    Attributes:
        graphs: What others have traced from the algorithm's models. It empties when those change.
        source: The setting `data`, until `build` has taken it.
        log: What `build` has made of that, or what came from the run of `init`.
    """

    def __init__(
        self,
        algorithm: Algorithm,
        context: Context,
        env_set: EnvSet | MissingEnvs,
        preset: str | None,
        source: LogSource | None,
    ):
        self.algorithm, self.env_set, self.preset, self.source = algorithm, env_set, preset, source
        self._context, self._given_hooks = context, list(context.hooks)
        context.time_limit = env_set.max_episode_steps
        context.global_state_size = env_set.global_state_size
        self.own, self.metrics = context.models, context.metrics
        self.reward_scale = context.reward_scale
        self.id, self.record = uuid.uuid4().hex, Record()
        self.log: Log | None = None
        self.table: dict[str, list[str]] = {}  # the roles and types of the log's columns
        self.graphs: dict[Any, Any] = {}
        self.compile_seconds = 0.0
        self.saved_step: int | None = None  # of the newest checkpoint that it has written
        self._stack: list[Hook] = []
        self._form: Any = None
        self._draws = itertools.count()

    def complete(self) -> None:
        """Take in what `build` has made."""
        algorithm, policy = self.algorithm, self.algorithm.policy
        self.table = self.source.description if self.source else {}
        if algorithm.spaces.history:
            if self.config.end_on_life_loss:
                raise InputError("This frame_stack needs whole games. Turn off end_on_life_loss.")
            self._stack = [Recall(policy, self.config.num_envs)]
        self._stack += self.env_set.join(policy)
        self._context.first_hooks = self._stack
        share = self._context.weight_averaging
        self.average = WeightAverage(policy.weights, share, algorithm.clock.updates)
        self.watcher = ModelWatcher(algorithm)
        self.metrics.declare(self._metric_names())

    @property
    def config(self) -> Config:
        return self.algorithm.config

    @property
    def envs(self) -> EnvBatch:
        return self.env_set.envs

    @property
    def step(self) -> int:
        callback = self.envs.callback if self.algorithm.policy.is_held else None
        return callback.counter if callback else int(self.algorithm.clock.step)

    @property
    def hooks(self) -> list[Hook]:
        return hooks_of(self.algorithm)

    @property
    def calls_python(self) -> bool:
        return any(hook.calls_python for hook in self.hooks)

    @property
    def samples_in_python(self) -> bool:
        return getattr(getattr(self.algorithm, "feed", None), "calls_python", False)

    @property
    def actor(self) -> Actor:
        if Actor not in self.graphs:
            self.graphs[Actor] = Actor(
                self.algorithm.policy, self.details, self.config.seed, self._draws
            )
        return self.graphs[Actor]

    def details(self, observation: Observation) -> dict[str, Any]:
        """In a graph: the best action and what is known of it, in the environment's units."""
        policy = self.algorithm.policy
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
        return devices.placed(self.config.device)

    # Between calls

    def refresh(self) -> None:
        """Drop every graph if the models, hooks or optimisers are not those it was traced from."""
        form = [self.watcher.form(), list(map(id, self.hooks))]
        if form != self._form:
            self._form = form
            self.graphs.clear()
            self.env_set.forget_graphs()

    def adopt_weights(self) -> None:
        """Go on from the weights that the user has set since training last ended."""
        if self.watcher.adopt_weights():
            self.average.restart()
            for hook in self.hooks:
                hook.weights_changed()

    @contextlib.contextmanager
    def tracing(self) -> Iterator[None]:
        """Around the making of a driver's graphs."""
        agent, start = self.algorithm, time.perf_counter()
        if not any(layer.trainable_variables for layer in self._layers()):
            raise InputError("network has no trainable weights. Unfreeze some of its layers.")
        self.metrics.declare(self._metric_names())
        with defaults.under(defaults.Defaults()):
            yield
        for name in terms_of(agent).keys() - self._context.terms_in_use:
            raise InputError(
                f"The loss term {name} is for the {terms_of(agent)[name]}, and "
                f"{type(agent).__name__} has no such loss that adds blocks.loss_terms."
            )
        self._form[0] = self.watcher.form()  # a layer may note things when it is first called
        self.compile_seconds += time.perf_counter() - start

    def evaluate(self, episodes: int, seed: int, other: Contestant | None = None) -> Evaluation:
        self.algorithm.policy.require_free()
        with self.placed():
            self.refresh()
            played = self.env_set.evaluate(self.algorithm.policy, episodes, seed, other)
        return dataclasses.replace(played, sticky_actions=self.config.sticky_actions)

    def cut_episodes(self) -> None:
        """What is observed next does not follow from what was observed last."""
        if feed := getattr(self.algorithm, "feed", None):
            feed.truncate_episodes()
        for hook in self.hooks:
            hook.forget_episodes()

    def counted(self, episodes: list[Episode]) -> list[Episode]:
        for hook in self.hooks:
            episodes = hook.count_episodes(episodes)
        return episodes

    # For drivers to trace

    def next_batch(self) -> Any:
        agent = self.algorithm
        batch = agent.feed.next_batch()
        if agent.encoder.trainable:
            agent.encoder.update(batch.observation, batch.weight > 0)
        if self.config.normalize_rewards:
            batch = batch._replace(reward=self.reward_scale(batch.reward))
        for hook in self.hooks:
            batch = hook.on_batch(batch)
        return batch

    def update(self, batch: Any) -> Metrics:
        with self.average.learning(), bfloat16.products(bool(self.config.bfloat16)):
            own = self.algorithm.learn(batch)
        metrics = self.report(own)
        self.algorithm.clock.updates.assign_add(1)
        return metrics

    def report(self, metrics: Mapping[str, tf.Tensor]) -> Metrics:
        """Log an update's metrics, and return them with those of the hooks."""
        if set(metrics) != set(self.algorithm.metric_names):
            raise InputError(
                f"train_step returned {sorted(metrics)}, but metric_names is "
                f"{list(self.algorithm.metric_names)}. Make the two agree."
            )
        for hook in self.hooks:
            metrics = {**metrics, **hook.after_update()}
        self.metrics.add(metrics)
        return metrics

    # For the run folder

    def parts(self) -> dict[str, Any]:
        own = {"record": self.record, "metrics": self.metrics, "reward_scale": self.reward_scale}
        own |= {"stack": self._stack, "hooks": self._given_hooks, "log": self.log}
        own |= {"average": getattr(self, "average", None), "envs": self.env_set}
        return own | {"trainable": getattr(self, "watcher", None)}

    def figures(self, evaluation: Evaluation | None = None) -> dict[str, float]:
        told = (item for hook in self.hooks for item in hook.figures(evaluation).items())
        return dict(told) | self.algorithm.figures()

    def shortfall(self, evaluation: Evaluation | None) -> float:
        return sum(hook.shortfall(evaluation) for hook in self.hooks) if evaluation else 0.0

    def snapshot_agent(self) -> state.Arrays:
        self.algorithm.policy.require_free()
        return state.snapshot(self.algorithm)

    def models(self) -> dict[str, Any]:
        """What is kept of the best evaluation."""
        kept = (item for hook in self.hooks for item in hook.models().items())
        return {"policy": self.algorithm.policy, **dict(kept), "reward_scale": self.reward_scale}

    @contextlib.contextmanager
    def shipped(self) -> Iterator[None]:
        """In here the models have the weights of the best policy, if one was chosen."""
        models = self.models()
        latest = state.snapshot(models)
        self.record.restore_best(models)
        try:
            yield
        finally:
            state.restore(models, latest)

    def describe(self) -> dict[str, Any]:
        """The content of config.json."""
        self.algorithm.policy.require_free()
        return {
            "id": self.id,
            "agent": registry.name_of(type(self.algorithm)),
            "env": self.env_set.name,
            "env_label": self.env_set.label,
            "preset": self.preset,
            "settings": description.of_settings(self.config, self.own),
            "from_step": self.step,
            **description.of_software(),
            "time_limit": self.env_set.max_episode_steps,
            "spaces": self.algorithm.spaces.describe(),
            "global_state_size": self.env_set.global_state_size,
            "model_rules": self.own.rules,
        } | ({"table": self.table} if self.table else {})

    def exported(self) -> Exported:
        policy, config = self.algorithm.policy, self.config
        held = [*policy.variables, *(leaf for _, leaf in state.leaves(self.models()))]
        values = (x.value if isinstance(x, keras.Variable) else x for x in held)
        weights = list({id(x): x for x in values if isinstance(x, tf.Variable)}.values())
        origin = description.of_environment(self.env_set.name, config, policy.spaces)
        for_estimates = {
            "discount": 0.0 if config.SINGLE_DECISIONS else config.discount,
            "columns": (self.table or self.algorithm.config.columns)
            if learns_from_log(config)
            else None,
            "epsilon": getattr(getattr(policy, "head", None), "epsilon", None),
        }
        origin |= {name: x for name, x in for_estimates.items() if x is not None}
        origin["exported_at_step"] = self.step
        rows = holdout.fingerprints(self.log.arrays) if self.log else {}
        return Exported(policy, self.details, weights, origin, rows)

    def require_exportable(self) -> None:
        """Refuse to ship a policy that needs a wrapper's statistics, as an old run's may."""
        if isinstance(self.env_set, MissingEnvs):
            needs_wrapper = were_updating(self.env_set.snapshot())
        else:
            needs_wrapper = bool(self.envs.statistics and self.envs.statistics.follow_observations)
        if needs_wrapper:
            raise InputError(NOT_EXPORTABLE)

    def export(self, path: Path, format: str = "saved-model") -> Path:
        with self.placed():
            return formats.export(self.exported(), path, format)

    def write_report(self, folder: Path) -> None:
        for hook in self.hooks:
            hook.write_report(folder)
        if (report := self.env_set.env_report) is not None:
            report.write(folder)

    def _layers(self) -> list[keras.Layer]:
        return list(state.find(self.algorithm, keras.Layer).values())

    def _metric_names(self) -> list[str]:
        hooks = (name for hook in self.hooks for name in hook.metric_names)
        names = [*self.algorithm.metric_names, *hooks, *terms_of(self.algorithm)]
        for name in {name for name in names if names.count(name) > 1}:
            raise InputError(f"Two metrics or loss terms are named {name}. Rename one.")
        return names


def run_of(agent: Algorithm) -> Run:
    """The run of an agent, from the start of its `build` on."""
    return vars(agent)["_tfl_run"]
