"""Terms that a subclass adds to an agent's losses."""

from collections.abc import Callable
from typing import Any, Literal

import tensorflow as tf

from tfagents_lite.errors import InputError
from tfagents_lite.training.algorithm import Algorithm, context_of

Loss = Literal["actor", "critic"]
_MARK = "term_of"


def loss_term(method: Callable[..., Any] | None = None, *, of: Loss = "actor") -> Any:
    """Decorate a method of a batch. Its mean joins a loss, and is logged under the method's name.

    The actor is whatever chooses actions, so in Q-learning it is the network of values.
    """
    if of not in ("actor", "critic"):
        raise InputError(f"of must be actor or critic, got {of!r}.")

    def mark(method: Callable[..., Any]) -> Callable[..., Any]:
        setattr(method, _MARK, of)
        return method

    return mark(method) if method else mark


def terms_of(agent: Algorithm) -> dict[str, Loss]:
    """A subclass that replaces such a method need not decorate it again."""
    members = (item for base in reversed(type(agent).__mro__) for item in vars(base).items())
    return {name: vars(x)[_MARK] for name, x in members if _MARK in getattr(x, "__dict__", ())}


def loss_terms(agent: Algorithm, batch: Any, of: Loss = "actor") -> Any:
    """The sum of an agent's terms for one loss. Call it inside that loss's gradient tape."""
    values = {
        name: tf.reduce_mean(tf.cast(getattr(agent, name)(batch), tf.float32))
        for name, loss in terms_of(agent).items()
        if loss == of
    }
    if values:
        context = context_of(agent)
        context.metrics.add(values)
        context.terms_in_use |= values.keys()
    return sum(values.values())
