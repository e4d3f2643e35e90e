"""Lowers depthwise convolutions of bytes to `crumb_depthwise_3x3` or `crumb_depthwise_dual`."""

from dataclasses import replace
from math import prod

import numpy as np

from crumbc.compiler.lower.packing import fits_int16, geometry, packed_codes, round_up, short_channels
from crumbc.compiler.lower.program import Buffer, Call, Overlap, Symbol, Value
from crumbc.compiler.lower.site import Site, window_lead
from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.numerics.weights import IntMatrix
from crumbc.compiler.numerics.window import as_image
from crumbc.compiler.ops import IntConv

_SHIFT_3X3 = 12
_FILTER_BYTES = 24
_BATCH, _FRUGAL_BATCH = 16, 8
_UNPACKED_BYTES, _FRUGAL_UNPACKED_BYTES = 2048, 384
_FEWEST_PIXELS = 3  # that repay unpacking the filters


def lower(site: Site) -> list[Call] | None:
    op = site.node.op
    if not isinstance(op, IntConv) or op.groups != op.in_channels or op.groups == 1 or op.residual_scale:
        return None
    if op.source.bits != 8 or op.result.bits != 8 or not fits_int16(op.matrix.values()):
        return None
    call = _three_by_three(site, op) or _any_window(site, op)
    return None if call is None else [call]


def _lowest_weights(matrix: IntMatrix) -> Array:
    return np.asarray(matrix.offset + matrix.scale.astype(np.int64) * matrix.codebook[0])


def _needs_codebook(matrix: IntMatrix) -> bool:
    """An evenly spaced codebook needs no table, if its first level can go into the offsets."""
    return not (matrix.is_even and fits_int16(_lowest_weights(matrix)))


def _tables(matrix: IntMatrix, codes: Array) -> dict[str, Value]:
    codebook, offset = (
        (matrix.codebook, matrix.offset) if _needs_codebook(matrix) else (None, _lowest_weights(matrix))
    )
    return {
        "codes": packed_codes(codes, matrix.bits, codebook),
        "channels": short_channels(matrix.scale, offset, matrix.bias),
    }


def _at_shift(matrix: IntMatrix, shift: int, op: IntConv) -> IntMatrix | None:
    """The same results at a larger shift, if everything still fits."""
    if matrix.shift > shift:
        return None
    gain = 2 ** (shift - matrix.shift)
    scale, offset = matrix.scale.astype(np.int64) * gain, matrix.offset.astype(np.int64) * gain
    scaled = replace(matrix, scale=scale, offset=offset, bias=matrix.bias * gain, shift=shift)
    fits = fits_int16(scale, offset, scaled.values()) and np.abs(scaled.reach(op.source)).max() < 2**31
    return scaled if fits else None


def _three_by_three(site: Site, op: IntConv) -> Call | None:
    window, (height, width, channels) = op.window, as_image(site.inputs[0].shape)
    (rows, columns, _), ((top, bottom), (left, right)) = as_image(site.output.shape), window.padding
    ordinary = window.kernel == (3, 3) and window.dilation == (1, 1) and op.out_channels == channels
    padded_plainly = max(top, bottom, left, right) <= (op.source.zero == 0)
    matrix = _at_shift(op.matrix, _SHIFT_3X3, op)
    if not ordinary or not padded_plainly or matrix is None or max(height, width * channels) >= 2**16:
        return None

    taps, along, across = matrix.codes.reshape(-1, 3, 3), channels, width * channels
    if window.stride == (1, 1) and left == right == 1 and min(height, width) >= 2:
        if top == bottom == 1 and height > width:  # long lines cost less
            taps, along, across, height, width = taps.transpose(0, 2, 1), across, along, width, height
        whole_lines, line_after, line_words = height - 2, bottom, width
    elif window.stride == (2, 2) and height >= 3 and width + left >= 3:
        whole_lines = (height - 1 - top) // 2
        line_after, line_words = rows - top - whole_lines, 0
    else:
        return None
    batch = min(_FRUGAL_BATCH if site.frugal else _BATCH, channels)
    codes = np.hstack([taps[:, :2].transpose(0, 2, 1).reshape(-1, 6), taps[:, 2]])
    fields: dict[str, Value] = {
        "kernel": Symbol(f"crumb_dw3_stride_{window.stride[0]}"),
        "unpack": Symbol(f"crumb_unpack_{'any' if _needs_codebook(matrix) else 'even'}_3x3"),
        **_tables(matrix, codes),
        "in": site.inputs[0].buffer.at(),
        "out": site.output.buffer.at(),
        "scratch": Buffer(_FILTER_BYTES * batch + 4 * line_words).at(),
        "count": channels,
        "batch": batch,
        "along": along,
        "across": across,
        "length": width,
        "out_length": columns,
        "whole_lines": whole_lines,
        "line_before": top,
        "line_after": line_after,
        "pad_start": left,
    }
    in_place = Overlap(site.output.buffer, site.inputs[0].buffer, exact=True)
    return site.call("crumb_depthwise_3x3", "crumb_depthwise_3x3_layer", fields, (in_place,))


def _any_window(site: Site, op: IntConv) -> Call | None:
    channels, taps = op.in_channels, round_up(prod(op.window.kernel), 2)
    # The other 3x3 layers are faster on the portable kernel, which loads each input three times and not nine.
    rolls = op.window.span == (3, 3) and op.window.stride == (1, 1) and op.source.zero == 0
    if channels % 4 or op.out_channels != channels or prod(site.output.shape[:-1]) < _FEWEST_PIXELS or rolls:
        return None
    channel_bytes = 4 + 2 * taps + 1
    most = max((_FRUGAL_UNPACKED_BYTES if site.frugal else _UNPACKED_BYTES) // channel_bytes // 4 * 4, 4)
    passes = -(-channels // most)
    block = round_up(-(-channels // passes), 4)
    fields: dict[str, Value] = {
        "shape": geometry(site, op.window),
        **_tables(op.matrix, op.matrix.codes),
        "in": site.inputs[0].buffer.at(),
        "out": site.output.buffer.at(),
        "scratch": Buffer(block * channel_bytes + 4 * taps).at(),
        "block": block,
        "taps": taps,
        "shift": op.matrix.shift,
        "in_zero": op.source.zero,
    }
    # Whole pixels apart, each channel overwrites only itself, so the passes do not disturb each other.
    trailing = Overlap(
        site.output.buffer, site.inputs[0].buffer, window_lead(site, op.window, gathered=True), exact=True
    )
    return site.call("crumb_depthwise_dual", "crumb_depthwise_dual_layer", fields, (trailing,))
