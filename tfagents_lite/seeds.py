"""Stateless randomness: every draw is keyed by the run's seed, a purpose and a counter."""

import hashlib

import tensorflow as tf

_ODD_MULTIPLIER = 1_812_433_253  # keeps fork(fork(seed, a), b) apart from fork(fork(seed, b), a)


def derive(*keys: int | str) -> int:
    """Hash the keys into a seed of 31 bits, which every environment and initialiser accepts."""
    digest = hashlib.blake2b("/".join(map(str, keys)).encode(), digest_size=4).digest()
    return int.from_bytes(digest, "little") >> 1


def first_episode(*keys: int | str) -> int:
    """A seed that leaves room within 31 bits for the episodes that are numbered on from it."""
    return derive(*keys) // 2


def at(key: int | tf.Tensor, counter: int | tf.Tensor) -> tf.Tensor:
    """The seed, for `tf.random.stateless_*`, of the stream `key` at one value of a counter."""
    return tf.stack([tf.cast(key, tf.int32), tf.cast(counter, tf.int32)])


def fork(seed: tf.Tensor, purpose: int | str | tf.Tensor) -> tf.Tensor:
    """An independent seed for each purpose, far cheaper than `tf.random.split`."""
    offset = derive(purpose) if isinstance(purpose, str) else tf.cast(purpose, tf.int32)
    return seed * [_ODD_MULTIPLIER, 1] + tf.constant([1, 0]) * offset
