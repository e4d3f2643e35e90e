"""Quantizers that compress, round to even cells, and expand."""

from collections.abc import Callable
from math import log, log1p

import numpy as np

from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.quantizers.design import UNIT_LAPLACIAN, Design, Request
from crumbc.compiler.quantizers.distributions import ROOT2
from crumbc.compiler.quantizers.registry import register_quantizer

DEFAULT_MU = 255.0
DEFAULT_A = 87.6


def _companded(request: Request, expand: Callable[[Array], Array], **notes: float) -> Design:
    """`expand` takes even cells on 0 to 1 to the positive side of the design."""
    cells = np.arange(request.half)
    return Design.mirrored(expand((cells + 0.5) / request.half), expand(cells[1:] / request.half), **notes)


@register_quantizer("scq", support=False)
def optimal_compander(request: Request) -> Design:
    return _companded(request, lambda u: -3 / ROOT2 * np.log1p(-u))


@register_quantizer("sqq", support=False)
def symmetric_quantile(request: Request) -> Design:
    """The optimal compander's cells, with each level at its cell's centroid."""
    start = optimal_compander(request)
    return Design(UNIT_LAPLACIAN.centroids(start.thresholds, start.levels), start.thresholds)


@register_quantizer("mu-law")
def mu_law(request: Request) -> Design:
    mu = request.settings.mu or DEFAULT_MU
    return _companded(
        request,
        lambda u: request.support * np.expm1(u * log1p(mu)) / mu,
        asymptotic_best_support=_asymptotic_best_support(request.bits, mu),
    )


def _asymptotic_best_support(bits: int, mu: float) -> float:
    """Where the published approximation of the distortion, which holds for many levels, is least."""
    granular, support = log1p(mu) ** 2 / (3 * 4**bits), 0.0
    for _ in range(30):
        support = max(log(mu / (granular * (1 + ROOT2 * support / mu))) / ROOT2, 0)
    return support


@register_quantizer("a-law")
def a_law(request: Request) -> Design:
    a = request.settings.a or DEFAULT_A

    def expand(u: Array) -> Array:
        stretched = u * (1 + log(a))
        return np.where(stretched < 1, stretched, np.exp(stretched - 1)) * request.support / a

    return _companded(request, expand)
