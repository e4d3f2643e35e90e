"""Lowers convolutions of 8-bit inputs to `crumb_conv_dual`."""

from dataclasses import dataclass, replace
from math import prod

from crumbc.compiler.lower.dual.operands import (
    LANE_LIMITS,
    Levels,
    centre_of,
    has_lanes,
    in_stream_order,
    is_read_as_stored,
    operands_of,
    pack_operands,
    pad_groups,
)
from crumbc.compiler.lower.packing import channel_table, geometry, packed_codes, pad_axis, round_up
from crumbc.compiler.lower.program import Buffer, Call, Overlap, Record, Symbol, Table, Value
from crumbc.compiler.lower.site import Site, window_lead
from crumbc.compiler.numerics.window import Window, as_image
from crumbc.compiler.ops import IntConv

# From crumb_tile.h and crumb_conv_dual.h.
_TILE_PIXELS, _TILE_SHIFT, _QUAD_BYTES = 3, 12, 36
_FINISH, _RESIDUAL, _STORE = range(3)
_NO_LIMIT = 0xFFFF
_GATHER_SUMS_UP_TO = 512

_BLOCK, _FRUGAL_BLOCK = 32, 8  # channels whose sums are stored at once
_UNPACKED_BYTES, _FRUGAL_UNPACKED_BYTES = 3072, 512
_FEWEST_UNPACKED = 8  # channels in a pass; with fewer, widening the inputs again takes much of the time


@dataclass(frozen=True)
class _Weights:
    """How a layer's weights are stored and run."""

    function: str
    bits: int  # of the operands
    table: Value
    levels: Levels
    block: int
    limit: int = _NO_LIMIT
    centre: int = 0
    scratch: int = 0


def lower(site: Site) -> list[Call] | None:
    op = site.node.op
    if not isinstance(op, IntConv) or op.source.bits != 8:
        return None
    inputs, depth, width = op.matrix.codes.shape[1], op.in_channels // op.groups, op.out_channels // op.groups
    quads = round_up(inputs, 4) // 4
    walk, walk_scratch = _walk(op, depth, quads)
    by_bytes = walk == "crumb_walk_bytes"
    row_bytes = prod(as_image(site.inputs[0].shape)[1:])
    reach = (op.window.span[0] - 1) * row_bytes + op.window.span[1] * op.in_channels
    if quads >= 2**16 or (by_bytes and max(reach, quads * _QUAD_BYTES) >= 2**16):
        return None

    weights = _weights(site, op, by_bytes)
    lanes, residual = weights.bits in LANE_LIMITS, site.inputs[-1]
    finishes = lanes and width % 4 == 0 and op.matrix.shift == _TILE_SHIFT and op.result.bits == 8
    mode = (
        _STORE if not finishes or residual.encoding.bits != 8 else _RESIDUAL if op.residual_scale else _FINISH
    )
    kernel = f"crumb_tile_{2 if weights.bits == 4 else weights.bits}{'_residual' * (mode == _RESIDUAL)}"
    # The gather counts no loads on the way, and its sums are short; centring, even on 0, makes up for both.
    recounts = by_bytes and (weights.limit != _NO_LIMIT or inputs > _GATHER_SUMS_UP_TO)
    tile_bytes = round_up(quads, 2 if weights.bits == 3 else 1) * _QUAD_BYTES
    scratch = Buffer(tile_bytes + weights.block * (18 if lanes else 12) + weights.scratch + walk_scratch)
    fields: dict[str, Value] = {
        "shape": geometry(site, op.window),
        "walk": Symbol(walk),
        "kernel": Symbol(kernel),
        "weights": weights.table,
        "channels": channel_table(weights.levels.scale, weights.levels.offset, weights.levels.bias),
        "in": site.inputs[0].buffer.at(),
        "out": site.output.buffer.at(),
        "residual": residual.buffer.at(),
        "scratch": scratch.at(),
        "residual_scale": op.residual_scale,
        "depth": depth,
        "width": width,
        "quads": quads,
        "limit": weights.limit,
        "block": weights.block,
        "bits": weights.bits,
        "shift": op.matrix.shift,
        "out_bits": op.result.bits,
        "residual_bits": residual.encoding.bits,
        "mode": mode,
        "in_zero": op.source.zero,
        "centred": weights.centre != 0 or recounts,
        "centre": weights.centre,
        "repeats": 4 * quads - inputs,
    }
    one_pass = op.groups == 1 and (weights.bits != 16 or weights.block >= width)
    return [site.call(weights.function, "crumb_conv_dual_layer", fields, _overlaps(site, op, one_pass))]


