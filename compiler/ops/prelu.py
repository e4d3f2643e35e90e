"""A ReLU with learnt slopes below zero."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crumbc.compiler.numerics.arrays import NUMPY, Array, Arrays
from crumbc.compiler.numerics.encoding import Encoding
from crumbc.compiler.numerics.window import Shape
from crumbc.compiler.ops.base import IntOp, Op
from crumbc.compiler.ops.broadcast import common_shape, with_rank
from crumbc.compiler.ops.rescale import Term, fit_sum


@dataclass(frozen=True, eq=False)
class PRelu(Op):
    """x where it is positive, and x * slope elsewhere. The slope broadcasts."""

    slope: Array

    def shape(self, *inputs: Shape) -> Shape:
        return common_shape(inputs[0], self.slope.shape)

    def run(self, xp: Arrays, *inputs: Array) -> Array:
        x = with_rank(xp, inputs[0], self.slope.ndim)
        below = xp.apply("minimum", x, 0.0) * self.slope.astype(np.float32)
        return xp.apply("add", xp.apply("maximum", x, 0.0), below)

    def to_integer(self, inputs: Sequence[Encoding], output: Encoding, shapes: Sequence[Shape]) -> IntOp:
        source = inputs[0]
        gains = np.append(self.slope.astype(np.float64), 1.0) * source.scale
        peak = max(abs(limit - source.zero) for limit in source.limits)
        (multipliers,), bias, shift = fit_sum([Term(gains, peak)], output)
        below = multipliers[:-1].reshape(self.slope.shape)
        return IntPRelu(source.zero, below, int(multipliers[-1]), int(bias[0]), shift, output)


@dataclass(frozen=True, eq=False)
class IntPRelu(IntOp):
    """saturate(((x - zero) * (below if x < zero else above) + bias) >> shift)"""

    zero: int
    below: Array
    above: int
    bias: int
    shift: int
    result: Encoding

    @property
    def rowwise(self) -> bool:
        return self.below.shape[-1:] in ((), (self.below.size,))

    def shape(self, *inputs: Shape) -> Shape:
        return common_shape(inputs[0], self.below.shape)

    def run(self, *inputs: Array) -> Array:
        x = with_rank(NUMPY, inputs[0], self.below.ndim).astype(np.int64) - self.zero
        return self.result.saturate((x * np.where(x < 0, self.below, self.above) + self.bias) >> self.shift)
