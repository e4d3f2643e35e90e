"""Cells of one width, or of two."""

from math import exp, log

import numpy as np

from crumbc.compiler.quantizers.design import Design, Request
from crumbc.compiler.quantizers.distributions import ROOT2, decibels
from crumbc.compiler.quantizers.registry import register_quantizer


@register_quantizer("uniform")
def uniform(request: Request) -> Design:
    """Midrise: no level at zero."""
    step = request.support / request.half
    return Design.mirrored((np.arange(request.half) + 0.5) * step, np.arange(1, request.half) * step)


@register_quantizer("pwuq", bits=range(2, 9))
def piecewise_uniform(request: Request) -> Design:
    """Half of the cells lie inside a border at psi times the support, and half outside."""
    support, cells = request.support, request.half // 2
    psi = _best_border(support)
    border = psi * support
    edges = np.interp(np.arange(request.half + 1), [0, cells, request.half], [0, border, support])
    inner, outer = 1 - exp(-ROOT2 * border), exp(-ROOT2 * border) - exp(-ROOT2 * support)
    granular = ((border / cells) ** 2 * inner + ((support - border) / cells) ** 2 * outer) / 12
    levels = (edges[:-1] + edges[1:]) / 2
    return Design.mirrored(levels, edges[1:-1], psi=psi, granular_sqnr=decibels(1, granular))


def _best_border(support: float) -> float:
    from scipy.optimize import brentq

    if support < 1e-3:  # the density is flat here, and the equation drowns in rounding
        return 0.5

    def excess(psi: float) -> float:
        ratio = (1 + support * (1 - 2 * psi) / ROOT2) / (psi + (1 - psi) * exp(-ROOT2 * support))
        return log(ratio) / (ROOT2 * support) - psi

    return float(brentq(excess, 1e-9, 0.5))
