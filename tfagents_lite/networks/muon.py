"""Muon's step (Jordan et al., 2024): a kernel's momentum, with its singular values near 1.

It is the largest gain at equal minutes for agents that learn from fresh rollouts. With replay,
it costs as much time as it saves.
"""

import math
from typing import Any

import tensorflow as tf

_MOMENTUM = 0.95
_ROUNDS, _QUINTIC = 5, (3.4445, -4.7750, 2.0315)  # of the Newton-Schulz iteration
_STEP_SIZE = 0.6  # root mean square of a step's entries, as a multiple of the learning rate
_FEWEST_OUTPUTS = 32  # a narrower kernel is most likely a network's last, which Adam serves better
_WIDEST = 128  # a step's cost grows with the square of a kernel's shorter side


def include(kernel: Any) -> None:
    """Whatever its shape. This is for a picture's layers, whose gradients are dear anyway."""
    kernel.suits_muon = True


def suits(weight: Any) -> bool:
    if getattr(weight, "suits_muon", False):
        return True
    if weight.ndim != 2 or weight.dtype != "float32":
        return False
    return weight.shape[1] >= _FEWEST_OUTPUTS and min(weight.shape) <= _WIDEST


def step(gradient: tf.Tensor, momentum: tf.Variable) -> tf.Tensor:
    """Update `momentum`, and return what a learning rate of 1 would subtract from the kernel.

    A kernel counts as a matrix with a column for each output.
    """
    nesterov = gradient + _MOMENTUM * momentum.assign(_MOMENTUM * momentum + gradient)
    matrix = tf.reshape(nesterov, (-1, gradient.shape[-1]))
    size = _STEP_SIZE * math.sqrt(max(matrix.shape))
    return size * tf.reshape(orthogonalized(matrix), gradient.shape)


def orthogonalized(matrix: tf.Tensor) -> tf.Tensor:
    """With the same singular vectors, and singular values from about 0.7 to 1.2."""
    if matrix.shape[0] > matrix.shape[1]:
        return tf.transpose(orthogonalized(tf.transpose(matrix)))
    matrix *= tf.math.rsqrt(tf.reduce_sum(tf.square(matrix)) + 1e-30)
    linear, cubic, quintic = _QUINTIC
    for _ in range(_ROUNDS):
        gram = tf.matmul(matrix, matrix, transpose_b=True)
        matrix = linear * matrix + (cubic * gram + quintic * gram @ gram) @ matrix
    return matrix
