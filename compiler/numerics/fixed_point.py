"""Turns a quantized matrix from real numbers into integers that cannot overflow."""

import numpy as np

from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.numerics.encoding import Encoding
from crumbc.compiler.numerics.weights import CodedWeights, IntMatrix


def to_fixed_point(
    coded: CodedWeights, bias: Array, source: Encoding, result: Encoding, residual: Encoding | None = None
) -> tuple[IntMatrix, int]:
    """The integer matrix from `source` to `result`, and the factor of a residual that is added to it."""
    for shift in range(16 if coded.bits == 8 else 12, -1, -1):
        unit = 2.0**shift / result.scale
        scale, offset = (np.rint(part * source.scale * unit) for part in (coded.scale, coded.offset))
        factor = round(residual.scale * unit) if residual else 0
        if max(scale.max(), np.abs(offset).max()) > 32767:
            continue
        weights = coded.levels[coded.codes] * scale[:, None] + offset[:, None]
        total = bias * unit + (result.zero + 0.5) * 2**shift - source.zero * weights.sum(1)
        total -= factor * (residual.zero if residual else 0)
        book, scale, offset = (part.astype(np.int16) for part in (coded.levels, scale, offset))
        matrix = IntMatrix(coded.bits, coded.codes, book, scale, offset, total.astype(np.int64), shift)
        if source.bits == 16 or np.abs(matrix.reach(source)).max() + 255 * factor < 2**31:
            return matrix, factor
    raise ValueError("its weights are too large for its output's range")
