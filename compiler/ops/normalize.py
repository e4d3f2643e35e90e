"""Layer normalisation, without its gain and offset: an `Affine` supplies those."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isqrt, prod, sqrt

import numpy as np

from crumbc.compiler.numerics.arrays import NUMPY, Array, Arrays
from crumbc.compiler.numerics.encoding import Encoding
from crumbc.compiler.numerics.window import Shape
from crumbc.compiler.ops.base import IntOp, Op

_LONGEST = 32767  # the sum of this many values fits 32 bits


@dataclass(frozen=True, eq=False)
class Normalize(Op):
    """(x - mean) / sqrt(variance + epsilon), over the last `axes` axes."""

    axes: int = 1
    epsilon: float = 1e-5
    centred: bool = True  # without it the mean is taken as zero: RMS normalisation

    @property
    def input_bits(self) -> int:
        return 16  # it magnifies a quiet row, and that row's rounding with it

    def shape(self, *inputs: Shape) -> Shape:
        if not 1 <= self.axes <= len(inputs[0]):
            raise ValueError(f"the shape {inputs[0]} has no {self.axes} axes to normalise")
        if (length := prod(inputs[0][-self.axes :])) > _LONGEST:
            raise ValueError(f"it normalises {length:,} values at once, and the limit is {_LONGEST:,}")
        return inputs[0]

    def run(self, xp: Arrays, *inputs: Array) -> Array:
        shape = tuple(inputs[0].shape[1:])
        length = prod(shape[-self.axes :])
        rows = xp.reshape(inputs[0], (prod(shape) // length, length))
        if self.centred:
            rows = rows - xp.reduce(rows, "sum") / length
        deviation = xp.apply("sqrt", xp.reduce(rows * rows, "sum") / length + float(self.epsilon))
        return xp.reshape(rows / deviation, shape)

    def to_integer(self, inputs: Sequence[Encoding], output: Encoding, shapes: Sequence[Shape]) -> IntOp:
        source, length = inputs[0], prod(shapes[0][-self.axes :])
        magnify = 2 ** (16 - source.bits)
        epsilon = int(np.clip(round(length * self.epsilon * (magnify / source.scale) ** 2), 1, 2**47))
        gain = min(round(sqrt(length) / output.scale * 2**23), 2**61)
        return IntNormalize(length, self.centred, source, epsilon, gain, output)


@dataclass(frozen=True, eq=False)
class IntNormalize(IntOp):
    """With x magnified to 16 bits and d = x - mean: zero + d * (gain // root), rounded off by 16 bits.

    The root is that of sum(d^2) + epsilon, with 7 fractional bits.
    """

    length: int
    centred: bool
    source: Encoding
    epsilon: int
    gain: int
    result: Encoding

    def shape(self, *inputs: Shape) -> Shape:
        return inputs[0]

    def run(self, *inputs: Array) -> Array:
        magnify, low = 2 ** (16 - self.source.bits), self.source.limits[0]
        rows = (inputs[0].astype(np.int64).reshape(-1, self.length) - low) * magnify
        if self.centred:
            rows -= (NUMPY.reduce(rows, "sum") + self.length // 2) // self.length
        else:
            rows -= (self.source.zero - low) * magnify
        squares = (rows * rows).sum(1) + self.epsilon
        factors = np.array([[min(self.gain // isqrt(total << 14), 2**30)] for total in squares.tolist()])
        steps = ((rows * factors + 2**15) >> 16) + self.result.zero
        return self.result.saturate(steps).reshape(inputs[0].shape)
