"""Lowers layers with one output pixel, and 8-bit inputs, to `crumb_dense_dual`."""

from dataclasses import replace
from math import ceil, prod

import numpy as np

from crumbc.compiler.lower.dual.operands import (
    Levels,
    centre_of,
    has_lanes,
    is_read_as_stored,
    operands_of,
    pack_operands,
)
from crumbc.compiler.lower.packing import round_up, split_biases
from crumbc.compiler.lower.program import Buffer, Call, Overlap, Symbol, Table, Value
from crumbc.compiler.lower.shared import dense as portable_dense
from crumbc.compiler.lower.site import Operand, Site
from crumbc.compiler.ops import IntConv

_CHANNELS, _FRUGAL_CHANNELS = 320, 128  # in a block
_QUADS, _FRUGAL_QUADS = 64, 24  # of inputs that are listed at once; at least QUADS_APART
_NEGLIGIBLE_SHARE = 0.002  # of a model's MACs


def lower(site: Site) -> list[Call] | None:
    op = site.node.op
    if not isinstance(op, IntConv) or not is_dense(site, op) or is_negligible(site):
        return None
    if not is_read_as_stored(op.matrix):
        return _by_lookup(site, op)
    (outputs, inputs), bits, lanes = op.matrix.codes.shape, op.matrix.bits, has_lanes(op.matrix)
    if max(inputs, outputs) >= 2**16:
        return None

    levels, centre = Levels.of(op.matrix).padded(8 if lanes else 4), 0
    if lanes:
        centre = centre_of(op.source, inputs, bits)
        levels = levels.in_lanes(bits).centred(centre)
    bias_shift, biases = split_biases(levels.bias)
    write = None
    if op.result.bits == 16 and outputs % 2 == 0:
        write, biases = "crumb_dense_epilogue_halves", [*biases, np.zeros_like(biases[0])][:2]
    elif op.result.bits == 8 and outputs % 4 == 0 and len(biases) == 1 and not centre:
        write = "crumb_dense_epilogue_bytes"
    pairs = [np.column_stack([levels.offset, biases[0]]).reshape(-1, 4)]
    pairs += [column.reshape(-1, 2) for column in (levels.scale, *biases[1:])]
    records = np.column_stack(pairs)[: round_up(outputs, 2) // 2].astype("<i2")
    block = _block(outputs, _FRUGAL_CHANNELS if site.frugal else _CHANNELS)
    capacity = min(_FRUGAL_QUADS if site.frugal else _QUADS, round_up(inputs, 4) // 4)
    source, residual, output = site.inputs[0], site.inputs[-1], site.output
    fields: dict[str, Value] = {
        "kernel": Symbol(f"crumb_row_{2 if bits == 4 else bits}"),
        "epilogue": Symbol(write) if write and not op.residual_scale and bias_shift < 15 else 0,
        "weights": Table(pack_operands(operands_of(levels.levels, bits, accumulators=4), bits), "weights"),
        "records": Table(records.ravel().view("<u4")),
        "in": source.buffer.at(),
        "out": output.buffer.at(),
        "residual": residual.buffer.at(),
        "scratch": Buffer(4 * block + 12 * capacity + 4).at(),
        "residual_scale": op.residual_scale,
        "inputs": inputs,
        "outputs": outputs,
        "block": block,
        "capacity": capacity,
        "bits": bits,
        "shift": op.matrix.shift,
        "out_bits": op.result.bits,
        "residual_bits": residual.encoding.bits,
        "record_words": 2 + len(biases),
        "bias_shift": bias_shift,
        "centre": centre,
    }
    overlaps = [site.in_order(1)] if op.residual_scale else []
    if block >= outputs:  # the input is then done with before any output is written
        overlaps.append(Overlap(output.buffer, source.buffer))
    return [site.call("crumb_dense_dual", "crumb_dense_dual_layer", fields, tuple(overlaps))]


def _by_lookup(site: Site, op: IntConv) -> list[Call] | None:
    """SMLAD is no help where each weight is looked up and then used once, so the portable kernels take these.

    They keep a sum for every channel, so a wide layer goes to them in blocks.
    """
    if op.out_channels <= _CHANNELS:
        return portable_dense.lower(site)
    calls, block = [], _block(op.out_channels, _CHANNELS)
    for first in range(0, op.out_channels, block):
        part = slice(first, min(first + block, op.out_channels))
        rows = {name: getattr(op.matrix, name)[part] for name in ("codes", "scale", "offset", "bias")}
        node = replace(site.node, op=replace(op, matrix=replace(op.matrix, **rows)))
        *residual, output = (_channels(operand, part) for operand in (*site.inputs[1:], site.output))
        taken = portable_dense.lower(site.with_node(node, (site.inputs[0], *residual), output))
        if taken is None:
            return None
        calls += [replace(call, overlaps=()) for call in taken]
    return calls


def _channels(operand: Operand, part: slice) -> Operand:
    count, size = part.stop - part.start, operand.encoding.dtype.itemsize
    return Operand((count,), operand.encoding, operand.buffer.view(part.start * size, count * size))


def _block(channels: int, most: int) -> int:
    """The size of the fewest equal blocks, in whole groups."""
    return round_up(ceil(channels / ceil(channels / most)), 8)


def is_dense(site: Site, op: IntConv) -> bool:
    """Whether the layer has one window, which is its whole input."""
    one_pixel = prod(site.output.shape[:-1]) == 1 and op.groups == 1 and op.source.bits == 8
    return one_pixel and not op.window.is_padded and site.inputs[0].count == op.matrix.codes.shape[1]


def is_negligible(site: Site) -> bool:
    """A small classifier after convolutions can run on their kernels, which saves the flash of its own."""
    graph = site.graph
    convolutions = [node for node in graph.nodes if isinstance(node.op, IntConv)]
    sliding = sum(graph.macs(node) for node in convolutions if prod(graph.shapes[node.name][:-1]) > 1)
    # The step of a recurrence is no node of the graph, and runs many times.
    own = [graph.macs(node) for node in convolutions if node.op is site.node.op]
    return bool(own) and sum(own) < _NEGLIGIBLE_SHARE * sliding
