import numpy as np
import pytest
import tensorflow as tf
from scipy.optimize import linprog, minimize

import tfagents_lite as tfl


def problems(seed, batch=3, size=5):
    random = np.random.default_rng(seed)
    root, inside = random.normal(size=(batch, size, size)), random.uniform(-0.3, 0.3, (batch, size))
    G, A = random.normal(size=(batch, 7, size)), random.normal(size=(batch, 2, size))
    return {
        "P": root @ root.swapaxes(1, 2) + 0.1 * np.eye(size),
        "q": 5 * random.normal(size=(batch, size)),
        "G": G,
        "h": np.matvec(G, inside) + random.uniform(0.1, 1, (batch, 7)),
        "A": A,
        "b": np.matvec(A, inside),
        "lower": np.full((batch, size), -0.5),
        "upper": np.tile([np.inf, 0.4, 0.4, 0.4, 0.4], (batch, 1)),
    }


def by_scipy(P, q, G, h, A, b, lower, upper):
    constraints = [
        {"type": "ineq", "fun": lambda x: h - G @ x},
        {"type": "eq", "fun": lambda x: A @ x - b},
    ]
    arguments = {"constraints": constraints, "bounds": np.stack([lower, upper], 1), "tol": 1e-12}
    return minimize(lambda x: x @ P @ x / 2 + q @ x, 0 * q, jac=lambda x: P @ x + q, **arguments).x


@pytest.mark.parametrize("seed", range(4))
def test_solutions_are_those_of_slsqp(seed):
    batch = problems(seed)
    x, solved = tfl.QuadraticProgram()(**batch)
    expected = [by_scipy(**{name: value[row] for name, value in batch.items()}) for row in range(3)]
    np.testing.assert_allclose(x, expected, atol=1e-5)
    assert np.all(solved)


def test_a_linear_programme_agrees_with_highs():
    first = {name: value[0] for name, value in problems(0).items()}
    x, _ = tfl.QuadraticProgram()(
        np.zeros((5, 5)), first["q"][None], first["G"], first["h"], lower=-1, upper=1
    )
    np.testing.assert_allclose(
        x[0], linprog(first["q"], first["G"], first["h"], bounds=(-1, 1)).x, atol=1e-6
    )


def test_every_gradient_matches_finite_differences():
    layer, random = tfl.QuadraticProgram(tolerance=1e-11), np.random.default_rng(1)
    batch, weights = (
        {name: tf.constant(value) for name, value in problems(7).items()},
        random.normal(size=5),
    )
    loss = tf.function(lambda inputs: tf.reduce_sum(layer(**inputs).x * weights), autograph=False)
    with tf.GradientTape() as tape:
        tape.watch(batch)
        value = loss(batch)
    for name, gradient in tape.gradient(value, batch).items():
        nudge = 1e-5 * random.normal(size=gradient.shape)
        up, down = (float(loss(batch | {name: batch[name] + sign * nudge})) for sign in (1, -1))
        assert np.sum(gradient * nudge) / 1e-5 == pytest.approx(
            (up - down) / 2e-5, rel=1e-3, abs=1e-4
        ), name


def test_an_infeasible_programme_is_flagged_and_spoils_no_other():
    q = tf.Variable([[1.0], [1.0], [np.nan]])
    with tf.GradientTape() as tape:
        x, solved = tfl.QuadraticProgram()(np.eye(1) * 2, q, lower=[[-5], [1], [0]], upper=0)
    assert solved.numpy().tolist() == [True, False, False]
    np.testing.assert_allclose(x, [[-0.5], [0], [0]], atol=1e-6)
    np.testing.assert_allclose(tape.gradient(x, q), [[-0.5], [0], [0]], atol=1e-6)
