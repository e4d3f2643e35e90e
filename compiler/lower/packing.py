"""Pieces that the kernels' lowerings share."""

import numpy as np

from crumbc.compiler.lower.program import Value
from crumbc.compiler.lower.site import Site
from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.numerics.window import Window, as_image


def round_up(count: int, unit: int) -> int:
    return -(-count // unit) * unit


def pack_bits(codes: Array, bits: int) -> Array:
    """Codes as a stream of bytes with no gaps, low bits first."""
    planes = np.unpackbits(codes.astype(np.uint8).reshape(-1, 1), axis=1, count=bits, bitorder="little")
    return np.packbits(planes, bitorder="little")


def geometry(site: Site, window: Window) -> dict[str, Value]:
    """The fields of a `crumb_geometry`."""
    names = "in_h in_w in_c out_h out_w out_c kernel_h kernel_w stride_h stride_w dilation_h dilation_w"
    sizes = (*as_image(site.inputs[0].shape), *as_image(site.output.shape))
    fields = dict(zip(names.split(), (*sizes, *window.kernel, *window.stride, *window.dilation), strict=True))
    return {**fields, "pad_top": window.padding[0][0], "pad_left": window.padding[1][0]}
