"""Linear maps from stored values to stored values, in 32-bit arithmetic that cannot overflow."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.numerics.encoding import Encoding

_LARGEST_SHIFT = 30


@dataclass(frozen=True, eq=False)
class Term:
    """The real number `gain * (value - zero)`, for an integer value no larger in size than `peak`."""

    gain: float | Array
    peak: int
    zero: int = 0

    @staticmethod
    def of(source: Encoding, gain: float | Array = 1.0) -> "Term":
        """`gain` times the real number that a stored value stands for."""
        peak = max(abs(limit) for limit in source.limits)
        return Term(np.asarray(gain, np.float64) * source.scale, peak, source.zero)


def fit_sum(
    terms: Sequence[Term], result: Encoding, constant: float | Array = 0.0
) -> tuple[list[Array], Array, int]:
    """Multipliers, bias and shift such that `(sum(value * multiplier) + bias) >> shift` encodes the sum of
    the terms and the constant. No partial sum leaves 32 bits.
    """
    gains = [np.asarray(term.gain, np.float64) / result.scale for term in terms]
    steps = np.asarray(constant, np.float64) / result.scale
    if not all(np.isfinite(part).all() for part in (*gains, steps)):
        raise ValueError("it has a constant that is infinite or not a number")
    # A negative exponent means that one step of an input saturates the output, as a smaller gain does too.
    for exponent in count(_LARGEST_SHIFT, -1):
        shift = max(exponent, 0)
        multipliers = [np.rint(gain * 2.0**exponent) for gain in gains]
        bias = np.rint(steps * 2.0**exponent) + result.zero * 2**shift + 2**shift // 2
        reach = np.zeros(())
        for multiplier, term in zip(multipliers, terms, strict=True):
            bias = bias - multiplier * term.zero
            reach = reach + np.abs(multiplier) * term.peak
        if np.max(reach + np.abs(bias)) < 2**31:
            break
    return [np.asarray(part, np.int64) for part in multipliers], np.asarray(bias, np.int64), shift


@dataclass(frozen=True)
class Rescale:
    """saturate((value * multiplier + bias) >> shift)"""

    multiplier: int
    bias: int
    shift: int
    result: Encoding

    @staticmethod
    def fit(term: Term, result: Encoding, constant: float = 0.0) -> "Rescale":
        (multiplier,), bias, shift = fit_sum([term], result, constant)
        return Rescale(int(multiplier), int(bias), shift, result)

    @staticmethod
    def between(source: Encoding, result: Encoding) -> "Rescale":
        """Keeps the real number."""
        return Rescale.fit(Term.of(source), result)

    def __call__(self, values: Array) -> Array:
        return self.result.saturate((values.astype(np.int64) * self.multiplier + self.bias) >> self.shift)
