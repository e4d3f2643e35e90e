"""Trims each recurrence to the results that are read: often only the last step, and seldom the cell."""

from dataclasses import replace
from functools import partial
from math import prod

import numpy as np

from crumbc.compiler.graph import FloatGraph, Node
from crumbc.compiler.importers.build import moves
from crumbc.compiler.importers.build.builder import Builder
from crumbc.compiler.importers.build.values import Value
from crumbc.compiler.importers.tidy.rebuild import Substitute
from crumbc.compiler.ops import Op, Rearrange, Recurrence


def find_unread_steps(graph: FloatGraph) -> dict[str, Substitute]:
    return {
        node.name: Substitute(node.inputs, partial(_trimmed, node.op, _rows_read(graph, node)))
        for node in graph.nodes
        if isinstance(node.op, Recurrence)
    }


def _rows_read(graph: FloatGraph, node: Node[Op]) -> set[int]:
    """Which of a recurrence's rows of results are used."""
    *_, rows, units = shape = graph.shapes[node.name]
    read: set[int] = set(range(rows) if node.name in graph.results else ())
    for reader in graph.readers[node.name]:
        if not isinstance(reader.op, Rearrange):
            return set(range(rows))
        start = sum(map(prod, graph.input_shapes(reader)[: reader.inputs.index(node.name)]))
        places = reader.op.index - start
        read.update(np.unique(places[(places >= 0) & (places < prod(shape))] // units % rows).tolist())
    return read


def _trimmed(op: Recurrence, read: set[int], b: Builder, *inputs: Value) -> Value:
    """Zeros stand where the other rows were."""
    steps = inputs[0].shape[-2]
    last = 0 if op.reverse else steps - 1
    trimmed = replace(op, sequence=bool(read - {last, steps}), with_cell=steps in read)
    kept = [*(range(steps) if trimmed.sequence else [last]), *[steps] * trimmed.with_cell]
    zeros = np.zeros(op.shape(*(value.shape for value in inputs)), np.float32)
    return moves.scatter(zeros, np.s_[..., kept, :], b.add(trimmed, *inputs))
