import numpy as np
import pytest

from crumbc.compiler.numerics.arrays import NUMPY
from crumbc.compiler.ops import Map, X, call, clip


def test_formulas_compose():
    mish = X * call("tanh", call("log", 1 + call("exp", X)))
    x = np.linspace(-3, 3, 7, dtype=np.float32)
    inner = 1 - x / 2
    result = mish.of(1 - X / 2).evaluate(NUMPY, x)
    np.testing.assert_allclose(result, inner * np.tanh(np.logaddexp(inner, 0)), rtol=1e-5)
    assert result.dtype == np.float32


@pytest.mark.parametrize(
    ("expression", "clamp"),
    [
        (clip(X, 0, np.inf), (0, np.inf)),
        (call("minimum", 6, call("maximum", 0, X * 1)), (0, 6)),
        (clip(X, -1, 2).of(clip(X, -3, 1)), (-1, 1)),
        (clip(X, 1, 2), None),
        (clip(X + 3, 0, 6), None),
        (call("maximum", X, 0.1 * X), None),
    ],
)
def test_plain_clamps_are_recognised(expression, clamp):
    assert expression.clamp == clamp


def test_lines_are_recognised():
    assert ((X - 1) / 4 * 2 + X).line == (1.5, -0.5)
    assert (X * X).line is None
    assert (1 / X).line is None


def test_the_flat_ends_of_a_function_are_not_needed():
    low, high = Map(call("sigmoid", X)).needed_range((-50, 50))
    assert (low, high) == pytest.approx((-8.3, 8.3), abs=0.1)
    assert Map(clip(X, 0, 6)).needed_range((-10, 4)) == pytest.approx((0, 4), abs=0.01)
    assert Map(call("log", X)).needed_range((-1, 4)) == (-1, 4)
