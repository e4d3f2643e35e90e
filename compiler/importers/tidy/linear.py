"""Reads a graph backwards: where a vector's values come from, and the linear map that made them."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from math import prod
from typing import TypeVar

import numpy as np

from crumbc.compiler.graph import FloatGraph
from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.numerics.encoding import UNBOUNDED
from crumbc.compiler.numerics.window import Window
from crumbc.compiler.ops import Add, Affine, Conv, Map, Multiply, Op, Rearrange, Reshape

OpT = TypeVar("OpT", bound=Op)

_DEEPEST = 6


class NoMatch(Exception):
    """The graph is not of the form that is being looked for."""


@dataclass(frozen=True)
class Linear:
    """matrix @ (the values at the addresses `columns`) + bias."""

    columns: Array
    matrix: Array
    bias: Array

    def scaled(self, scale: Array | float, shift: Array | float = 0) -> "Linear":
        return Linear(self.columns, self.matrix * np.reshape(scale, (-1, 1)), self.bias * scale + shift)

    def only(self, chosen: Array) -> "Linear":
        return Linear(self.columns[chosen], self.matrix[:, chosen], self.bias)


def stacked(parts: list[Linear]) -> Linear:
    """One above the other, over all their columns in the order in which they first appear."""
    listed = np.concatenate([part.columns for part in parts])
    columns = listed[np.sort(np.unique(listed, return_index=True)[1])]
    order, blocks = np.argsort(columns), []
    for part in parts:
        if len(np.unique(part.columns)) < len(part.columns):
            raise NoMatch
        blocks.append(np.zeros((len(part.matrix), len(columns)), np.float32))
        blocks[-1][:, order[np.searchsorted(columns, part.columns, sorter=order)]] = part.matrix
    return Linear(columns, np.concatenate(blocks), np.concatenate([part.bias for part in parts]))


@dataclass(frozen=True)
class Addresses:
    """Numbers every value of a graph, so that a vector is an array of addresses. Moves are seen through."""

    graph: FloatGraph

    @cached_property
    def names(self) -> list[str]:
        return list(self.graph.shapes)

    @cached_property
    def starts(self) -> dict[str, int]:
        return dict(
            zip(self.names, accumulate(map(prod, self.graph.shapes.values()), initial=0), strict=False)
        )

    @cached_property
    def _bounds(self) -> Array:
        return np.array(list(self.starts.values()))

    def tensors(self, vector: Array) -> list[str]:
        return [
            self.names[number - 1] for number in np.unique(np.searchsorted(self._bounds, vector, "right"))
        ]

    def of(self, name: str, places: Array | None = None) -> Array:
        """The addresses of some of a tensor's values, or of all."""
        places = np.arange(prod(self.graph.shapes[name])) if places is None else places
        node = self.graph.writers.get(name)
        if node and isinstance(node.op, Reshape):
            return self.of(node.inputs[0], places)
        if not node or not isinstance(node.op, Rearrange):
            return np.asarray(self.starts[name] + places)
        index, sizes = node.op.index.reshape(-1)[places], list(map(prod, self.graph.input_shapes(node)))
        ends = np.cumsum(sizes)
        shifts = np.array([self.starts[source] for source in node.inputs]) - (ends - sizes)
        moved = index + shifts[np.searchsorted(ends, index, "right")]
        return np.where(index < 0, self.starts[name] + places, moved)  # a constant has no other address

    def are_constants(self, vector: Array) -> Array:
        """Only the constants that a move brings in have addresses of that move's own."""
        owners = (
            self.graph.writers.get(self.names[n - 1]) for n in np.searchsorted(self._bounds, vector, "right")
        )
        return np.array([bool(node and isinstance(node.op, Rearrange)) for node in owners])

    def writer(self, vector: Array) -> tuple[str, Op, Array]:
        """The one node that computes a vector, and the vector's places in its output."""
        name, *others = self.tensors(vector)
        if others or name not in self.graph.writers:
            raise NoMatch
        return name, self.graph.writers[name].op, vector - self.starts[name]

    def operands(self, vector: Array, kind: type[OpT]) -> tuple[OpT, list[Array]]:
        """The elementwise operator of this kind that computes a vector, and the vectors that it reads."""
        name, op, places = self.writer(vector)
        node, size = self.graph.writers[name], prod(self.graph.shapes[name])
        if not isinstance(op, kind) or any(prod(shape) != size for shape in self.graph.input_shapes(node)):
            raise NoMatch
        return op, [self.of(source, places) for source in node.inputs]

    def linear(self, vector: Array, depth: int = 0) -> Linear:
        """The vector as a sum of dense layers' outputs and of products."""
        name, op, places = self.writer(vector)
        if depth > _DEEPEST or (getattr(op, "clamp", None) or UNBOUNDED) != UNBOUNDED:
            raise NoMatch
        if isinstance(op, Multiply):
            return Linear(vector, np.eye(len(vector), dtype=np.float32), np.zeros(len(vector)))
        if isinstance(op, Conv):
            pixels, rows = np.divmod(places, len(op.weights))
            if op.window != Window() or op.groups > 1 or np.ptp(pixels):
                raise NoMatch
            width = op.weights.shape[-1]
            columns = self.of(self.graph.writers[name].inputs[0], pixels[0] * width + np.arange(width))
            return Linear(columns, op.rows[rows], op.bias[rows])
        if not isinstance(op, Add | Affine) and not (isinstance(op, Map) and op.line):
            raise NoMatch
        terms = [self.linear(operand, depth + 1) for operand in self.operands(vector, type(op))[1]]
        if isinstance(op, Add):
            both = stacked([term.scaled(factor) for term, factor in zip(terms, op.coefficients, strict=True)])
            return Linear(both.columns, np.add(*np.split(both.matrix, 2)), np.add(*np.split(both.bias, 2)))
        line = op.line or () if isinstance(op, Map) else (op.scale, op.shift)
        return terms[0].scaled(
            *(np.broadcast_to(part, self.graph.shapes[name]).flat[places] for part in line)
        )
