"""Pieces that the kernels' lowerings share."""

import numpy as np

from crumbc.compiler.errors import InputError
from crumbc.compiler.lower.program import Table, Value
from crumbc.compiler.lower.site import Site
from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.numerics.window import Window, as_image

_LARGEST_SIZE = 65535  # of a crumb_geometry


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
    fields |= {"pad_top": window.padding[0][0], "pad_left": window.padding[1][0]}
    if (largest := max(fields.values())) > _LARGEST_SIZE:
        raise InputError(
            f"layer {site.node.name!r} has {largest:,} rows, columns or channels, and the limit is "
            f"{_LARGEST_SIZE:,}. Use a smaller input, or pool before this layer"
        )
    return dict(fields)


def pad_axis(array: Array, axis: int, unit: int, fill: int = 0) -> Array:
    """With `fill` added at the end of an axis, up to a multiple of `unit`."""
    widths = [(0, 0)] * array.ndim
    widths[axis] = (0, -array.shape[axis] % unit)
    return np.pad(array, widths, constant_values=fill)


def fits_int16(*arrays: Array) -> bool:
    return all(array.min() >= -32768 and array.max() <= 32767 for array in arrays)


def packed_codes(codes: Array, bits: int, codebook: Array | None) -> dict[str, Value]:
    """The fields of a `crumb_codes`."""
    stream = pad_axis(pack_bits(codes, bits), 0, 4).view("<u4")
    return {
        "words": Table(np.append(stream, np.uint32(0)), "weights"),
        "codebook": 0 if codebook is None else Table(codebook.astype(np.int16)),
        "bits": bits,
    }


def channel_table(scale: Array, offset: Array, bias: Array) -> Table:
    """An array of `crumb_channel`. Biases wrap to 32 bits."""
    assert fits_int16(scale, offset)
    records = np.zeros(len(scale), [("scale", "<i2"), ("offset", "<i2"), ("bias", "<i4")])
    records["scale"], records["offset"], records["bias"] = scale, offset, bias.astype(np.int32)
    return Table(records, ctype="crumb_channel")


def split_biases(bias: Array) -> tuple[int, list[Array]]:
    """The least shift that makes the biases fit 16 bits; and them so shifted, then any rest of them."""
    bias = bias.astype(np.int32)
    shift = next(shift for shift in range(17) if fits_int16(bias >> shift))
    rest = bias & (1 << shift) - 1
    return shift, [bias >> shift, *([rest] if rest.any() else [])]


def short_channels(scale: Array, offset: Array, bias: Array) -> dict[str, Value]:
    """The fields of a `crumb_channels`: six bytes a channel if the biases allow, or else eight."""
    assert fits_int16(scale, offset)
    shift, biases = split_biases(bias)
    fields = np.column_stack([scale, offset, *biases]).astype(np.int16).ravel()
    return {"fields": Table(fields), "width": 2 + len(biases), "bias_shift": shift}
