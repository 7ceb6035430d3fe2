"""Say what an agent is, for a notebook or a terminal."""

import keras
import pandas as pd

from tfagents_lite.configs.settings import settings_of, values_of
from tfagents_lite.core import state
from tfagents_lite.core.kinds import brief
from tfagents_lite.training.reporting import best_column
from tfagents_lite.training.run import Run


def one_line(run: Run) -> str:
    env = run.env_set.name or run.env_set.label
    return f"{type(run.algorithm).__name__}({env!r}, preset={run.preset!r}, steps={run.step:_})"


def in_full(run: Run) -> str:
    agent, record = run.algorithm, run.record
    declared = settings_of(type(run.config))
    settings = values_of(run.config) | {"network": run.own.network}
    changed = [
        f"{name}={_shown(value)}"
        for name, value in settings.items()
        if value is not None and _shown(value) != _shown(declared[name].default)
    ]
    progress = f"{record.episodes:,} episodes, {int(agent.clock.updates):,} updates"
    progress += f", {record.elapsed / 60:.1f} minutes"
    if record.best_weights:
        column, sign = best_column(run.config)
        progress += f"; best {column} {sign * record.best_return:.6g}"
    rows = {
        "observations": brief(agent.spaces.observation),
        "actions": brief(agent.spaces.action),
        "optimizer": type(agent.optimizer).__name__,
        "settings": ", ".join(changed) or "the defaults",
        "so far": progress,
    }
    networks = pd.DataFrame(
        {"network": path, "weights": _count(m.weights), "trainable": _count(m.trainable_weights)}
        for path, m in state.find(agent, keras.Model).items()
        if m is not agent.policy
    )
    table = networks.to_string(index=False)
    lines = [f"{name:<13}{text}" for name, text in rows.items()]
    return "\n".join([one_line(run), *lines, *(["", table] if len(networks) else [])])


def _count(weights: list[keras.Variable]) -> str:
    return f"{sum(weight.shape.num_elements() for weight in weights):,}"


def _shown(value: object) -> str:
    if hasattr(value, "get_config") or callable(value):
        return getattr(value, "__name__", type(value).__name__)
    return repr(value)
