"""TD3 with a differentiable optimiser as its actor, after ZOiRL's implicit actor-critic."""

import logging
import math
import time
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from gymnasium.spaces import Box

from tfagents_lite.agents.agent import Agent
from tfagents_lite.applications.energy import correction, critics, plots, rollouts
from tfagents_lite.applications.energy.config import PlannerTD3Config
from tfagents_lite.applications.energy.forecast import HORIZON
from tfagents_lite.applications.energy.identification import Identifier
from tfagents_lite.applications.energy.planner import Outlook
from tfagents_lite.applications.energy.policy import PlannerPolicy
from tfagents_lite.applications.energy.replay import DayReplay
from tfagents_lite.applications.energy.report import DistrictReport
from tfagents_lite.applications.energy.snapshots import Snapshots
from tfagents_lite.backend.graphs import Program
from tfagents_lite.blocks import Hook, Rounds, TargetNetwork, loss_terms, stored_as
from tfagents_lite.configs.settings import read_settings
from tfagents_lite.configs.signatures import takes
from tfagents_lite.core import seeds
from tfagents_lite.core.spaces import STATE
from tfagents_lite.core.tensors import counter, total
from tfagents_lite.envs.batch import Outcome
from tfagents_lite.errors import InputError
from tfagents_lite.networks.builder import NetworkBuilder
from tfagents_lite.training.drivers import CHUNK_SECONDS
from tfagents_lite.training.run import run_of

_log = logging.getLogger(__name__)


