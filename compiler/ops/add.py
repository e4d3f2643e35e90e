"""The sum or difference of two tensors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crumbc.compiler.numerics.arrays import NUMPY, Array, Arrays
from crumbc.compiler.numerics.encoding import UNBOUNDED, Encoding, Range
from crumbc.compiler.numerics.window import Shape
from crumbc.compiler.ops.base import IntOp, Op
from crumbc.compiler.ops.broadcast import Binary, aligned
from crumbc.compiler.ops.rescale import Term, fit_sum


@dataclass(frozen=True, eq=False)
class Add(Binary, Op):
    """clip(a * coefficients[0] + b * coefficients[1])"""

    coefficients: tuple[float, float] = (1.0, 1.0)
    clamp: Range = UNBOUNDED  # always includes zero

    def run(self, xp: Arrays, *inputs: Array) -> Array:
        terms = zip(aligned(xp, *inputs), self.coefficients, strict=True)
        a, b = (x if k == 1 else x * float(k) for x, k in terms)
        return xp.clip(a + b, *self.clamp)

    def encoding(self, inputs: Sequence[Encoding], observed: Range, bits: int) -> Encoding:
        return Encoding.covering(observed, bits, self.clamp)

    def to_integer(self, inputs: Sequence[Encoding], output: Encoding, shapes: Sequence[Shape]) -> "IntAdd":
        terms = [Term.of(source, k) for source, k in zip(inputs, self.coefficients, strict=True)]
        (first, second), bias, shift = fit_sum(terms, output)
        return IntAdd((int(first), int(second)), int(bias), shift, output)


@dataclass(frozen=True, eq=False)
class IntAdd(Binary, IntOp):
    """saturate((a * multipliers[0] + b * multipliers[1] + bias) >> shift)"""

    multipliers: tuple[int, int]
    bias: int
    shift: int
    result: Encoding

    @property
    def rowwise(self) -> bool:
        return True

    def run(self, *inputs: Array) -> Array:
        a, b = (x.astype(np.int32) for x in aligned(NUMPY, *inputs))
        total = a * self.multipliers[0] + b * self.multipliers[1] + self.bias
        return self.result.saturate(total >> self.shift)
