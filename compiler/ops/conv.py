"""Convolution. Dense, pointwise, one-dimensional, grouped and depthwise layers are all this operator."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import prod

import numpy as np

from crumbc.compiler.numerics.arrays import NUMPY, Array, Arrays, windows
from crumbc.compiler.numerics.encoding import UNBOUNDED, Encoding, Range
from crumbc.compiler.numerics.fixed_point import FixedPoint
from crumbc.compiler.numerics.series import batch_slices
from crumbc.compiler.numerics.weights import IntMatrix
from crumbc.compiler.numerics.window import Shape, Window
from crumbc.compiler.ops.base import IntOp, Weighted


def _output_shape(window: Window, in_channels: int, out_channels: int, inputs: Sequence[Shape]) -> Shape:
    source, *residual = inputs
    if source[-1] != in_channels:
        raise ValueError(f"its weights take {in_channels} channels and its input has {source[-1]}")
    shape = window.output_shape(source, out_channels)
    if residual not in ([], [shape]):
        raise ValueError(f"its output {shape} and its residual {residual[0]} differ in shape")
    return shape


@dataclass(frozen=True, eq=False)
class Conv(Weighted):
    """clip(convolve(x, weights) + bias + residual). The residual is an optional second input.

    Weights are [out][ky][kx][in / groups]. The input is read through `as_image`.
    """

    window: Window = field(default_factory=Window)
    groups: int = 1
    clamp: Range = UNBOUNDED  # always includes zero
    dense: bool = False  # only names the kind: a dense layer computes what a 1x1 convolution does

    @staticmethod
    def from_matrix(rows: Array, bias: Array) -> "Conv":
        """A dense layer on the last axis, from [out][in] weights."""
        return Conv(rows[:, None, None, :], bias, dense=True)

    @property
    def is_depthwise(self) -> bool:
        return self.groups > 1 and self.weights.shape[3] == 1

    @property
    def kind(self) -> str:
        return "dense" if self.dense else "depthwise" if self.is_depthwise else "conv"

    def shape(self, *inputs: Shape) -> Shape:
        return _output_shape(self.window, self.weights.shape[3] * self.groups, self.weights.shape[0], inputs)

    def macs(self, *inputs: Shape) -> int:
        return prod(self.shape(*inputs)[:-1]) * self.weights.size

    def run(self, xp: Arrays, *inputs: Array) -> Array:
        x, *residual = inputs
        sums = xp.convolve(x, self.weights, self.window, self.groups) + self.bias
        return xp.clip(sum(residual, xp.reshape(sums, self.shape(tuple(x.shape[1:])))), *self.clamp)

    @property
    def patch_shape(self) -> tuple[int, int]:
        return self.groups, self.weights[0].size

    def patches(self, *inputs: Array, pick: Array | None = None) -> Array:
        taps = windows(inputs[0], self.window)
        if pick is not None:
            taps = taps[np.unravel_index(pick, taps.shape[:3])]
        return self._by_group(taps)

    def mean_patches(self, x: Array) -> Array:
        """Each sample's patches, averaged."""
        return self._by_group(
            np.concatenate([windows(x[it], self.window).mean((1, 2)) for it in batch_slices(x)])
        )

    def _by_group(self, taps: Array) -> Array:
        by_group = taps.reshape(-1, prod(self.window.kernel), self.groups, self.weights.shape[3])
        return by_group.transpose(2, 0, 1, 3).reshape(self.groups, len(by_group), self.weights[0].size)

    def encoding(self, inputs: Sequence[Encoding], observed: Range, bits: int) -> Encoding:
        encoding = Encoding.covering(observed, bits, self.clamp)
        # An output that calibration found silent would get steps far finer than its inputs' rounding.
        if (factor := self.fixed_point(inputs, encoding).shortfall(self.rows)) <= 1:
            return encoding
        low, high = encoding.range
        return Encoding.covering((low * factor, high * factor), bits, self.clamp)

    def fixed_point(self, inputs: Sequence[Encoding], output: Encoding) -> FixedPoint:
        return FixedPoint(inputs[0], output, inputs[1] if len(inputs) > 1 else None, self.is_depthwise)

    def to_integer(self, inputs: Sequence[Encoding], output: Encoding, shapes: Sequence[Shape]) -> "IntConv":
        matrix, factor = self.fixed_point(inputs, output).convert(self.codes_or_8_bit(), self.bias)
        return IntConv(matrix, self.window, self.groups, inputs[0], output, factor)


@dataclass(frozen=True, eq=False)
class IntConv(IntOp):
    """`IntMatrix` on every window, with `residual_scale * residual` added before the shift.

    A row of the matrix is [ky][kx][in / groups]. Padding holds the source's zero point, and saturation is
    the activation function.
    """

    matrix: IntMatrix
    window: Window
    groups: int
    source: Encoding
    result: Encoding
    residual_scale: int = 0

    @property
    def in_channels(self) -> int:
        return int(self.matrix.codes.shape[1]) // prod(self.window.kernel) * self.groups

    @property
    def out_channels(self) -> int:
        return len(self.matrix.codes)

    def shape(self, *inputs: Shape) -> Shape:
        return _output_shape(self.window, self.in_channels, self.out_channels, inputs)

    def macs(self, *inputs: Shape) -> int:
        return prod(self.shape(*inputs)[:-1]) * self.matrix.codes.size

    def run(self, *inputs: Array) -> Array:
        x, *residual = inputs
        # Doubles are exact here, since sums stay under 2^53, and far faster than numpy's integer products.
        weights = self.matrix.values().astype(np.float64).reshape(self.out_channels, *self.window.kernel, -1)
        sums = NUMPY.convolve(x.astype(np.float64), weights, self.window, self.groups, self.source.zero)
        total = NUMPY.reshape(sums.astype(np.int64) + self.matrix.bias, self.shape(x.shape[1:]))
        for term in residual:
            total += term.astype(np.int64) * self.residual_scale
        return self.result.saturate(total >> self.matrix.shift)
