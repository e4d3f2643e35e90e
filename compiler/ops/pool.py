"""The greatest or the mean value of each window. Global pools and reductions are this too."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from operator import itemgetter

import numpy as np

from crumbc.compiler.numerics.arrays import NUMPY, Array, Arrays
from crumbc.compiler.numerics.encoding import Encoding, Range
from crumbc.compiler.numerics.window import Shape, Window, as_image
from crumbc.compiler.ops.base import IntOp, Op, Operator
from crumbc.compiler.ops.rescale import Term, fit_sum


@dataclass(frozen=True, eq=False)
class Pooling(Operator):
    window: Window

    def shape(self, *inputs: Shape) -> Shape:
        shape = self.window.output_shape(inputs[0], inputs[0][-1])
        if self.window.is_padded and not self.counts(inputs[0]).all():
            raise ValueError("one of its windows holds nothing but padding")
        return shape

    def counts(self, shape: Shape) -> Array:
        """How many of each window's values are not padding, as [row][column][1]."""
        ones = np.ones((1, *as_image(shape)[:2], 1), np.int64)
        return np.asarray(NUMPY.pool(ones, self.window, maximum=False)[0])


@dataclass(frozen=True, eq=False)
class Pool(Pooling, Op):
    maximum: bool = False
    count_padding: bool = False  # a mean divides by the whole window, even at the edges

    @staticmethod
    def over(shape: Shape, maximum: bool = False) -> "Pool":
        """Reduces a whole image of this shape to one pixel."""
        return Pool(Window(as_image(shape)[:2]), maximum)

    @property
    def kind(self) -> str:
        return "max_pool" if self.maximum else "average_pool"

    def run(self, xp: Arrays, *inputs: Array) -> Array:
        shape = tuple(inputs[0].shape[1:])
        pooled = xp.pool(inputs[0], self.window, self.maximum)
        if not self.maximum:
            area = prod(self.window.kernel)
            pooled = pooled / (self.counts(shape).astype(np.float32) if self._counts_vary else area)
        return xp.reshape(pooled, self.window.output_shape(shape, shape[-1]))

    def encoding(self, inputs: Sequence[Encoding], observed: Range, bits: int) -> Encoding:
        return inputs[0] if self.maximum else Encoding.covering(observed, bits)

    def to_integer(self, inputs: Sequence[Encoding], output: Encoding, shapes: Sequence[Shape]) -> IntOp:
        source, area = inputs[0], prod(self.window.kernel)
        if self.maximum:
            assert source == output
            return IntMaxPool(self.window)
        span = max(abs(limit - source.zero) for limit in source.limits)
        if area * 2**source.bits >= 2**31:
            raise ValueError(f"it averages {area:,} values, and the limit is {2 ** (31 - source.bits) - 1:,}")
        counts = np.arange(self.counts(shapes[0]).min() if self._counts_vary else area, area + 1)

        def fit(drop: int) -> tuple[float, IntOp]:
            """With the most that a mean may then be off."""
            term = Term(source.scale * 2**drop / counts, (area * span >> drop) + 1)
            truncated = source.scale * (2**drop - 1) / 2 / area
            (multipliers,), bias, shift = fit_sum([term], output, truncated)
            gain_error = np.abs(multipliers / 2**shift * output.scale / term.gain - 1).max()
            op = IntAveragePool(
                self.window, source.zero, drop, multipliers[::-1], int(bias[0]), shift, output
            )
            return truncated + gain_error * np.abs(output.range).max(), op

        # The sum and its multiplier share 32 bits, and a mean near zero needs more of them for the sum.
        drops = range(max((area * span).bit_length() - 16, 0) + 1)
        return min(map(fit, drops), key=itemgetter(0))[1]

    @property
    def _counts_vary(self) -> bool:
        return self.window.is_padded and not self.count_padding


@dataclass(frozen=True, eq=False)
class IntMaxPool(Pooling, IntOp):
    @property
    def kind(self) -> str:
        return "max_pool"

    def run(self, *inputs: Array) -> Array:
        x = inputs[0]
        pooled = NUMPY.pool(x.astype(np.float32), self.window, maximum=True)
        return NUMPY.reshape(pooled.astype(x.dtype), self.shape(x.shape[1:]))


@dataclass(frozen=True, eq=False)
class IntAveragePool(Pooling, IntOp):
    """saturate(((sum(x - zero) >> drop) * multiplier + bias) >> shift), the sum leaving out the padding."""

    zero: int
    drop: int
    multipliers: Array
    """By how many of a window's values are padding; a single one serves every window."""
    bias: int
    shift: int
    result: Encoding

    @property
    def kind(self) -> str:
        return "average_pool"

    def run(self, *inputs: Array) -> Array:
        x = inputs[0]
        sums = NUMPY.pool(x.astype(np.int64) - self.zero, self.window, maximum=False)
        missing = prod(self.window.kernel) - self.counts(x.shape[1:]) if len(self.multipliers) > 1 else 0
        total = (sums >> self.drop) * self.multipliers[missing] + self.bias
        return NUMPY.reshape(self.result.saturate(total >> self.shift), self.shape(x.shape[1:]))
