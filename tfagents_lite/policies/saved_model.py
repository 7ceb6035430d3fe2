"""Export a policy as a SavedModel that needs TensorFlow alone, and load one."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from tfagents_lite import storage
from tfagents_lite.errors import InputError, first_line
from tfagents_lite.policies.acting import act_with
from tfagents_lite.policies.policy import Policy
from tfagents_lite.spaces import Spaces

DESCRIPTION = Path("assets.extra", "tfagents_lite.json")


def export_policy(policy: Policy, folder: Path, environment: Mapping[str, Any]) -> None:
    """Write the SavedModel, with a description of its spaces and of its `environment`."""
    if folder.exists() and not is_policy(folder) and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} holds something other than a policy. Export to another folder.")

    def serve(*inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        return {"action": policy(dict(zip(policy.spaces.inputs, inputs, strict=True)))}

    serving = tf.function(serve, list(policy.spaces.inputs.values()), autograph=False)
    root = tf.Module()
    root.weights = [variable.value for variable in policy.variables]
    folder.parent.mkdir(parents=True, exist_ok=True)
    with storage.replacing(folder) as scratch:
        tf.saved_model.save(root, os.fspath(scratch), signatures={"serving_default": serving})
        (scratch / DESCRIPTION).parent.mkdir()
        description = {**environment, "spaces": policy.spaces.describe()}
        storage.write_versioned(scratch / DESCRIPTION, description)


def is_policy(folder: Path) -> bool:
    return (storage.current(folder) / DESCRIPTION).is_file()


def load_policy(folder: str | os.PathLike[str]) -> "SavedPolicy":
    """Load an exported policy."""
    folder = Path(folder)
    if not is_policy(folder):
        inside = [folder / name for name in ("best_policy", "policy") if is_policy(folder / name)]
        mend = f"Load {inside[0]}." if inside else "Give a folder that Agent.export wrote."
        raise InputError(f"{folder} is not an exported policy. {mend}")
    return SavedPolicy(storage.current(folder))


class SavedPolicy(keras.layers.Layer):
    """An exported policy as a Keras layer over batches, with `act` for NumPy observations."""

    def __init__(self, folder: Path):
        super().__init__(autocast=False, trainable=False)
        self.description = storage.read_versioned(folder / DESCRIPTION)
        self.spaces = Spaces.from_description(self.description["spaces"])
        try:
            self._root = tf.saved_model.load(os.fspath(folder))  # its signatures die without it
        except Exception as error:
            raise InputError(f"The policy in {folder} is damaged: {first_line(error)}.") from None
        self.built = True

    @property
    def signatures(self) -> Mapping[str, Any]:
        return self._root.signatures

    def call(self, observation: Any, action_mask: Any = None) -> tf.Tensor:
        flat = self.spaces.flatten(observation, action_mask)
        inputs = {
            name: tf.cast(flat[name], spec.dtype) for name, spec in self.spaces.inputs.items()
        }
        return self.signatures["serving_default"](**inputs)["action"]

    def act(self, observation: Any, *, action_mask: Any = None) -> Any:
        """The action for one raw observation, or the actions for a batch."""
        return act_with(self.call, self.spaces, observation, action_mask)
