"""What a quantizer is designed for and judged on: the Laplacian, or real values."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from math import sqrt

import numpy as np

from crumbc.compiler.numerics.arrays import Array

ROOT2 = sqrt(2)
_CEILING_DB = 200.0  # stands for no error at all, since JSON has no infinity


def decibels(signal: float, noise: float) -> float:
    if noise <= signal * 10 ** (-_CEILING_DB / 10):
        return _CEILING_DB
    return float(10 * np.log10(signal / noise)) if signal else -_CEILING_DB


class Distribution(ABC):
    @abstractmethod
    def moments_below(self, edges: Array) -> Array:
        """The integrals of 1, x and x^2 up to each edge, as three rows."""

    def cell_moments(self, thresholds: Array) -> Array:
        return np.diff(self.moments_below(np.concatenate([[-np.inf], thresholds, [np.inf]])))

    def centroids(self, thresholds: Array, fallback: Array) -> Array:
        """The mean of each cell, or its `fallback` if it is empty."""
        mass, first, _ = self.cell_moments(thresholds)
        return np.asarray(np.divide(first, mass, out=fallback.astype(np.float64), where=mass > 0))

    def distortion(self, levels: Array, thresholds: Array) -> float:
        """The mean squared error, overload included."""
        mass, first, second = self.cell_moments(thresholds)
        return float((second - 2 * levels * first + levels**2 * mass).sum())

    def share_within(self, support: float) -> float:
        return float(self.cell_moments(np.array([-support, np.nextafter(support, np.inf)]))[0, 1])

    @property
    def power(self) -> float:
        return float(self.moments_below(np.array([np.inf]))[2, 0])


@dataclass(frozen=True)
class Laplacian(Distribution):
    deviation: float = 1.0

    def density(self, x: Array) -> Array:
        return np.asarray(np.exp(-ROOT2 * np.abs(x) / self.deviation) / (ROOT2 * self.deviation))

    def moments_below(self, edges: Array) -> Array:
        b = self.deviation / ROOT2
        t = np.minimum(np.abs(edges), 800 * b)  # nothing is left of the tail there, and 0 * inf is avoided
        mass, first, second = np.exp(-t / b) / 2 * np.array([np.ones_like(t), t + b, (t + b) ** 2 + b * b])
        return np.where(edges < 0, [mass, -first, second], [1 - mass, -first, 2 * b * b - second])


class Sample(Distribution):
    """Real values. They are sorted once, after which judging a design takes microseconds."""

    def __init__(self, values: Array) -> None:
        self._values = values.ravel()

    @cached_property
    def values(self) -> Array:
        """Ascending."""
        return np.sort(self._values).astype(np.float64)

    @cached_property
    def _running(self) -> Array:
        sums = np.zeros((2, len(self.values) + 1))
        np.cumsum(self.values, out=sums[0, 1:])
        np.cumsum(self.values**2, out=sums[1, 1:])
        return sums

    def moments_below(self, edges: Array) -> Array:
        counts = np.searchsorted(self.values, edges)
        return np.asarray(np.vstack([counts, self._running[:, counts]]) / len(self.values))