def _walk(op: IntConv, depth: int, quads: int) -> tuple[str, int]:
    """The function that widens the windows, and the bytes of scratch that it needs."""
    if depth % 4:
        return "crumb_walk_bytes", 16 * quads
    if replace(op.window, dilation=(1, 1)) == Window():
        return "crumb_walk_pixels", 0
    return "crumb_walk_words", op.window.kernel[1] * depth


def _weights(site: Site, op: IntConv, by_bytes: bool) -> _Weights:
    matrix, width = op.matrix, op.out_channels // op.groups
    unpacked_channels = _unpacked_channels(matrix.codes.shape[1], site.frugal)
    if not is_read_as_stored(matrix):
        return _unpacked(op, unpacked_channels)
    unit = 4 if has_lanes(matrix) else 2
    levels, bits = Levels.of(matrix).padded(unit, op.groups), matrix.bits
    block = _FRUGAL_BLOCK if site.frugal else min(_BLOCK, round_up(width, _FRUGAL_BLOCK))
    limit, centre = _NO_LIMIT, 0
    if has_lanes(matrix):
        levels = levels.in_lanes(bits)
        if (light := levels.lightened(bits)).never_overflows(bits):
            levels = light
        elif by_bytes and bits == 3 and width * matrix.codes.shape[1] * 2 <= _budget(site.frugal) * 2:
            return _unpacked(op, unpacked_channels)  # a model's raw inputs would keep 3-bit chunks short
        else:
            centre = centre_of(op.source)
            limit = LANE_LIMITS[bits] // (2 if centre else 1)
            levels = levels.centred(centre)
            if centre:  # the low lanes start in the middle of their range
                levels.bias[0::2] -= levels.scale[0::2] * limit * (2**bits - 1)
    operands = operands_of(pad_axis(levels.levels, 1, 8 if bits == 3 else 4), bits, accumulators=2)
    return _Weights(
        "crumb_conv_dual", bits, Table(pack_operands(operands, bits), "weights"), levels, block, limit, centre
    )


def _budget(frugal: bool) -> int:
    return _FRUGAL_UNPACKED_BYTES if frugal else _UNPACKED_BYTES


def _unpacked_channels(inputs: int, frugal: bool) -> int:
    """How many channels to unpack for each pass."""
    fitting = _budget(frugal) // (2 * round_up(inputs, 4) + 12)
    return max(fitting // 2 * 2, 2 if frugal or inputs > 1024 else _FEWEST_UNPACKED)


def _unpacked(op: IntConv, most: int) -> _Weights:
    matrix, width = op.matrix, op.out_channels // op.groups
    passes = -(-width // most)
    block = round_up(-(-width // passes), 2)
    codes = in_stream_order(pad_groups(matrix.codes, op.groups, 2), accumulators=2)
    table = Record("crumb_codes", packed_codes(codes, matrix.bits, matrix.codebook))
    levels = Levels.of(matrix).padded(2, op.groups)
    inputs = round_up(matrix.codes.shape[1], 4)
    return _Weights("crumb_conv_unpacking", 16, table, levels, block, scratch=2 * block * inputs)


def _overlaps(site: Site, op: IntConv, one_pass: bool) -> tuple[Overlap, ...]:
    source, output = site.inputs[0].buffer, site.output.buffer
    lead = window_lead(site, op.window, _TILE_PIXELS, gathered=True)
    trailing = (Overlap(output, source, lead),) if one_pass else ()
    if len(site.inputs) == 1:
        return trailing
    residual = site.inputs[1]
    if residual.buffer.home.buffer is source.home.buffer:
        return ()
    in_place = (Overlap(output, residual.buffer, exact=True),) if residual.size == site.output.size else ()
    return in_place + trailing
