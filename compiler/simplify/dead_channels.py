"""Removes channels that are constant or never read. It needs no data, and the result is the same."""

from dataclasses import replace

import numpy as np

from crumbc.compiler.graph import FloatGraph, Node
from crumbc.compiler.numerics.arrays import NUMPY, Array
from crumbc.compiler.ops import Conv, Map, Op, Pool, Reshape

_NEGLIGIBLE = 1e-10  # of a layer's largest weight. Weight decay leaves dead filters near 1e-30


def remove_dead_channels(graph: FloatGraph) -> FloatGraph:
    """Repeats, since a channel that only dead ones read is dead too."""
    changed = True
    while changed:
        changed = False
        for name in graph.writers:
            if (chain := channel_chain(graph, name)) and (ops := _without_dead(graph, chain)):
                graph, changed = graph.with_ops(ops), True
    return graph


def channel_chain(graph: FloatGraph, writer: str) -> list[Node[Op]] | None:
    """From a convolution, through layers that keep channels apart, to the one convolution that mixes them."""
    chain = [graph.writers[writer]]
    if not isinstance(op := chain[0].op, Conv) or op.groups > 1 or len(chain[0].inputs) > 1:
        return None
    channels = len(op.weights)
    while (node := graph.sole_reader(chain[-1].name)) and node.inputs[0] == chain[-1].name:
        chain.append(node)
        depth = graph.shapes[node.inputs[0]][-1]  # a multiple of `channels` once pixels are flattened
        if isinstance(node.op, Conv) and node.op.groups == 1:
            return chain if depth % channels == 0 else None
        is_depthwise = (
            isinstance(node.op, Conv) and node.op.groups == len(node.op.weights) == channels == depth
        )
        is_pool = isinstance(node.op, Pool) and depth == channels
        if depth % channels or len(node.inputs) > 1:
            break
        if not (is_depthwise or is_pool or isinstance(node.op, Map | Reshape)):
            break
    return None


def _is_dead(weights: Array, axes: tuple[int, ...]) -> Array:
    return np.asarray(np.abs(weights).max(axes) <= _NEGLIGIBLE * np.abs(weights).max())


def _without_dead(graph: FloatGraph, chain: list[Node[Op]]) -> dict[str, Op] | None:
    *carriers, reader = chain
    assert isinstance(reader.op, Conv)
    constant = np.any([_is_dead(node.op.rows, (1,)) for node in carriers if isinstance(node.op, Conv)], 0)
    columns = reader.op.weights.reshape(len(reader.op.weights), -1, len(constant))
    unread = _is_dead(columns, (0, 1))
    if not (constant | unread).any():
        return None

    # A constant goes into the reader's bias, unless padding on the way makes it differ between pixels.
    values = np.zeros((1, *graph.shapes[chain[0].inputs[0]]), np.float32)
    for node in carriers:
        values = node.op.run(NUMPY, values)
    values = values.reshape(-1, len(constant))
    constant &= np.ptp(values, axis=0) <= 1e-6 * np.abs(values[0])
    if reader.op.window.is_padded:
        constant &= values[0] == 0
    keep = ~(constant | unread)
    keep[0] |= not keep.any()
    return None if keep.all() else keep_channels(chain, keep, values[0])


def keep_channels(chain: list[Node[Op]], keep: Array, stand_in: Array) -> dict[str, Op]:
    """The chain's operators with only these channels. The reader takes each other one to be `stand_in`."""
    *carriers, reader = chain
    ops: dict[str, Op] = {}
    for node in carriers:
        if isinstance(op := node.op, Conv):
            groups = 1 if node is chain[0] else int(keep.sum())
            ops[node.name] = replace(op, weights=op.weights[keep], bias=op.bias[keep], groups=groups)
        elif isinstance(op, Reshape):
            ops[node.name] = Reshape((*op.to[:-1], op.to[-1] // len(keep) * int(keep.sum())))
    op = reader.op
    assert isinstance(op, Conv)
    columns = op.weights.reshape(len(op.weights), -1, len(keep))
    bias = op.bias + columns[..., ~keep].sum(1) @ stand_in[~keep]
    ops[reader.name] = replace(op, weights=columns[..., keep].reshape(*op.weights.shape[:3], -1), bias=bias)
    return ops