class PlannerTD3(Agent):
    """Controls District-v0 with a plan that is solved for each hour, and learns its parameters.

    Every `meta_episode_days`, one critic is fitted on the latest days and the other on random
    ones. Then zeta climbs dQ/da * da/dzeta, and all targets move towards what was learned.
    A small network also learns what the forecasts miss.

    A `network` takes the forecast of the net load, and learns to shift the virtual prices.
    """

    config_class = PlannerTD3Config
    action_spaces = (Box,)
    metric_names = ("critic_loss", "q_value")

    config: PlannerTD3Config
    policy: PlannerPolicy
    feed: Any
    _state: tf.Variable = stored_as("history")  # the policy's, in the open episode

    @takes(PlannerTD3Config)
    def __init__(self, env: Any, **settings: Any):
        hides = read_settings(self.config_class, {"identify": settings.get("identify", False)})
        if hides["identify"] and env in ("District-v0", "tfagents_lite/District-v0"):
            settings["env_args"] = {"thermal_loads": False} | dict(settings.get("env_args", {}))
        super().__init__(env, **settings)

    def build(self, networks: NetworkBuilder) -> None:
        config = self.config
        shift = networks.correction(HORIZON)
        corrector = correction.network(networks.layers) if config.learn_forecasts else None
        self.policy = policy = PlannerPolicy(self.encoder, config, shift, corrector)
        series = 4 * policy.plant.bounds.shape[1]
        self.teacher = None if corrector is None else correction.Teacher(corrector, series)
        self.target_shift = None if shift is None else TargetNetwork(shift)
        self.optimizer = self.make_optimizer(policy.network.trainable_variables)
        self.target_zeta = policy.network.zeta.map(lambda part: tf.Variable(part, trainable=False))
        self.critics = critics.LinearCritics(1 + config.workday_pair)
        self.feed = DayReplay(config.replay_days)
        self.identifier = Identifier(policy.plant) if config.identify else None
        self._state = tf.Variable(
            tf.zeros((1, policy.memory_specs[STATE].shape[1])), trainable=False
        )
        self.failed_solves = counter()
        self.snapshots = Snapshots()
        self._rounds, self._district = Rounds(self._play, self._compile), _District(self)

    def train_step(self, batch: Outlook) -> dict[str, tf.Tensor]:
        """Move zeta down the cost of replayed days, or without rollouts up the first critic."""
        config, planner, alphas = self.config, self.policy.network, self.critics.alphas[:, 0]
        with tf.GradientTape() as tape:
            if config.rollouts:
                shape = (rollouts.HOURS + 1, config.rollouts)
                days = Outlook(*(tf.reshape(x, (*shape, *x.shape[1:])) for x in batch))
                alphas = tf.gather(alphas, days.agent[-1])
                cost, value = rollouts.cost(planner, days, alphas, self.policy.waste)
                cost += config.change_cost * planner.distance_from_start()
            else:
                plan, _ = planner.plan(batch, shift=lambda x: planner.shift(x, training=True))
                costs = tf.gather(alphas, batch.agent) * critics.features(batch, plan)
                value = -(cost := tf.reduce_mean(tf.reduce_sum(costs, axis=1)))
            loss = total(planner.losses) + cost + loss_terms(self, batch)
        paces = planner.paces() if config.rollouts else []
        before = [(weight, tf.identity(weight.value), pace) for weight, pace in paces]
        self.optimizer.minimize(loss, tape)
        for weight, old, pace in before:
            new = old + pace * (weight.value - old)
            weight.assign(weight.constraint(new) if weight.constraint else new)
        return {"q_value": value}

    def _compile(self, _: object) -> None:
        """Trace the graphs. They do without XLA, which measured slower on these small solves."""
        bounds = self.policy.plant.bounds
        self._experiment = tf.Variable(np.full_like(bounds, np.nan), trainable=False)
        self._ended = tf.Variable(False, trainable=False)
        self._hour = Program(self._run_hour, 0, xla=False)
        rows, outputs = self.config.batch_size, self._hour.outputs[:-3]

        def traced(function: Any, rows: int, with_plan: bool = False) -> Any:
            *fields, plan = (tf.TensorSpec((rows, *x.shape[1:]), x.dtype) for x in outputs)
            return tf.function(function, [Outlook(*fields), *[plan] * with_plan], autograph=False)

        self._describe = traced(critics.features, rows, with_plan=True)
        self._describe_target = traced(self._target_features, rows)
        rolled_out = self.config.rollouts * (rollouts.HOURS + 1)
        self._train_step = traced(self.train_step, rolled_out or rows)
        if self.config.gradient_steps:
            self._train_step.get_concrete_function()

    def _play(self, stop: int) -> None:
        config, envs, start = self.config, run_of(self).envs, time.perf_counter()
        while (step := self.steps) < stop and not envs.ended:
            if step % config.snapshot_every == 0:
                self.snapshots.take(step, self._learned())
            warmup = 24 * config.warmup_days
            self._experiment.assign(np.full(self._experiment.shape, np.nan, np.float32))
            if self.identifier and step < warmup:
                seen = {name: x.numpy()[0] for name, x in envs.observation().items()}
                self._experiment.assign(self.identifier.step(seen))
            *outlook, plan, situations, hours, ended = (x.numpy() for x in self._hour())
            if not envs.healthy:
                break
            if self.teacher:
                self.teacher.add(situations[0])
            if hours > warmup:
                self.feed.add(Outlook(*outlook), plan)
                if (hours - warmup) % (24 * config.meta_episode_days) == 1:
                    self._learn_round()
            if ended:
                self._district.forget_episodes()
                self.feed.truncate_episodes()
            if time.perf_counter() > start + CHUNK_SECONDS:
                break

    def figures(self) -> dict[str, float]:
        return {"failed_solves": int(self.failed_solves)}

    def use_snapshot(self, hour: int) -> None:
        """Restore all that is learned to what it was at one of `snapshots.hours`."""
        for variable, value in zip(self._learned(), self.snapshots.at(hour), strict=True):
            variable.assign(value)

    def _learned(self) -> list[tf.Variable]:
        planner = self.policy.network
        models = (model for model in (planner.shift, self.policy.corrector) if model is not None)
        weights = (variable.value for model in models for variable in model.variables)
        return [*planner.zeta.learned, self.critics.alphas, *weights]

    def _run_hour(self) -> list[tf.Tensor]:
        policy, envs, before = self.policy, run_of(self).envs, self._state.value()
        decision = policy.decide(envs.observation() | {STATE: before}, self._experiment.value())
        old, new = policy.unpack(before), policy.unpack(decision.state)

        def take(outcome: Outcome) -> None:
            self._ended.assign(outcome.terminated[0] | outcome.truncated[0])
            self._state.assign(decision.state)
            self.clock.step.assign_add(1)
            self.failed_solves.assign_add(tf.cast(new["failures"] - old["failures"], tf.int64)[0])

        envs.step_then(policy.decoder(decision.action), self.clock.step + 1, take, xla=False)
        learned_from = [decision.plan, decision.situations if self.teacher else tf.zeros(())]
        return [*decision.outlook, *learned_from, new["hours"][0], self._ended.read_value()]

    def _target_features(self, outlook: Outlook) -> tf.Tensor:
        plan, _ = self.policy.network.plan(outlook, self.target_zeta, self.target_shift)
        return critics.features(outlook, plan)

    def _learn_round(self) -> None:
        config, twins = self.config, self.critics
        random = np.random.default_rng(seeds.derive(config.seed, "round", self.steps))
        if self.teacher and config.gradient_steps:
            self.teacher.teach(random)
        days = [self.feed.whole_days(agent) for agent in range(1 + config.workday_pair)]
        if not (config.gradient_steps and any(days)):
            return
        losses = []
        for agent, own in enumerate(days):
            for critic, chosen in enumerate((own[-config.meta_episode_days :], own) if own else ()):
                now, plan, reward, following = self.feed.sample(chosen, config.batch_size, random)
                later = twins.lower_target(
                    following.agent, self._describe_target(following).numpy()
                )
                described, values = (
                    self._describe(now, plan).numpy(),
                    reward + config.discount * later,
                )
                losses.append(twins.fit(agent, critic, described, values, config.critic_ridge))

        every_day = [day for own in days for day in own]
        for _ in range(config.gradient_steps):
            if config.rollouts:
                batch = self.feed.stretches(rollouts.HOURS, config.rollouts, random)
            else:
                batch, *_ = self.feed.sample(every_day, config.batch_size, random)
            run_of(self).report(self._train_step(batch) | {"critic_loss": np.mean(losses)})
            self.clock.updates.assign_add(1)
        sources = [*self.policy.network.zeta.learned, twins.alphas]
        for target, source in zip([*self.target_zeta.learned, twins.targets], sources, strict=True):
            target.assign_add(config.target_update_rate * (source - target))
        if self.target_shift:
            self.target_shift.follow(config.target_update_rate)


