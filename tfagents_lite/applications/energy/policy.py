"""The planner as a policy: it remembers, forecasts, plans, and shares the plan out."""

import math
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfagents_lite.applications.energy import correction, forecast, spread, staging
from tfagents_lite.applications.energy.config import PlannerTD3Config
from tfagents_lite.applications.energy.district import BATTERY, IDLE, RULE
from tfagents_lite.applications.energy.forecast import HORIZON, History
from tfagents_lite.applications.energy.planner import Outlook, Planner
from tfagents_lite.applications.energy.plant import Plant, share_out
from tfagents_lite.blocks import ObservationEncoder, Policy
from tfagents_lite.core.spaces import STATE, Observation
from tfagents_lite.core.tensors import where_rows
from tfagents_lite.errors import InputError
from tfagents_lite.networks.heads import Direct

_ENTRIES = {"hour", "day_classes", "weather", "plug_load", "solar", "net", "charge"}
_DEVICES = ("capacity", "power", "loss", "efficiency", "target", "pump")
_TOLERANCE = 0.25  # A battery's efficiency curve alone can be a tenth off what is believed.
_RECORD_KEPT = 0.5 ** (1 / 2_500)  # each hour: a month takes a fifth off


class Decision(NamedTuple):
    action: Any  # in the agent's units
    state: Any
    outlook: Outlook
    plan: Any
    situations: Any  # what the forecasts' correction was made from, if there is one


