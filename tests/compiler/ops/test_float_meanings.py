"""Each operator's float meaning against scipy, or its definition written out in loops."""

import numpy as np
import pytest
from scipy import ndimage, special, stats

from crumbc.compiler.numerics.arrays import NUMPY
from crumbc.compiler.numerics.window import Window
from crumbc.compiler.ops import (
    Add,
    Affine,
    ArgMax,
    Extremum,
    Multiply,
    Normalize,
    Pool,
    PRelu,
    Rearrange,
    Recurrence,
    Resize,
    Softmax,
    X,
)


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def assert_means(op, reference, *shapes):
    """`reference` takes one sample. The batch has three, as do some axes, to catch a mix-up of the two."""
    batches = [normal(3, *shape) for shape in shapes]
    result = op.run(NUMPY, *batches)
    assert (result.dtype, result.shape[1:]) == (np.float32, op.shape(*shapes))
    np.testing.assert_allclose(result, list(map(reference, *batches)), atol=2e-5)


def test_arithmetic_broadcasts_within_a_sample():
    shapes, scale, shift = ((3, 1, 4), (3, 1)), normal(4), normal(3, 2, 1)
    assert_means(Add((2, -1), (0, 1)), lambda a, b: np.clip(2 * a - b, 0, 1), *shapes)
    assert_means(Multiply(), np.multiply, *shapes)
    assert_means(Extremum(), np.maximum, *shapes)
    assert_means(Extremum(maximum=False), np.minimum, *shapes)
    assert_means(Affine(scale, shift), lambda x: x * scale + shift, (2, 4))
    assert_means(PRelu(shift), lambda x: np.where(x > 0, x, x * shift), (2, 4))


@pytest.mark.parametrize(
    ("options", "reduce"),
    [
        ({"maximum": True}, np.nanmax),
        ({}, np.nanmean),
        ({"count_padding": True}, lambda x, axes: np.nansum(x, axes) / 6),
    ],
)
def test_pools_leave_out_the_padding(options, reduce):
    def reference(x):
        x = np.pad(x, [(1, 2), (0, 1), (0, 0)], constant_values=np.nan)
        return [[reduce(x[y : y + 3, z : z + 3 : 2], (0, 1)) for z in range(4)] for y in range(0, 8, 2)]

    assert_means(Pool(Window((3, 2), (2, 1), (1, 2), ((1, 2), (0, 1))), **options), reference, (7, 5, 3))


def test_row_operators():
    assert_means(Softmax(), lambda x: special.softmax(x, -1), (3, 5))
    assert_means(ArgMax(5), lambda x: x.argmax(-1)[:, None], (3, 5))
    assert_means(Normalize(2, 0), lambda x: stats.zscore(x.reshape(3, -1), 1).reshape(x.shape), (3, 4, 5))
    assert_means(Normalize(1, 0.5, centred=False), lambda x: x / np.sqrt(np.mean(x * x) + 0.5), (5,))


def test_rearrange_does_what_numpy_did_to_the_positions():
    def move(a, b, fill):
        return np.pad(np.concatenate([a.T, b[::-1]]), 1, constant_values=fill)

    index = move(*Rearrange.positions((3, 4), (2, 3)), -1)
    assert_means(Rearrange(index, np.array([7.0])), lambda a, b: move(a, b, 7), (3, 4), (2, 3))


def test_resize_repeats_the_edge():
    rows, columns = np.linspace(-0.4, 3.3, 7), np.linspace(0, 4.4, 3)
    grid = np.meshgrid(rows, columns, range(3), indexing="ij")
    assert_means(
        Resize(rows, columns), lambda x: ndimage.map_coordinates(x, grid, order=1, mode="nearest"), (4, 5, 3)
    )


@pytest.mark.parametrize("reverse", [False, True])
def test_lstm(reverse):
    weights, bias = normal(12, 3), normal(12)

    def reference(x, h, c):
        rows = np.zeros((6, 3))
        for time in range(5)[:: -1 if reverse else 1]:
            i, f, g, o = np.split(x[time] + weights @ h + bias, 4)
            c = np.clip(special.expit(f) * c + special.expit(i) * np.tanh(g), -1, 1)
            rows[time] = h = special.expit(o) * np.tanh(c)
        rows[5] = c
        return rows

    op = Recurrence(weights, bias, reverse=reverse, with_cell=True, cell_clip=1)
    assert_means(op, reference, (5, 12), (3,), (3,))


@pytest.mark.parametrize("reset_after", [False, True])
def test_gru(reset_after):
    weights, bias = normal(9, 3), normal(9)

    def final_state(x):
        h = np.zeros(3)
        for step in x:
            z, r = np.split(special.expit(step[:6] + weights[:6] @ h + bias[:6]), 2)
            product = r * (weights[6:] @ h + bias[6:]) if reset_after else weights[6:] @ (r * h) + bias[6:]
            h = z * h + (1 - z) * np.tanh(step[6:] + product)
        return [h]

    op = Recurrence(weights, bias, cell="gru", sequence=False, reset_after=reset_after)
    assert_means(op, lambda x: list(map(final_state, x)), (2, 5, 9))


def test_a_loop_multiplies_its_previous_outputs():
    op, x = Recurrence(normal(12, 3), normal(12)), normal(2, 5, 12)
    previous = np.pad(op.run(NUMPY, x), [(0, 0), (1, 0), (0, 0)])[:, :-1].reshape(1, -1, 3)
    np.testing.assert_array_equal(op.patches(x), previous)
    assert previous.shape[1] == 2 * op.macs((5, 12)) / op.weights.size


@pytest.mark.parametrize(
    ("op", "shapes", "cause"),
    [
        (Add(), [(3, 4), (3,)], "do not broadcast"),
        (Pool(Window((1, 1), padding=((1, 0), (0, 0)))), [(4, 4, 1)], "nothing but padding"),
        (Rearrange(np.array([4])), [(4,)], "out of range"),
        (Softmax(), [(70000,)], "65,535"),
        (Normalize(), [(40000,)], "the limit is"),
        (Recurrence(normal(12, 3), normal(12)), [(5, 9)], "steps of 12 values"),
        (Recurrence(normal(12, 3), normal(12), gate=X), [(5, 12)], "between 0 and 1"),
    ],
)
def test_unsuitable_inputs_are_refused(op, shapes, cause):
    with pytest.raises(ValueError, match=cause):
        op.shape(*shapes)