class _District(Hook):
    """Tells the planner its district's devices, clears its history and draws its prices."""

    def __init__(self, agent: PlannerTD3):
        self._agent = agent

    def start(self) -> None:
        """Read the devices. This follows `init`, whose district may have been another."""
        agent, run = self._agent, run_of(self._agent)
        config, plant = agent.config, agent.policy.plant
        if (run.env_set.max_episode_steps or math.inf) <= 24 * config.warmup_days:
            _log.warning(
                "An episode ends within the warm-up, so only the rule will act. Lower warmup_days."
            )
        if config.identify:
            plant.capacity.assign(np.zeros(plant.capacity.shape))
        elif isinstance(report := run.env_set.env_report, DistrictReport):
            plant.believe(report.district.devices)
        else:
            raise InputError("This environment does not describe its devices. Turn on identify.")
        zeta = agent.policy.network.zeta
        for target, source in zip(agent.target_zeta.learned, zeta.learned, strict=True):
            target.assign(source)
        if agent.target_shift:
            agent.target_shift.follow(1)

    def forget_episodes(self) -> None:
        self._agent._state.assign(tf.zeros_like(self._agent._state))

    def write_report(self, folder: Path) -> None:
        agent, snapshots = self._agent, self._agent.snapshots
        if agent.steps:
            prices = {hour: snapshots.at(hour)[0] for hour in snapshots.hours}
            prices[agent.steps] = agent.policy.network.zeta.prices.numpy()
            plots.draw_prices(prices, folder / "report" / "prices.png")