class PlannerPolicy(Policy):
    """Follows the rule for an episode's first `warmup_days`, and wherever a solve fails."""

    def __init__(
        self, encoder: ObservationEncoder, config: PlannerTD3Config, shift: Any, corrector: Any
    ):
        spaces = encoder.spaces
        if not spaces.leaves.keys() >= _ENTRIES:
            raise InputError("PlannerTD3 only plans for District-v0. Give that as the environment.")
        if not (config.identify or "thermal_load" in spaces.leaves):
            raise InputError("This district hides its thermal loads. Turn on identify.")
        exists = spaces.leaves["charge"].space.high > 0
        kinds, buildings = np.flatnonzero(exists.any(axis=1)), exists.shape[1]
        super().__init__(encoder, Planner(config, kinds, shift), Direct(spaces))
        bounds = np.zeros(exists.shape, np.float32)
        bounds.T[exists.T] = spaces.action.high
        self.plant, self.corrector = Plant(bounds), corrector
        self._config, self._kinds, self._slots = config, kinds, np.flatnonzero(exists.T)
        self.sites = sites = 1 if config.coordinated else buildings
        self._shapes = forecast.history_shapes(4 * buildings) | {
            **dict.fromkeys(("hours", "failures", "hour", "day_class", "planned_hours"), ()),
            **dict.fromkeys(("charge", "action"), exists.shape),
            **dict.fromkeys(("day_peak", "record"), (sites,)),
            "known": (2, buildings),
            "usual_water": (buildings,),
            "plan": (sites, len(kinds), HORIZON),
        }
        if config.margin is not None:
            self._shapes |= spread.history_shapes(sites)
        if config.learn_forecasts:
            self._shapes["loads"] = (HORIZON, 4 * buildings)  # the last day's, newest first
        if config.tariff_weight:
            self._shapes["tariff"] = (HORIZON,)
        if config.max_starts:
            self._shapes |= {"starts": (buildings,), "running": (BATTERY, buildings)}
        self.env_tolerance = None if config.identify else tf.Variable(_TOLERANCE, trainable=False)
        size = sum(map(math.prod, self._shapes.values()))
        self.memory_specs = {STATE: tf.TensorSpec((None, size), name="state")}

    @property
    def env_constants(self) -> dict[str, tf.Variable]:
        told = () if self._config.identify else _DEVICES
        return {name: getattr(self.plant, name).value for name in told}

    @property
    def env_estimates(self) -> dict[str, tf.Variable]:
        return {"capacity": self.plant.capacity.value} if self._config.identify else {}

    def env_mismatch(self, observation: Observation) -> tf.Tensor:
        """Return the share of the stores' last flows [N] that the meters contradict.

        It is zero after the warm-up, so that one bad reading never stops a plan that is under way.
        """
        history = self.unpack(observation[STATE])
        factors = self.plant.factors(history["weather"][:, 0, 0])
        drawn = self.plant.drawn(history["charge"], observation["charge"], factors)
        plug_load, solar = tf.unstack(history["known"], axis=1)
        used = plug_load + tf.reduce_sum(observation["thermal_load"] / factors, axis=1)
        missed = tf.abs(observation["net"] + solar - used - tf.reduce_sum(drawn, axis=1))
        flows = tf.reduce_sum(tf.abs(drawn), axis=1) + 0.1 * (used + solar)  # Meters err a little.
        share = tf.math.divide_no_nan(tf.reduce_sum(missed, 1), tf.reduce_sum(flows, 1))
        early = (history["hours"] > 0) & (history["hours"] <= 24 * self._config.warmup_days)
        return tf.where(early, share, 0.0)

    @property
    def waste(self) -> tf.Tensor:
        """The share of the energy that each kind of store loses on its way in or out."""
        return np.float32(self._kinds == BATTERY) * (
            1 - tf.reduce_mean(self.plant.battery_efficiency)
        )

    def begin(self, observation: Observation) -> Observation:
        return {
            STATE: tf.zeros((tf.shape(observation["hour"])[0], self.memory_specs[STATE].shape[1]))
        }

    def step(self, observation: Observation, training: bool = False) -> Any:
        decision = self.decide(observation)
        return decision.action, {STATE: decision.state}

    def decide(self, observation: Observation, experiment: Any = np.nan) -> Decision:
        """Choose an hour's action. Entries of `experiment` [3, B] that are not NaN replace it."""
        hour = tf.cast(observation["hour"], tf.int64) - 1
        history, last_base = self._remember(self.unpack(observation[STATE]), observation, hour)
        loads, situations = self.forecast(history, observation, hour), None
        if self._config.learn_forecasts:
            situations = correction.situations(history, loads, hour, observation["day_classes"])
            loads = correction.corrected(self.corrector, loads, situations)
        outlook, stores, weight, history = self._outlook(
            history, observation, hour, loads, last_base
        )

        warm = history["hours"] >= 24 * self._config.warmup_days
        plan, usable, history = self._plan(history, outlook, warm, hour)
        wanted = tf.transpose(plan[..., 0], [0, 2, 1])
        wanted = tf.linalg.matmul(np.eye(3, dtype=np.float32)[:, self._kinds], wanted)
        if self._config.max_starts:
            spent = history["starts"] >= self._config.max_starts
            stores = staging.with_starts(self.plant, stores, history["running"] > 0, spent)
        if self._config.coordinated:
            wanted = share_out(wanted, weight, stores.charge, stores.low, stores.high)
        elif self._config.max_starts:
            wanted = tf.clip_by_value(wanted, stores.low, stores.high)
        # Staging needs the devices' ratings, which no experiment finds.
        if self._config.staging and not self._config.identify and self.plant.bounds[:BATTERY].any():
            wanted = staging.stage(self.plant, stores, wanted, self._by_site)
        rule = tf.gather(np.float32(RULE), hour)[:, None, None]
        action = tf.where(usable[:, None] & (self.plant.capacity.value > 0), wanted, rule)
        action = tf.where(tf.math.is_nan(experiment), action, experiment)
        action = tf.minimum(tf.maximum(action, -self.plant.bounds), self.plant.bounds)

        history |= {
            "action": action,
            "hours": history["hours"] + 1,
            "usual_water": loads[:, 1, :, 0],
        }
        state = [
            tf.reshape(history[name], (-1, math.prod(shape)))
            for name, shape in self._shapes.items()
        ]
        shares = tf.transpose(tf.math.divide_no_nan(action, self.plant.bounds), [0, 2, 1])
        own = tf.gather(tf.reshape(shares, (-1, self.plant.bounds.size)), self._slots, axis=1)
        plan = tf.reshape(plan, (-1, *plan.shape[2:]))
        return Decision(own, tf.concat(state, axis=1), outlook, plan, situations)

    def forecast(self, history: History, observation: Observation, hour: tf.Tensor) -> tf.Tensor:
        """Forecast cooling, hot water, plug load and solar power, as [N, 4, B, H]."""
        known = tf.concat([observation["plug_load"], observation["solar"]], axis=1)
        loads = forecast.forecast(history, hour, observation["day_classes"], known)
        return tf.reshape(tf.transpose(loads, [0, 2, 1]), (-1, 4, known.shape[1] // 2, HORIZON))

    def unpack(self, state: tf.Tensor) -> History:
        pieces = tf.split(state, list(map(math.prod, self._shapes.values())), axis=1)
        shapes = zip(self._shapes.items(), pieces, strict=True)
        return {name: tf.reshape(piece, (-1, *shape)) for (name, shape), piece in shapes}

    def parts(self) -> dict[str, Any]:
        return {"network": self.network, "plant": self.plant, "corrector": self.corrector}

    def _remember(self, history: History, observation: Observation, hour: tf.Tensor) -> Any:
        """Add the last hour to the history, and also return its load without the stores."""
        factors = self.plant.factors(history["weather"][:, 0, 0])
        first, (plug_load, solar) = history["hours"] == 0, tf.unstack(history["known"], axis=1)
        if self._config.identify:
            demand = self.plant.hidden_demand(
                observation["net"] + solar - plug_load,
                history["charge"],
                observation["charge"],
                history["action"],
                factors,
                history["usual_water"],
            )
        else:
            demand = observation["thermal_load"]
        loads = tf.reshape(tf.concat([demand, history["known"]], axis=1), (-1, 4 * solar.shape[1]))
        calendar = (tf.cast(history[name], tf.int64) for name in ("hour", "day_class"))
        history = where_rows(first, history, forecast.with_hour(history, loads, *calendar))
        if self._config.learn_forecasts:
            history["loads"] = tf.concat([loads[:, None], history["loads"][:, :-1]], axis=1)
        if self._config.max_starts:
            stored = self.plant.drawn(history["charge"], observation["charge"], factors)
            made = demand + stored[:, :BATTERY] * factors
            running = tf.cast(made > IDLE * self.plant.capacity.value[:BATTERY], tf.float32)
            starts = history["starts"] + tf.nn.relu(running - history["running"])[:, 0]
            history |= {"running": running, "starts": tf.where(hour[:, None] == 0, 0.0, starts)}
        if self._config.tariff_weight:  # Each later hour is expected to cost what it did yesterday.
            later = tf.roll(history["tariff"], -1, axis=1)[:, 1:]
            history["tariff"] = tf.concat([observation["carbon_and_price"][:, 1:], later], axis=1)
        net = self._by_site(observation["net"])
        base = self._by_site(tf.reduce_sum(demand / factors, axis=1) + plug_load - solar)
        history = forecast.with_weather(history, observation["weather"], first) | {
            "hour": tf.cast(hour, tf.float32),
            "day_class": tf.cast(observation["day_classes"][:, 0], tf.float32),
            "known": tf.stack([observation["plug_load"], observation["solar"]], axis=1),
            "charge": observation["charge"],
            "day_peak": tf.where(hour[:, None] == 0, 0.0, tf.maximum(history["day_peak"], net)),
            "record": tf.maximum(history["record"] * _RECORD_KEPT, net),
        }
        return history, base

    def _outlook(
        self, history: History, observation: Observation, hour: Any, loads: Any, last_base: Any
    ) -> Any:
        """Return the outlook, each store's limits, its weight in its site, and the new history."""
        plant, charge = self.plant, observation["charge"]
        factors = tf.transpose(plant.factors(history["weather"][:, :HORIZON, 0]), [0, 2, 3, 1])
        demand, plug_load, solar = loads[:, :2], loads[:, 2], loads[:, 3]
        low, high = plant.limits(demand, factors, charge)
        draw = plant.capacity.value[..., None] / tf.pad(
            factors, [(0, 0), (0, 1), (0, 0), (0, 0)], constant_values=1
        )
        size = tf.reduce_mean(draw, axis=3)
        weight = tf.math.divide_no_nan(size, self._by_site(size, axis=2))
        used = tf.reduce_sum(demand / factors, axis=1) + plug_load
        unit = tf.maximum(tf.reduce_mean(self._by_site(used), axis=2), 1e-6)
        base = self._by_site(used - solar)
        doubt = tf.zeros_like(base)
        if self._config.margin is not None:
            history = spread.with_forecast(history, last_base, base)
            doubt = spread.by_hour(history)

        def pooled(values: tf.Tensor) -> tf.Tensor:
            """Pool values [N, 3, B, ...] into [N, sites, K, ...]."""
            by_site = tf.gather(self._by_site(values, axis=2), self._kinds, axis=1)
            return tf.transpose(by_site, [0, 2, 1, 3][: values.shape.rank])

        tariff = tf.zeros_like(base) + history.get("tariff", 0 * base[:, 0])[:, None]
        usual_price = tf.reduce_mean(tf.abs(tariff), axis=2, keepdims=True)
        everywhere = tf.zeros_like(unit, tf.int64)
        rest_day = tf.minimum(observation["day_classes"][:, :1], int(self._config.workday_pair))
        outlook = Outlook(
            base=base / unit[..., None],
            draw=pooled(draw) / unit[..., None, None],
            low=pooled(weight[..., None] * low),
            high=pooled(weight[..., None] * high),
            charge=pooled(weight * charge),
            fullest=pooled(weight * self.network.fullest[:, None]),
            loss=pooled(weight * plant.loss.value),
            last_net=self._by_site(observation["net"]) / unit,
            day_peak=history["day_peak"] / unit,
            record=history["record"] / unit,
            unit=unit,
            hour=everywhere + hour[:, None],
            agent=everywhere + rest_day,
            last_base=last_base / unit,
            spread=doubt / unit[..., None],
            tariff=tf.math.divide_no_nan(tariff - tf.reduce_mean(tariff, 2, True), usual_price),
        )
        outlook = Outlook(*(tf.reshape(part, (-1, *part.shape[2:])) for part in outlook))
        deviation = tf.reshape(forecast.deviation(history, hour), (-1, *loads.shape[1:3]))[:, :2]
        low, high, draw, demand, factors = (x[..., 0] for x in (low, high, draw, demand, factors))
        stores = staging.Hour(charge, low, high, draw, demand, deviation, factors)
        return outlook, stores, weight, history

    def _plan(self, history: History, outlook: Outlook, warm: Any, hour: Any) -> Any:
        """Return the plans [N, sites, K, H], which of them can be used, and the new history."""
        shape, earlier = (-1, *self._shapes["plan"]), history["plan"]
        due = warm
        if self._config.dispatch == "day-ahead":
            due &= (hour == 0) | (history["planned_hours"] <= 0)

        def solve() -> Any:
            plan, solved = self.network.plan(outlook)
            return tf.reshape(plan, shape), tf.reshape(solved, (-1, self.sites))

        unneeded = (earlier, tf.ones_like(history["record"], tf.bool))
        plan, solved = tf.cond(tf.reduce_any(due), solve, lambda: unneeded)
        plan, solved = where_rows(due, (plan, solved), unneeded)
        failures = tf.reduce_sum(tf.cast(~solved, tf.float32), axis=1)
        hours_left = tf.where(due, tf.where(failures > 0, 0.0, HORIZON), history["planned_hours"])
        return (
            plan,
            solved & warm[:, None],
            history
            | {
                "plan": tf.pad(plan[..., 1:], [(0, 0), (0, 0), (0, 0), (0, 1)]),
                "planned_hours": tf.nn.relu(hours_left - 1),
                "failures": history["failures"] + failures,
            },
        )

    def _by_site(self, values: tf.Tensor, axis: int = 1) -> tf.Tensor:
        return tf.reduce_sum(values, axis, keepdims=True) if self._config.coordinated else values
