"""Lowers convolutions of 8-bit inputs to `crumb_conv_dual`."""

from dataclasses import dataclass, replace
from math import ceil, prod
from typing import TypeGuard

from crumbc.compiler.lower.dual.conv_weights import NO_LIMIT, Weights, choose_weights
from crumbc.compiler.lower.dual.operands import Levels
from crumbc.compiler.lower.packing import channel_table, geometry, round_up, short_channels
from crumbc.compiler.lower.program import Buffer, Call, Overlap, Symbol, Value
from crumbc.compiler.lower.site import Operand, Site, window_lead
from crumbc.compiler.numerics.window import Window, as_image
from crumbc.compiler.ops import IntConv, IntOp

_TILE_PIXELS, _QUAD_BYTES = 3, 36  # from crumb_tile.h
_FASTEST_SHIFT = 12  # from crumb_epilogue.h
_TAPS_SUM_UP_TO = 512  # from crumb_quads.h
_COUNT_NEVER, _COUNT_OVER_LIMIT, _COUNT_ALWAYS = range(3)  # from crumb_conv_dual.h

_FEWEST_BATCH_QUADS, _MOST_BATCH_QUADS = 16, 64  # short windows are widened several tiles at a time
_BATCH_SHARE = 1 / 12  # of the layer's tensors, that those quads may take
_STRIPS_SHARE = 0.25  # of a model's MACs, from which strips repay the flash of their code
_STRIP_TILES, _FRUGAL_STRIP_TILES = 16, 6
_PADDED_BYTES, _FRUGAL_PADDED_BYTES = 4096, 384
_MOST_SHORT_RECORDS = 128


@dataclass(frozen=True)
class _Walk:
    """One of crumb_im2col.h, with the room that it needs."""

    name: str
    quads: int  # in a tile
    room: int  # for quads
    scratch: int = 0  # further bytes


def lower(site: Site) -> list[Call] | None:
    op = site.node.op
    if not isinstance(op, IntConv) or op.source.bits != 8 or not _within_limits(site, op):
        return None
    inputs, depth, width = op.matrix.codes.shape[1], op.in_channels // op.groups, op.out_channels // op.groups
    if depth % 4 and (calls := _on_padded_copy(site, op)):
        return calls
    weights, residual = choose_weights(op, site.frugal), site.inputs[-1]
    walk = _walk(site, op, weights)
    strips = walk.name == "columns"
    finish = _finish(op, weights, residual.encoding.bits)
    # Only the walks of words and strips count every load as they go, and the sums of taps are short.
    counting = _COUNT_OVER_LIMIT if walk.name == "pixels" and weights.limit != NO_LIMIT else _COUNT_NEVER
    if weights.centre or (depth % 4 and (weights.limit != NO_LIMIT or inputs > _TAPS_SUM_UP_TO)):
        counting = _COUNT_ALWAYS
    one_pass = op.groups == 1 and (weights.codes is None or weights.block >= width)
    records, records_bytes = _records(weights.levels, may_expand=one_pass and not site.frugal)
    sums_bytes = weights.block * (18 if weights.has_lanes else 12)
    scratch = Buffer(records_bytes + sums_bytes + walk.room * _QUAD_BYTES + weights.scratch + walk.scratch)
    fields: dict[str, Value] = {
        "shape": geometry(site, op.window),
        "im2col": Symbol(f"crumb_im2col_{walk.name}"),
        "kernel": Symbol(f"crumb_tile_{'columns' if strips else 2 if weights.bits == 4 else weights.bits}"),
        "epilogue": Symbol(f"crumb_epilogue_{finish}") if finish else 0,
        "weights": weights.table(depth if strips else None),
        **records,
        "in": site.inputs[0].buffer.at(),
        "out": site.output.buffer.at(),
        "residual": residual.buffer.at(),
        "scratch": scratch.at(),
        "residual_scale": op.residual_scale,
        "depth": depth,
        "width": width,
        "quads": walk.quads,
        "room": walk.room,
        "limit": weights.limit,
        "block": weights.block,
        "bits": weights.bits,
        "shift": op.matrix.shift,
        "out_bits": op.result.bits,
        "residual_bits": residual.encoding.bits,
        "step": 2 if strips or weights.bits == 3 else 1,
        "quad_bytes": 6 if strips else {2: 4, 3: 6}.get(weights.bits, weights.bits),
        "packed": finish[:1].isdigit(),
        "in_zero": op.source.zero,
        "counting": counting,
        "centre": weights.centre,
        "repeats": -inputs % 4,
        "unfilled": 0 if strips else walk.quads - round_up(inputs, 4) // 4,
    }
    if walk.name == "pixels":
        source = site.inputs[0].buffer
        source.margin = max(source.margin, -prod(site.output.shape[:-1]) % _TILE_PIXELS * depth)
    function = "crumb_conv_unpacking" if weights.codes else "crumb_conv_dual"
    return [site.call(function, "crumb_conv_dual_layer", fields, _overlaps(site, op, one_pass))]


def _records(levels: Levels, may_expand: bool) -> tuple[dict[str, Value], int]:
    """The fields for the channels' records, and the scratch that short ones are expanded into."""
    count, short = len(levels.bias), short_channels(levels.scale, levels.offset, levels.bias)
    if not may_expand or short["width"] == 4 or count > _MOST_SHORT_RECORDS:
        return {"channels": channel_table(levels.scale, levels.offset, levels.bias), "short_channels": 0}, 0
    fields = {"channels": short["fields"], "short_channels": count, "bias_shift": short["bias_shift"]}
    return fields, 8 * count


