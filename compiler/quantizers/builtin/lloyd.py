"""Quantizers of least squared error: for the Laplacian, and for real values."""

from math import expm1

import numpy as np

from crumbc.compiler.quantizers.builtin.companders import symmetric_quantile
from crumbc.compiler.quantizers.design import Design, Request
from crumbc.compiler.quantizers.distributions import ROOT2, Sample
from crumbc.compiler.quantizers.registry import register_quantizer

_MOST_ROUNDS = 1000


@register_quantizer("lloyd-max", support=False)
def lloyd_max(request: Request) -> Design:
    """Exact, from the outermost cell inward.

    A Laplacian's tail has the same shape wherever it is cut, so the distance from a cell's inner edge to its
    centroid depends on the cell's width alone. Each threshold lies halfway between two centroids.
    """
    from scipy.optimize import brentq

    def to_centroid(width: float) -> float:
        return 1 / ROOT2 - width / expm1(ROOT2 * width)

    widths, depths = [], [1 / ROOT2]
    for _ in range(request.half - 1):
        widths.append(brentq(lambda width: width - to_centroid(width) - depths[-1], 1e-6, 10))
        depths.append(to_centroid(widths[-1]))
    edges = np.cumsum([0, *widths[::-1]])
    return Design.mirrored(edges + depths[::-1], edges[1:])


@register_quantizer("kmeans", support=False, fitted=True)
def kmeans(request: Request) -> Design:
    """At 2 bits it is symmetric, which the fastest kernels need; the channels' offsets hold the mean."""
    assert request.weights is not None
    if request.bits != 2:
        return fit_levels(request.weights, request.bits)
    low, high = fit_levels(Sample(np.abs(request.weights.values)), 1).levels
    inner = max(low, high / 127)
    return Design.nearest([-high, -inner, inner, high])


def fit_levels(sample: Sample, bits: int) -> Design:
    """One-dimensional k-means: Lloyd's iteration from a flat start, a peaked one and the quantiles."""
    values = sample.values
    distinct = values[np.diff(values, prepend=-np.inf) > 0]
    spread = values.std() or 1.0
    peaked = values.mean() + spread * symmetric_quantile(Request(bits)).levels
    flat = np.linspace(values[0], values[0] + (np.ptp(values) or 1.0), 2**bits)
    starts = [flat, peaked]
    if len(distinct) >= 2**bits:
        starts.append(distinct[(2 * np.arange(2**bits) + 1) * len(distinct) >> (bits + 1)])
    fits = [_iterate(sample, Design.nearest(start)) for start in starts]
    return max(fits, key=lambda design: design.sqnr(sample))


def _iterate(sample: Sample, design: Design) -> Design:
    for _ in range(_MOST_ROUNDS):
        levels = sample.centroids(design.thresholds, design.levels)
        if np.array_equal(levels, design.levels):
            break
        design = Design.nearest(levels)
    return design
