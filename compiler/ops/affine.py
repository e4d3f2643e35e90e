"""A constant scale and shift: batch normalisation, rescaling, and arithmetic with a constant tensor."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crumbc.compiler.numerics.arrays import NUMPY, Array, Arrays
from crumbc.compiler.numerics.encoding import UNBOUNDED, Encoding, Range
from crumbc.compiler.numerics.window import Shape
from crumbc.compiler.ops.base import IntOp, Op
from crumbc.compiler.ops.broadcast import common_shape, with_rank
from crumbc.compiler.ops.rescale import Term, fit_sum


@dataclass(frozen=True, eq=False)
class Affine(Op):
    """clip(x * scale + shift). All three broadcast."""

    scale: Array
    shift: Array
    clamp: Range = UNBOUNDED  # always includes zero

    def shape(self, *inputs: Shape) -> Shape:
        return common_shape(inputs[0], np.shape(self.scale), np.shape(self.shift))

    def run(self, xp: Arrays, *inputs: Array) -> Array:
        scale, shift = (np.asarray(part, np.float32) for part in (self.scale, self.shift))
        return xp.clip(with_rank(xp, inputs[0], max(scale.ndim, shift.ndim)) * scale + shift, *self.clamp)

    def encoding(self, inputs: Sequence[Encoding], observed: Range, bits: int) -> Encoding:
        return Encoding.covering(observed, bits, self.clamp)

    def to_integer(self, inputs: Sequence[Encoding], output: Encoding, shapes: Sequence[Shape]) -> IntOp:
        scale, (low, high) = np.asarray(self.scale, np.float64), output.range
        # A shift beyond this, such as a mask of -1e9, saturates the output all the same.
        reach = np.abs(scale) * max(abs(end) for end in inputs[0].range)
        constant = np.clip(self.shift, low - reach, high + reach)
        (multiplier,), bias, shift = fit_sum([Term.of(inputs[0], scale)], output, constant)
        return IntAffine(np.broadcast_to(multiplier, bias.shape), bias, shift, output)


@dataclass(frozen=True, eq=False)
class IntAffine(IntOp):
    """saturate((x * multiplier + bias) >> shift). The two arrays have one shape."""

    multiplier: Array
    bias: Array
    shift: int
    result: Encoding

    @property
    def rowwise(self) -> bool:
        return self.bias.shape[-1:] in ((), (self.bias.size,))

    def shape(self, *inputs: Shape) -> Shape:
        return common_shape(inputs[0], self.bias.shape)

    def run(self, *inputs: Array) -> Array:
        x = with_rank(NUMPY, inputs[0], self.bias.ndim).astype(np.int64)
        return self.result.saturate((x * self.multiplier + self.bias) >> self.shift)
