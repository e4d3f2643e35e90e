"""Numpy's broadcasting, on the shapes of single samples."""

import numpy as np

from crumbc.compiler.numerics.arrays import Array, Arrays
from crumbc.compiler.numerics.window import Shape
from crumbc.compiler.ops.base import Operator


def common_shape(*shapes: Shape) -> Shape:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise ValueError(f"the shapes {' and '.join(map(str, shapes))} do not broadcast") from None


def with_rank(xp: Arrays, x: Array, rank: int) -> Array:
    """A batch whose samples have at least this rank, so that the sample axis stays out of the broadcast."""
    shape = tuple(x.shape[1:])
    return xp.reshape(x, (1,) * (rank - len(shape)) + shape)


def aligned(xp: Arrays, *batches: Array) -> list[Array]:
    rank = max(len(x.shape) for x in batches) - 1
    return [with_rank(xp, x, rank) for x in batches]


class Binary(Operator):
    """Combines two tensors element by element."""

    def shape(self, *inputs: Shape) -> Shape:
        if len(inputs) != 2:
            raise ValueError(f"it takes two inputs and has {len(inputs)}")
        return common_shape(*inputs)
