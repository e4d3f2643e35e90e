"""Levels that a number format or the user dictates, stretched so that the largest lies at the support."""

from functools import cache

import numpy as np

from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.quantizers.design import Design, Request
from crumbc.compiler.quantizers.registry import CODEBOOK, register_quantizer


def _stretched(levels: Array, request: Request) -> Design:
    return Design.nearest(levels * (request.support / np.abs(levels).max()))


@register_quantizer(CODEBOOK)
def written(request: Request) -> Design:
    return _stretched(np.array(request.settings.codebook), request)


@register_quantizer("fixed-point", bits=range(1, 17))
def fixed_point(request: Request) -> Design:
    """Two's complement with one integer bit."""
    return _stretched(np.arange(-request.half, request.half), request)


@register_quantizer("posit", bits=range(2, 17))
def posit(request: Request) -> Design:
    return _stretched(_posits(request.bits, request.settings.es or 0), request)


@cache
def _posits(bits: int, es: int) -> Array:
    values = np.array([decode_posit(code, bits, es) for code in range(2**bits)])
    return np.asarray(values[~np.isnan(values)])


def decode_posit(code: int, bits: int, es: int) -> float:
    """The value of a posit of `bits` bits with up to `es` exponent bits. "Not a real" is NaN."""
    sign = 1 << (bits - 1)
    if code % sign == 0:
        return np.nan if code else 0.0
    if code > sign:
        return -decode_posit(2 * sign - code, bits, es)
    body = format(code, f"0{bits - 1}b")
    run = len(body) - len(body.lstrip(body[0]))
    regime = run - 1 if body[0] == "1" else -run
    rest = body[run + 1 :].ljust(es, "0")
    exponent, fraction = int("0" + rest[:es], 2), rest[es:]
    return float(2.0 ** (regime * 2**es + exponent) * int("1" + fraction, 2) / 2 ** len(fraction))
