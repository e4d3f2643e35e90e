"""What calibration's median and spread say of a tensor's bytes. It never changes a result."""

from math import erf, hypot, sqrt

from crumbc.compiler.numerics.encoding import Encoding

_UNKNOWN_SPREAD = 25
_HALF_ZERO_SPREAD = 16  # of a rectified normal variable whose range fills a byte


def typical_magnitude(source: Encoding, centre: int = 0) -> float:
    """About the mean distance of a value from `centre`."""
    return hypot(source.typical - centre, source.spread or _UNKNOWN_SPREAD)


def nonzero_share(source: Encoding) -> float:
    """Of the stored bytes, taking them for a rectified normal variable."""
    spread = source.spread or _UNKNOWN_SPREAD
    if source.typical:
        return (1 + erf(source.typical / (2 * spread))) / 2
    return min(sqrt(spread / _HALF_ZERO_SPREAD), 1) / 2
