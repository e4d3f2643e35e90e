"""Pads the channels of inner tensors to a multiple, so that kernels can read and write whole words.

An added channel holds its tensor's zero point. Layers that treat channels alike carry it along, and a
convolution cancels it in its bias. Inputs, outputs and states stay dense, and no result changes.
"""

from dataclasses import replace
from math import prod

import numpy as np

from crumbc.compiler.graph import IntGraph, Node
from crumbc.compiler.lower.packing import pad_axis, round_up
from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.ops import (
    IntAdd,
    IntAveragePool,
    IntConv,
    IntMap,
    IntMaxPool,
    IntMultiply,
    IntOp,
    IntReshape,
)

_MOST_GROWTH = 1.6  # beyond this, the RAM that padding takes outweighs the time that it saves
_ALIKE_ON_ALL_CHANNELS = (IntAdd, IntAveragePool, IntMap, IntMaxPool, IntMultiply, IntReshape)


def pad_channels(graph: IntGraph, unit: int) -> IntGraph:
    """Pads wherever that needs no copy."""
    real = _real_channels(graph, unit)
    nodes = []
    for node in graph.nodes:
        op, name = node.op, node.name
        if isinstance(op, IntReshape) and name in real:
            op = IntReshape((*op.to[:-1], len(real[name])))
        elif isinstance(op, IntConv):
            if op.groups == 1 and node.inputs[0] in real:
                op = _with_inputs(op, real[node.inputs[0]])
            if name in real:
                op = _with_outputs(op, unit, graph.encodings[node.inputs[-1]].zero)
        nodes.append(replace(node, op=op))
    return replace(graph, nodes=tuple(nodes))


def _real_channels(graph: IntGraph, unit: int) -> dict[str, Array]:
    """For each tensor that gets padded, which places on its last axis hold real values."""
    candidates = {
        name
        for name, shape in graph.shapes.items()
        if shape[-1] < round_up(shape[-1], unit) <= _MOST_GROWTH * shape[-1]
    }
    candidates -= {*graph.inputs, *graph.states, *graph.results}
    flattenings = [node for node in graph.nodes if _flattens_into_convolutions(graph, node)]
    ties = []
    for node in graph.nodes:
        tensors = {node.name, *node.inputs}
        if node in flattenings:
            candidates.discard(node.name)
        elif isinstance(node.op, IntConv) and node.op.groups == 1:
            ties.append({node.name, *node.inputs[1:]})
        elif tensors <= candidates and _carries_padding(graph, node):
            ties.append(tensors)
        else:
            candidates -= tensors
    while broken := [tie for tie in ties if tie & candidates and not tie <= candidates]:
        candidates.difference_update(*broken)

    real = {name: pad_axis(np.ones(graph.shapes[name][-1], bool), 0, unit) for name in candidates}
    for node in flattenings:
        if (source := node.inputs[0]) in candidates:
            real[node.name] = np.tile(real[source], graph.shapes[node.name][-1] // graph.shapes[source][-1])
    return real


def _flattens_into_convolutions(graph: IntGraph, node: Node[IntOp]) -> bool:
    if not isinstance(node.op, IntReshape) or node.name in graph.results:
        return False
    pixels, rest = divmod(node.op.to[-1], graph.shapes[node.inputs[0]][-1])
    absorbed = all(
        isinstance(reader.op, IntConv) and reader.op.groups == 1 and node.name not in reader.inputs[1:]
        for reader in graph.readers[node.name]
    )
    return pixels > 1 and not rest and absorbed


def _carries_padding(graph: IntGraph, node: Node[IntOp]) -> bool:
    """Whether an added channel at the zero point would come out of this layer as just that."""
    if any(shape[-1] != graph.shapes[node.name][-1] for shape in graph.input_shapes(node)):
        return False
    if isinstance(node.op, IntConv):
        return node.op.groups == node.op.out_channels
    if not isinstance(node.op, _ALIKE_ON_ALL_CHANNELS):
        return False
    sources = [(graph.shapes[name], graph.encodings[name]) for name in node.inputs]
    zeros = [np.full((1, *shape), encoding.zero, encoding.dtype) for shape, encoding in sources]
    return bool((node.op.run(*zeros) == graph.encodings[node.name].zero).all())


def _with_inputs(op: IntConv, real: Array) -> IntConv:
    """Reads the added channels with code 0, and takes what they add out of the bias."""
    matrix, taps = op.matrix, prod(op.window.kernel)
    codes = np.zeros((op.out_channels, taps, len(real)), np.uint8)
    codes[..., real] = matrix.codes.reshape(op.out_channels, taps, -1)
    weight = matrix.scale.astype(np.int64) * int(matrix.codebook[0]) + matrix.offset
    bias = matrix.bias - weight * op.source.zero * taps * np.count_nonzero(~real)
    return replace(op, matrix=replace(matrix, codes=codes.reshape(op.out_channels, -1), bias=bias))


def _with_outputs(op: IntConv, unit: int, residual_zero: int) -> IntConv:
    matrix = op.matrix
    codes, scale, offset = (pad_axis(part, 0, unit) for part in (matrix.codes, matrix.scale, matrix.offset))
    bias = pad_axis(
        matrix.bias, 0, unit, (op.result.zero << matrix.shift) - op.residual_scale * residual_zero
    )
    matrix = replace(matrix, codes=codes, scale=scale, offset=offset, bias=bias)
    return replace(op, matrix=matrix, groups=len(codes) if op.groups > 1 else 1)
