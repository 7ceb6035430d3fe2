"""Turn the parts of an agent into named arrays, and back.

A part is a variable, a Keras layer or optimiser, a list or dict of parts, a `Stateful`, a
`Composite` or a `Snapshotter`. Names are paths such as `optimizer/means/3`: they hold declared
names and positions, never Keras's own names, which depend on what else the process has built.
`tf.train.Checkpoint` would omit dropout's seed.
"""

import zlib
from collections.abc import Iterator, Mapping
from typing import Any, Protocol, TypeVar, runtime_checkable

import keras
import numpy as np
import tensorflow as tf

from tfagents_lite.errors import InputError

Arrays = dict[str, np.ndarray]
# An array whose name ends in this and a checksum never changes, so checkpoints can share it.
SEALED = "sealed-"
_VARIABLES = (tf.Variable, keras.Variable)
_Kind = TypeVar("_Kind")


class Stateful:
    """Its public attributes are its parts, under their own names unless `stored_as` gives one."""


class _StoredName:
    def __init__(self, name: str):
        self.name = name

    def __get__(self, instance: object, owner: type) -> "_StoredName":
        if instance is None:
            return self
        raise AttributeError(f"{owner.__name__} has not set what is stored as {self.name}.")


def stored_as(name: str) -> Any:
    """In a class body: the name under which checkpoints keep an attribute, public or private."""
    return _StoredName(name)


@runtime_checkable
class Composite(Protocol):
    """A part made of other parts."""

    def parts(self) -> Mapping[str, Any]: ...


@runtime_checkable
class Snapshotter(Protocol):
    """A part that chooses its own stored form."""

    def snapshot(self) -> Arrays: ...

    def restore(self, arrays: Arrays) -> None: ...


def snapshot(part: Any) -> Arrays:
    """Copy out everything that `part` holds."""
    arrays: Arrays = {}
    for name, leaf in leaves(part):
        if isinstance(leaf, _VARIABLES):
            arrays[name] = np.asarray(leaf.numpy())
        else:
            arrays.update({f"{name}/{key}": array for key, array in leaf.snapshot().items()})
    return arrays


def restore(part: Any, arrays: Arrays) -> None:
    """Put a snapshot back into a part of the same structure."""
    for name, leaf in leaves(part):
        if not isinstance(leaf, _VARIABLES):
            leaf.restore(within(arrays, name))
        elif name in arrays and arrays[name].shape == tuple(leaf.shape):
            leaf.assign(arrays[name])
        else:
            found = f"shape {arrays[name].shape}" if name in arrays else "nothing"
            raise InputError(
                f"The checkpoint does not fit this agent: {name} should have shape "
                f"{tuple(leaf.shape)}, but it holds {found}. Load it with the network and "
                "settings that it was trained with."
            )


def within(arrays: Arrays, path: str) -> Arrays:
    """The arrays under one path, named from there."""
    prefix = f"{path}/"
    return {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}


def sealed(arrays: Arrays) -> Arrays:
    """Under names that let all checkpoints share one copy."""
    return {
        f"{name}/{SEALED}{position}-{zlib.crc32(np.ascontiguousarray(array)):08x}": array
        for position, (name, array) in enumerate(arrays.items())
    }


def unsealed(arrays: Arrays) -> Arrays:
    return {name.rpartition("/")[0]: array for name, array in arrays.items() if SEALED in name}


def leaves(part: Any) -> Iterator[tuple[str, Any]]:
    """Each variable and `Snapshotter` under `part`, once, by the first path that reaches it."""
    return ((path, node) for path, node in _walk("", part, {}) if _is_leaf(node))


def find(part: Any, kind: type[_Kind]) -> dict[str, _Kind]:
    """The parts of one class by their paths. What lies inside a Keras layer is not listed."""
    return {path: node for path, node in _walk("", part, {}) if isinstance(node, kind)}


def _walk(path: str, node: Any, seen: dict[int, Any]) -> Iterator[tuple[str, Any]]:
    if id(node) not in seen:
        seen[id(node)] = node  # kept, or a later one could take its id
        yield path, node
        for key, child in () if _is_leaf(node) else _children(node):
            yield from _walk(f"{path}/{key}" if path else str(key), child, seen)


def _is_leaf(node: Any) -> bool:
    if isinstance(node, (*_VARIABLES, Stateful)):
        return not isinstance(node, Stateful)
    return hasattr(node, "snapshot") and isinstance(node, Snapshotter)  # a protocol is slow to ask


def _attributes(node: Stateful) -> list[tuple[str, Any]]:
    named = {}
    for attribute, part in vars(node).items():
        declared = getattr(type(node), attribute, None)
        if isinstance(declared, _StoredName):
            named[declared.name] = part
        elif not attribute.startswith("_"):
            named[attribute] = part
    # The policy names its own weights, whatever else holds them.
    return sorted(named.items(), key=lambda p: (p[0] != "policy", p[0].startswith("_"), p[0]))


def _children(node: Any) -> list[tuple[Any, Any]]:
    if isinstance(node, Stateful):
        return _attributes(node)
    has_parts = callable(getattr(node, "parts", None))  # a Path's are no method
    if has_parts and isinstance(node, Composite):
        return list(node.parts().items())
    if isinstance(node, keras.Layer):
        # A dropout seed is no weight, yet a run diverges without it. Metrics come and go
        # with compile(), and would shift the positions.
        metrics = {id(variable) for variable in node.metrics_variables}
        return list(enumerate(v for v in node.variables if id(v) not in metrics))
    if isinstance(node, keras.optimizers.Optimizer):
        return list(enumerate(node.variables))
    if isinstance(node, Mapping):
        return list(node.items())
    if isinstance(node, list | tuple):
        return list(enumerate(node))
    return []
