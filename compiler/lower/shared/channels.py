"""Channel records for kernels that count levels from an origin other than zero."""

import numpy as np

from crumbc.compiler.lower.packing import fits_int16, short_channels
from crumbc.compiler.lower.program import Value
from crumbc.compiler.numerics.weights import IntMatrix


def channels_from(matrix: IntMatrix, origin: int) -> dict[str, Value] | None:
    """A `crumb_channels` whose offsets make up for taking `origin` from every level. None if they cannot."""
    offset = matrix.offset + matrix.scale.astype(np.int64) * origin
    return short_channels(matrix.scale, offset, matrix.bias) if fits_int16(offset) else None
