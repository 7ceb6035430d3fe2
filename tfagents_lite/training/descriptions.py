"""What a stored run and an exported policy say of themselves."""

from typing import TYPE_CHECKING, Any

import keras
import tensorflow as tf

from tfagents_lite.buffers.log import fingerprint
from tfagents_lite.configs import registry
from tfagents_lite.configs.base import shared
from tfagents_lite.configs.offline import learns_from_log
from tfagents_lite.core import state
from tfagents_lite.export.saved_model import Exported
from tfagents_lite.runs import description

if TYPE_CHECKING:
    from tfagents_lite.training.run import Run


def described(run: "Run") -> dict[str, Any]:
    """The content of config.json."""
    run.agent.policy.require_free()
    return {
        "id": run.id,
        "agent": registry.name_of(type(run.agent)),
        "env": run.stage.name,
        "env_label": run.stage.label,
        "preset": run.preset,
        "settings": description.of_settings(run.config, run.own),
        "from_step": run.step,
        **description.of_software(),
        "time_limit": run.stage.max_episode_steps,
        "spaces": run.agent.spaces.describe(),
        "global_state_size": run.stage.global_state_size,
        "model_rules": run.own.rules,
    }


def exported(run: "Run") -> Exported:
    agent = run.agent
    origin = description.of_environment(run.stage.name, run.config, agent.spaces)
    held = [*agent.policy.variables, *(leaf for _, leaf in state.leaves(run.models()))]
    values = (x.value if isinstance(x, keras.Variable) else x for x in held)
    weights = list({id(x): x for x in values if isinstance(x, tf.Variable)}.values())
    origin |= {"exported_at_step": run.step, **_for_logs(run)}
    return Exported(agent.policy, run.details, weights, origin)


def _for_logs(run: "Run") -> dict[str, Any]:
    """What `estimate` and `record` ask of a policy."""
    known = {
        "columns": shared(run.config, "columns") if learns_from_log(run.config) else None,
        "epsilon": getattr(getattr(run.agent.policy, "head", None), "epsilon", None),
        "log": fingerprint(run.log.arrays, len(run.log)) if run.log else None,
    }
    discount = 0.0 if run.config.SINGLE_DECISIONS else run.config.discount
    return {"discount": discount} | {name: x for name, x in known.items() if x is not None}
