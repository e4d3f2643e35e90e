"""Lowers dense layers, and layers with few windows, to `crumb_dense_lookup`, `_narrow` or `_sparse`."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from crumbc.compiler.lower.packing import pack_bits, pad_axis, round_up, short_channels
from crumbc.compiler.lower.program import Buffer, Call, Overlap, Symbol, Table, Value
from crumbc.compiler.lower.shared.channels import channels_from
from crumbc.compiler.lower.shared.digits import Digits
from crumbc.compiler.lower.site import Site
from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.numerics.weights import IntMatrix
from crumbc.compiler.numerics.window import as_image
from crumbc.compiler.ops import IntConv

_MOST_PIXELS = 3  # with more, a strip of eight is faster
_LIST_INPUTS = 128
_LANE_MAX = 65535
_TABLES, _TABLE_BYTES = 4, 512
_CHANNELS_TO_REPAY_TABLES = 96  # against multiplying by lanes
_CHANNELS_TO_REPAY_TABLES_CODED = 16  # against looking up each code
_MOST_PADDING = 1.25  # of the weights of a sparse layer, before the narrow kernel takes it


@dataclass(frozen=True)
class _Kernel:
    function: str
    fields: dict[str, Value]
    sums: int
    origin: int = 0


def lower(site: Site) -> list[Call] | None:
    op = site.node.op
    if not isinstance(op, IntConv) or op.source.bits != 8 or op.groups > 1:
        return None
    starts = _window_starts(site, op)
    if starts is None:
        return None
    matrix, residual = op.matrix, site.inputs[-1]
    kernel = _lookup(op, site.frugal) or _in_words(matrix) or _coded(matrix)
    sum_count, counted = round_up(kernel.sums, 4), channels_from(matrix, kernel.origin)
    channels = counted or short_channels(matrix.scale, matrix.offset, matrix.bias)
    plain = counted and len(site.inputs) == 1
    shared: dict[str, Value] = {
        "scale": Symbol(f"crumb_dense_scale_{op.result.bits if plain else 'any'}"),
        "channels": channels,
        "inputs": matrix.codes.shape[1],
        "outputs": op.out_channels,
        "sums": Buffer(4 * sum_count).at(),
        "sum_count": sum_count,
        "residual_scale": op.residual_scale,
        "origin": 0 if counted else kernel.origin,
        "shift": matrix.shift,
        "out_bits": op.result.bits,
        "residual_bits": residual.encoding.bits if len(site.inputs) > 1 else 0,
    }
    in_place = len(starts) == 1 and len(site.inputs) == 1  # every input is read before anything is written
    overlaps = (Overlap(site.output.buffer, site.inputs[0].buffer),) if in_place else ()
    calls = []
    for pixel, start in enumerate(starts):
        places: dict[str, Value] = {"in": site.inputs[0].buffer.at(start)}
        for name, operand in {"out": site.output, "residual": residual}.items():
            if name == "out" or len(site.inputs) > 1:
                places[name] = operand.buffer.at(pixel * op.out_channels * operand.encoding.dtype.itemsize)
        fields = {"dense": shared | places, **kernel.fields}
        calls.append(site.call(kernel.function, f"{kernel.function}_layer", fields, overlaps))
    return calls


def _window_starts(site: Site, op: IntConv) -> list[int] | None:
    """Where each window starts, if there are few and each is one run of the input."""
    (_, width, depth), (rows, columns, _) = as_image(site.inputs[0].shape), as_image(site.output.shape)
    window = op.window
    in_one_run = window.span == window.kernel and (window.kernel[0] == 1 or window.kernel[1] == width)
    if rows * columns > _MOST_PIXELS or window.is_padded or not in_one_run:
        return None
    down, across = window.stride
    return [(y * down * width + x * across) * depth for y, x in product(range(rows), range(columns))]


def _lookup(op: IntConv, frugal: bool) -> _Kernel | None:
    digits = Digits.of(op.matrix) if op.matrix.bits == 2 else None
    if not digits or len(digits.factors) * digits.planes != 2:
        return None
    if op.matrix.is_even:
        few_zeros = op.source.zero > 0 or op.source.typical > 16
        if frugal or not few_zeros or op.out_channels < _CHANNELS_TO_REPAY_TABLES or op.in_channels < 32:
            return None
    elif op.out_channels < _CHANNELS_TO_REPAY_TABLES_CODED:
        return None
    low, high = digits.factors if digits.planes == 1 else (digits.factors[0], 2 * digits.factors[0])
    by_digit = digits.packed_planes()[:, :, ::-1].transpose(1, 3, 0, 2)
    planes = by_digit.reshape(op.out_channels, -1, 2)
    chunks = [planes[:, first : first + _TABLES].ravel() for first in range(0, planes.shape[1], _TABLES)]
    fields: dict[str, Value] = {
        "weights": Table(np.concatenate([*chunks, np.zeros(6, np.uint8)]), "weights"),
        "tables": Buffer(_TABLES * _TABLE_BYTES).at(),
        "low_factor": low,
        "high_factor": high,
    }
    return _Kernel("crumb_dense_lookup", fields, op.out_channels, digits.lowest)


def _sparse(matrix: IntMatrix, fields: dict[str, Value], sums: int, origin: int = 0) -> _Kernel:
    entries = min(matrix.codes.shape[1], _LIST_INPUTS) + 1
    return _Kernel("crumb_dense_sparse", {**fields, "list": Buffer(4 * entries).at()}, sums, origin)


def _coded(matrix: IntMatrix) -> _Kernel:
    channels, inputs = matrix.codes.shape
    blocks = pad_axis(matrix.codes, 0, 8).reshape(-1, 8, inputs).transpose(0, 2, 1)
    fields: dict[str, Value] = {
        "weights": Table(np.append(pack_bits(blocks, matrix.bits), np.zeros(3, np.uint8)), "weights"),
        "codebook": Table(matrix.codebook),
        "add": Symbol("crumb_sparse_add_coded"),
        "list_total": _LANE_MAX,
        "input_bytes": matrix.bits,
    }
    return _sparse(matrix, fields, channels)


def _in_words(matrix: IntMatrix) -> _Kernel | None:
    """For levels that, counted from the lowest, fit the fields of a word."""
    bits, lowest = matrix.bits, int(matrix.codebook[0])
    rises = matrix.codebook.astype(np.int64) - lowest
    if bits not in (2, 3, 4, 8) or rises[-1] >= 2**bits:
        return None
    levels = rises.astype(np.uint32)[matrix.codes]
    by_input, sums = _words_by_input(levels, bits)
    shifts = _field_shifts(bits, high_half_first=True)
    by_channel = _join(levels.T, shifts)
    fields: dict[str, Value]
    if by_input.size > _MOST_PADDING * by_channel.size:
        fields = {
            "weights": Table(by_channel.ravel(), "weights"),
            "add": Symbol(f"crumb_narrow_add_{bits}"),
            "group_inputs": len(shifts),
        }
        return _Kernel("crumb_dense_narrow", fields, len(levels), lowest)
    fields = {
        "weights": Table(by_input.ravel(), "weights"),
        "add": Symbol(f"crumb_sparse_add_{bits}"),
        "blocks": len(by_input),
        "list_total": _LANE_MAX if bits == 8 else _LANE_MAX // (2**bits - 1),
        "input_bytes": 4,
    }
    return _sparse(matrix, fields, sums, lowest)


def _field_shifts(bits: int, high_half_first: bool = False) -> Array:
    """Where each field of a word starts. Below 8 bits, the halves take turns."""
    field, half = np.divmod(np.arange(16 // bits * 2, dtype=np.uint32), 2)
    return np.asarray(16 * field + 8 * half if bits == 8 else bits * field + 16 * (half ^ high_half_first))


def _join(rows: Array, shifts: Array) -> Array:
    """Each block of as many rows as there are fields, as one row of words."""
    blocks = pad_axis(rows, 0, len(shifts)).reshape(-1, len(shifts), rows.shape[1])
    return np.asarray(np.bitwise_or.reduce(blocks << shifts[:, None], axis=1))


def _words_by_input(levels: Array, bits: int) -> tuple[Array, int]:
    """The words of the sparse kernel, [block][input], and how many channels they stand for."""
    (channels, inputs), shifts = levels.shape, _field_shifts(bits)
    if bits != 3:
        return _join(levels, shifts), round_up(channels, len(shifts))
    groups = pad_axis(levels, 0, 32).reshape(-1, 32, inputs)
    last_two = groups[:, 30] | groups[:, 31] << 16
    spares = np.stack([last_two >> bit & 0x10001 for bit in range(3)], axis=1)
    words = _join(groups[:, :30].reshape(-1, inputs), shifts + 1) | spares.reshape(-1, inputs)
    blocks = channels // 32 * 3 + min(round_up(channels % 32, 10) // 10, 3)
    return words[:blocks], 10 * blocks + 2 * (blocks // 3)
