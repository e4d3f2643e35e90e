"""Folds channels' scales and offsets into the operators on either side. The real values stay the same."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from crumbc.compiler.graph import FloatGraph, Node
from crumbc.compiler.numerics.encoding import PLAIN, ChannelScales, Range
from crumbc.compiler.ops import Add, Affine, ChannelMap, Conv, Map, Op, Recurrence, X


def with_channel_scales(
    graph: FloatGraph, scales: Mapping[str, ChannelScales], ranges: Mapping[str, Range]
) -> FloatGraph:
    """`scales` must respect the graph's ties. `ranges` are those of the real values."""
    touched = (node for node in graph.nodes if scales.keys() & {node.name, *node.inputs})
    ops = {node.name: _rescaled(node, scales, ranges[node.inputs[0]]) for node in touched}
    states = {
        name: replace(state, initial=scales.get(name, PLAIN).from_real(state.initial))
        for name, state in graph.states.items()
    }
    return replace(graph.with_ops(ops), states=states, channel_scales=dict(scales))


def needs_channel_map(op: Op, source: ChannelScales, result: ChannelScales) -> bool:
    is_function = isinstance(op, Map) and not op.line and not op.is_homogeneous
    return is_function and not (source.is_uniform and result.is_uniform)


def _rescaled(node: Node[Op], scales: Mapping[str, ChannelScales], domain: Range) -> Op:
    op, (result, source, *others) = node.op, [scales.get(name, PLAIN) for name in (node.name, *node.inputs)]
    match op:
        case Conv():
            return _conv(op, source, result)
        case Affine():
            return _affine(op, source, result)
        case Add():
            return replace(op, clamp=_clamp(op.clamp, result))
        case Map() if line := op.line:
            return _affine(Affine(np.array(line[0]), np.array(line[1])), source, result)
        case Map() if needs_channel_map(op, source, result):
            source, result = (ChannelScales(it.scale.ravel(), it.offset.ravel()) for it in (source, result))
            return ChannelMap(op, source, result, domain)
        case Map() if not op.is_homogeneous:
            inner = op.expression.of(X * source.scale.item() + source.offset.item())
            return Map((inner - result.offset.item()) / result.scale.item())
        case Recurrence():
            entering = others[1].scale.item() if len(others) > 1 else 1.0
            return replace(op, cell_scales=(entering, result.scale.flat[-1].item()))
    return op


def _clamp(clamp: Range, result: ChannelScales) -> Range:
    """A channel that reaches an end keeps a scale of 1, and no other then passes that end."""
    scale = 1.0 if (result.scale == 1).any() else float(result.scale.min())
    return clamp[0] / scale, clamp[1] / scale


def _conv(op: Conv, source: ChannelScales, result: ChannelScales) -> Conv:
    channels, depth = len(op.weights), op.weights.shape[3]
    scale, offset = (
        np.broadcast_to(part.ravel(), op.groups * depth).reshape(op.groups, 1, 1, depth).astype(np.float64)
        for part in (source.scale, source.offset)
    )
    scale, offset = (part.repeat(channels // op.groups, 0) for part in (scale, offset))
    weights = op.weights * scale / result.scale.reshape(-1, 1, 1, 1)
    bias = (op.bias + (op.weights * offset).sum((1, 2, 3)) - result.offset.ravel()) / result.scale.ravel()
    return replace(
        op, weights=weights.astype(np.float32), bias=bias.astype(np.float32), clamp=_clamp(op.clamp, result)
    )


def _affine(op: Affine, source: ChannelScales, result: ChannelScales) -> Affine:
    scale = np.asarray(op.scale, np.float64)
    shift = (scale * source.offset + op.shift - result.offset) / result.scale
    return Affine(scale * source.scale / result.scale, shift, _clamp(op.clamp, result))
