"""The product of two tensors."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, log2

import numpy as np

from crumbc.compiler.numerics.arrays import NUMPY, Array, Arrays
from crumbc.compiler.numerics.encoding import Encoding
from crumbc.compiler.numerics.window import Shape
from crumbc.compiler.ops.base import IntOp, Op
from crumbc.compiler.ops.broadcast import Binary, aligned
from crumbc.compiler.ops.rescale import Rescale, Term

_PRODUCT_PEAK = 2**16


@dataclass(frozen=True, eq=False)
class Multiply(Binary, Op):
    def run(self, xp: Arrays, *inputs: Array) -> Array:
        a, b = aligned(xp, *inputs)
        return xp.apply("multiply", a, b)

    def to_integer(self, inputs: Sequence[Encoding], output: Encoding, shapes: Sequence[Shape]) -> IntOp:
        a, b = inputs
        peak_a, peak_b = (max(abs(limit - source.zero) for limit in source.limits) for source in inputs)
        halve = int(peak_a * peak_b >= 2**31)
        unit = a.scale * b.scale * 2**halve
        # Products beyond the output's range only saturate, so they need no room.
        largest = min(peak_a * peak_b >> halve, max(abs(end) for end in output.range) / unit)
        drop = ceil(log2(max(largest / _PRODUCT_PEAK, 1)))
        truncated = unit * (2**drop - 1) / 2
        rescale = Rescale.fit(Term(unit * 2**drop, _PRODUCT_PEAK), output, truncated)
        return IntMultiply((a.zero, b.zero), halve, drop, rescale)


@dataclass(frozen=True, eq=False)
class IntMultiply(Binary, IntOp):
    """rescale(((a - zeros[0]) * ((b - zeros[1]) >> halve)) >> drop), the product saturating at 17 bits.

    `halve` and `drop` keep 16-bit operands within 32-bit arithmetic. For 8-bit ones both are zero.
    """

    zeros: tuple[int, int]
    halve: int
    drop: int
    rescale: Rescale

    @property
    def rowwise(self) -> bool:
        return True

    def run(self, *inputs: Array) -> Array:
        a, b = (x.astype(np.int64) for x in aligned(NUMPY, *inputs))
        a, b = a - self.zeros[0], b - self.zeros[1]
        return self.rescale(np.clip(a * (b >> self.halve) >> self.drop, -_PRODUCT_PEAK, _PRODUCT_PEAK - 1))
