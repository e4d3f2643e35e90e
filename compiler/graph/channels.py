"""Which values of a tensor belong to one channel, wherever data movement has put them."""

from collections.abc import Sequence
from math import prod

import numpy as np

from crumbc.compiler.graph.structure import FloatGraph
from crumbc.compiler.numerics.arrays import NUMPY, Array
from crumbc.compiler.numerics.window import Shape
from crumbc.compiler.ops import (
    Add,
    Affine,
    Extremum,
    Map,
    Multiply,
    PRelu,
    Rearrange,
    Recurrence,
    Reshape,
    Softmax,
)

_ELEMENTWISE = Add | Affine | Extremum | Map | Multiply | PRelu | Softmax


def compact(values: Array) -> Array:
    """The least array that broadcasts to these values."""
    for axis in range(values.ndim):
        first = values[(slice(None),) * axis + (slice(1),)]
        if values.strides[axis] == 0 or (values == first).all():
            values = first
    return np.array(values)


def moved(op: Rearrange | Reshape, parts: Sequence[Array], shapes: Sequence[Shape], fill: Array) -> Array:
    """Moves values that broadcast to the inputs as `op` moves those. `fill` stands in for its constants."""
    batches = [np.broadcast_to(part, shape)[None] for part, shape in zip(parts, shapes, strict=True)]
    return compact((Rearrange(op.index, fill) if isinstance(op, Rearrange) else op).run(NUMPY, *batches)[0])


def output_channels(graph: FloatGraph) -> dict[str, Array]:
    """For the tensor of each output, the channel of each of its values, flat and numbered from 0.

    A channel is what one filter computes. So the boxes and scores that a detector joins are told apart.
    """
    numbers: dict[str, Array] = {}
    count = 0
    for name, shape in graph.shapes.items():
        node, size = graph.writers.get(name), shape[-1] if shape else 1
        own, count = count + np.arange(size), count + size
        if node and isinstance(node.op, Rearrange | Reshape):
            constants = np.full(len(node.op.constants) if isinstance(node.op, Rearrange) else 0, -1)
            own = moved(node.op, [numbers[it] for it in node.inputs], graph.input_shapes(node), constants)
        elif node and isinstance(node.op, Recurrence) and node.op.with_cell:  # the last row
            own, count = own + size * (np.arange(shape[-2]) == shape[-2] - 1)[:, None], count + size
        elif node and isinstance(node.op, _ELEMENTWISE):
            # Of two operands, the later one has been through the layers; the other may be a raw input.
            whole = [it for it in node.inputs if graph.shapes[it] == shape]
            own = numbers[max(whole, key=graph.positions.__getitem__)] if whole else own
        numbers[name] = own
    return {
        name: np.unique(np.broadcast_to(numbers[name], graph.shapes[name]), return_inverse=True)[1].ravel()
        for name in graph.outputs.values()
    }


def channel_spreads(values: Array, channels: Array) -> Array:
    """Each channel's standard deviation over a batch."""
    flat = values.reshape(len(values), -1).astype(np.float64)
    return np.sqrt(channel_means(np.square(flat - channel_means(flat, channels)[channels]), channels))


def channel_means(values: Array, channels: Array) -> Array:
    """Of each channel, over a batch."""
    by_value = values.reshape(len(values), prod(values.shape[1:])).mean(0, dtype=np.float64)
    return np.asarray(np.bincount(channels, by_value) / np.bincount(channels))
