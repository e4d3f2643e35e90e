"""What a quantizer is asked, and what it answers."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.quantizers.distributions import Distribution, Laplacian, Sample, decibels
from crumbc.compiler.quantizers.settings import QuantizerSettings

UNIT_LAPLACIAN = Laplacian()
_FEW_THRESHOLDS = 16  # up to here, comparing with each beats a binary search


@dataclass(frozen=True)
class Request:
    bits: int
    support: float = np.inf
    """In standard deviations. Infinite for a quantizer that was registered without one."""
    settings: QuantizerSettings = field(default_factory=QuantizerSettings)
    weights: Sample | None = None
    """The normalised weights, for a quantizer that is fitted to them."""

    @property
    def half(self) -> int:
        """The number of levels on each side of zero."""
        return 1 << (self.bits - 1)


@dataclass(frozen=True, eq=False)
class Design:
    """Ascending levels and the thresholds between them. A value on a threshold takes the upper level."""

    levels: Array
    thresholds: Array
    notes: Mapping[str, float] = field(default_factory=dict)
    """Figures of the design that a study shows."""
    support: float = np.inf

    @staticmethod
    def nearest(levels: ArrayLike) -> "Design":
        """With thresholds halfway between the levels."""
        ordered = np.sort(np.asarray(levels, np.float64))
        return Design(ordered, (ordered[:-1] + ordered[1:]) / 2)

    @staticmethod
    def mirrored(levels: ArrayLike, thresholds: ArrayLike, **notes: float) -> "Design":
        """A symmetric design from its positive side, with a threshold at zero."""
        up, between = np.asarray(levels, np.float64), np.asarray(thresholds, np.float64)
        return Design(np.concatenate([-up[::-1], up]), np.concatenate([-between[::-1], [0], between]), notes)

    def codes(self, values: Array) -> Array:
        if len(self.thresholds) > _FEW_THRESHOLDS:
            found = np.searchsorted(self.thresholds, values, side="right")
            return np.asarray(found.astype(np.min_scalar_type(len(self.thresholds))))
        codes = np.zeros(values.shape, np.uint8)
        for threshold in self.thresholds.tolist():
            codes += values >= threshold
        return codes

    def quantize(self, values: Array) -> Array:
        return np.asarray(self.levels[self.codes(values)])

    def sqnr(self, of: Distribution = UNIT_LAPLACIAN) -> float:
        """In dB: theoretical for a Laplacian, experimental for a sample."""
        return decibels(of.power, of.distortion(self.levels, self.thresholds))
