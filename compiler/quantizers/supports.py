"""The rules that choose a support, in standard deviations."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from math import log

import numpy as np

from crumbc.compiler.errors import InputError
from crumbc.compiler.quantizers.design import UNIT_LAPLACIAN, Design, Request
from crumbc.compiler.quantizers.distributions import ROOT2, Distribution, Sample
from crumbc.compiler.quantizers.registry import Quantizer, check_request, quantizer_of
from crumbc.compiler.quantizers.settings import QuantizerSettings

DEFAULT_COVERAGE = 0.9999
_SEARCHED = np.geomspace(1 / 8, 512, 97)  # times the root mean square; posits want the far end
_SMALLEST = 1e-6  # for weights that are all zero
_STUDIED_BITS = 16


def make_design(settings: QuantizerSettings, bits: int, weights: Sample | None = None) -> Design:
    """The design that `settings` ask for, given the normalised weights if there are any."""
    check_request(settings, bits, _STUDIED_BITS)
    quantizer, request = quantizer_of(settings), Request(bits, settings=settings, weights=weights)
    if quantizer.has_support:
        request = replace(request, support=max(_support(quantizer, request), _SMALLEST))
    return quantizer.design(request)


def _support(quantizer: Quantizer, request: Request) -> float:
    settings, weights = request.settings, request.weights
    match settings.support:
        case float() | int() as number:
            return number
        case None if settings.normalisation == "none":
            return max(map(abs, settings.codebook or [1.0]))
        case "hui":
            return ROOT2 * log(2**request.bits)
        case "jayant":
            return _jayant(request.bits)
        case "coverage":
            return -log(1 - (settings.coverage or DEFAULT_COVERAGE)) / ROOT2
        case "theoretical-sqnr" | None if settings.support or weights is None:
            return _best_for(UNIT_LAPLACIAN, quantizer, request)
        case "max" if weights:
            return float(weights.values[-1])
        case "min" if weights:
            return -float(weights.values[0])
        case "experimental-sqnr" | None if weights:
            return _best_for(weights, quantizer, request)
    needs = "a model and labelled calibration data" if settings.support == "accuracy" else "a model"
    raise InputError(f"the support {settings.support!r} needs {needs}. Give that, or choose another support.")


@cache
def _jayant(bits: int) -> float:
    return _best_for(UNIT_LAPLACIAN, quantizer_of(QuantizerSettings(quantizer="uniform")), Request(bits))


def _best_for(distribution: Distribution, quantizer: Quantizer, request: Request) -> float:
    unit = max(distribution.power**0.5, _SMALLEST)
    return unit * _peak(lambda x: quantizer.design(replace(request, support=x * unit)).sqnr(distribution))


def _peak(merit: Callable[[float], float]) -> float:
    """A grid that closes in on its best point, since real weights and posits give curves with many humps."""
    grid = _SEARCHED
    while True:
        best = int(np.argmax([merit(x) for x in grid.tolist()]))
        if grid[1] / grid[0] < 1 + 1e-6:
            return float(grid[best])
        grid = np.geomspace(grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)], 9)