def _finish(op: IntConv, weights: Weights, residual_bits: int) -> str:
    """Which finish of crumb_epilogue.h writes the outputs, if any can."""
    whole_groups = op.out_channels // op.groups % weights.group_channels == 0
    if not whole_groups or (op.residual_scale and 16 in (residual_bits, op.result.bits)):
        return ""
    if weights.has_lanes and op.matrix.shift == _FASTEST_SHIFT and op.result.bits == 8:
        return f"{weights.bits}{'_residual' * (op.residual_scale != 0)}"
    return f"{'split' if weights.has_lanes else 'wide'}_{op.result.bits}"


def _on_padded_copy(site: Site, op: IntConv) -> list[Call] | None:
    """Gathering bytes is slow where a window touches the padding, so a small input is padded beforehand."""
    source, ((top, bottom), (left, right)) = site.inputs[0], op.window.padding
    height, width, depth = as_image(source.shape)
    copy = Operand.new((top + height + bottom, left + width + right, depth), source.encoding)
    if not op.window.is_padded or copy.size > (_FRUGAL_PADDED_BYTES if site.frugal else _PADDED_BYTES):
        return None
    copy.buffer.size = round_up(copy.size, 4)
    fields: dict[str, Value] = {
        "in": source.buffer.at(),
        "out": copy.buffer.at(),
        "rows": height,
        "row_bytes": width * depth,
        "first": (top * copy.shape[1] + left) * depth,
        "pitch": copy.shape[1] * depth,
        "words": copy.buffer.size // 4,
        "value": op.source.zero,
    }
    unpadded = replace(op, window=replace(op.window, padding=((0, 0), (0, 0))))
    inner = site.with_node(replace(site.node, op=unpadded), (copy, *site.inputs[1:]), site.output)
    return [site.call("crumb_add_border", "crumb_border_layer", fields), *inner.lower()]


def _within_limits(site: Site, op: IntConv) -> bool:
    """Whether the counts and distances that the C keeps in 16 bits fit them."""
    inputs, (rows, columns) = op.matrix.codes.shape[1], op.window.span
    reach = ((rows - 1) * as_image(site.inputs[0].shape)[1] + columns) * op.in_channels
    by_words = op.in_channels // op.groups % 4 == 0
    return (inputs if by_words else max(reach, (inputs + 4) * _QUAD_BYTES // 4)) < 2**16


def _walk(site: Site, op: IntConv, weights: Weights) -> _Walk:
    depth, filled = op.in_channels // op.groups, round_up(op.matrix.codes.shape[1], 4) // 4
    quads = round_up(filled, 2 if weights.bits == 3 else 1)
    tiles = ceil(prod(site.output.shape[:-1]) / _TILE_PIXELS)
    tensor_bytes = site.inputs[0].size + site.output.size
    affordable = 0 if site.frugal else int(tensor_bytes * _BATCH_SHARE) // _QUAD_BYTES
    batch = min(min(max(affordable, _FEWEST_BATCH_QUADS), _MOST_BATCH_QUADS) // quads, tiles)
    batch_room = quads * (max(batch, 1) if quads == filled else 1)
    if depth % 4:
        return _Walk("padded_bytes" if op.window.is_padded else "bytes", quads, batch_room, 16 * filled)
    if replace(op.window, dilation=(1, 1)) == Window() and op.groups == 1:
        return _Walk("pixels", quads, batch_room)
    lists = 4 * _TILE_PIXELS * prod(op.window.kernel) + op.window.kernel[1] * depth
    if _suits_strips(site, op, weights):
        row_tiles = ceil(as_image(site.output.shape)[1] / _TILE_PIXELS)
        slide = min(row_tiles, _FRUGAL_STRIP_TILES if site.frugal else _STRIP_TILES)
        return _Walk("columns", filled // 3 * 2, filled // 3 * 2 + slide, lists)
    return _Walk("words", quads, quads, lists)


def _is_three_wide(op: IntOp) -> TypeGuard[IntConv]:
    if not isinstance(op, IntConv) or op.matrix.bits not in (2, 4) or op.in_channels // op.groups % 4:
        return False
    window = op.window
    return (window.kernel[1], window.stride[1], window.dilation) == (3, 1, (1, 1))


def _suits_strips(site: Site, op: IntConv, weights: Weights) -> bool:
    graph, whole = site.graph, site.graph.writers.get(site.node.name)
    # The whole layer decides, and not this band of it, so that all its bands share one table of weights.
    if not whole or not _is_three_wide(whole.op) or weights.bits != op.matrix.bits or weights.centre:
        return False
    share = sum(graph.macs(node) for node in graph.nodes if _is_three_wide(node.op))
    padding, height = whole.op.window.padding[0], op.window.kernel[0]
    if max(padding) >= height or share < _STRIPS_SHARE * sum(map(graph.macs, graph.nodes)):
        return False
    # Rough cycles for each three quads of a row of outputs. Strips end every row with a whole tile.
    rows, columns, _ = as_image(graph.shapes[whole.name])
    tiles, groups = ceil(columns / _TILE_PIXELS), op.out_channels / op.groups / weights.group_channels
    unskipped = 1 - (sum(padding) / (rows * height) if op.source.zero == 0 else 0)
    return (tiles * (69 * groups + 28) + 28) * unskipped < columns / _TILE_PIXELS * (76 * groups + 90)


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
