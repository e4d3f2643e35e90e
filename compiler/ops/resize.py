"""Bilinear resizing. Nearest-neighbour resizing is a `Rearrange`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crumbc.compiler.numerics.arrays import NUMPY, Array, Arrays
from crumbc.compiler.numerics.encoding import Encoding, Range
from crumbc.compiler.numerics.window import Shape, as_image
from crumbc.compiler.ops.base import IntOp, Op, Operator

_LONGEST = 65535
_WEIGHT_BITS = 12
_GUARD_BITS = 2  # kept between the two directions


def _neighbours(coordinates: Array, size: int) -> tuple[Array, Array, Array]:
    """The pixels before and after each coordinate, and the weight of the one after."""
    inside = np.clip(coordinates.astype(np.float64), 0, size - 1)
    before = inside.astype(np.int32)
    return before, np.minimum(before + 1, size - 1), inside - before


@dataclass(frozen=True, eq=False)
class _Resizing(Operator):
    rows: Array
    columns: Array

    def shape(self, *inputs: Shape) -> Shape:
        if len(inputs[0]) < 3 or as_image(inputs[0]) != inputs[0][-3:]:
            raise ValueError(f"it resizes one image, and its input has the shape {inputs[0]}")
        if max(inputs[0][-3:-1]) > _LONGEST:
            raise ValueError(
                f"it resizes the shape {inputs[0]}, and the limit is {_LONGEST:,} rows or columns"
            )
        return (*inputs[0][:-3], len(self.rows), len(self.columns), inputs[0][-1])


class Resize(_Resizing, Op):
    """`rows` and `columns` hold each output's coordinate in the input. Beyond the edge, the edge repeats."""

    def run(self, xp: Arrays, *inputs: Array) -> Array:
        shape = tuple(inputs[0].shape[1:])
        x = xp.reshape(inputs[0], as_image(shape))
        for axis, coordinates in ((2, self.columns), (1, self.rows)):
            before, after, weight = _neighbours(coordinates, x.shape[axis])
            first, second = xp.take(x, before, axis), xp.take(x, after, axis)
            x = first + (second - first) * weight.astype(np.float32).reshape(-1, *(1,) * (3 - axis))
        return xp.reshape(x, self.shape(shape))

    def encoding(self, inputs: Sequence[Encoding], observed: Range, bits: int) -> Encoding:
        return inputs[0]

    def to_integer(self, inputs: Sequence[Encoding], output: Encoding, shapes: Sequence[Shape]) -> IntOp:
        assert inputs[0] == output
        taps = map(_neighbours, (self.rows, self.columns), as_image(shapes[0]))
        rows, columns = (np.stack([a, b, np.rint(weight * 2**_WEIGHT_BITS)], 1) for a, b, weight in taps)
        return IntResize(rows.astype(np.int32), columns.astype(np.int32))


class IntResize(_Resizing, IntOp):
    """`rows` and `columns` hold, for each output, two pixels and the 12-bit weight of the second."""

    def run(self, *inputs: Array) -> Array:
        shape = inputs[0].shape[1:]
        x = NUMPY.reshape(inputs[0], as_image(shape)).astype(np.int32)
        passes = (2, self.columns, _WEIGHT_BITS - _GUARD_BITS), (1, self.rows, _WEIGHT_BITS + _GUARD_BITS)
        for axis, taps, shift in passes:
            first, second = x.take(taps[:, 0], axis), x.take(taps[:, 1], axis)
            weight = taps[:, 2].reshape(-1, *(1,) * (3 - axis))
            x = ((first << _WEIGHT_BITS) + (second - first) * weight + 2**shift // 2) >> shift
        return NUMPY.reshape(x.astype(inputs[0].dtype), self.shape(shape))
