"""Runs graphs in numpy. In a graph with state, consecutive samples are consecutive runs."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from math import prod
from typing import Any, TypeVar

import numpy as np

from crumbc.compiler.graph.structure import FloatGraph, Graph, IntGraph, OpT
from crumbc.compiler.numerics.arrays import NUMPY, Array
from crumbc.compiler.numerics.series import Series, count_of, slices
from crumbc.compiler.numerics.window import Shape
from crumbc.compiler.ops import IntOp, Op, Operator, Recurrence
from crumbc.compiler.parallel import one_blas_thread, parallel_map

R = TypeVar("R")
Tensors = dict[str, Array]
Adjustments = Mapping[str, Callable[[Array], Array]]
"""What is done to each of these tensors as soon as it exists, such as rounding."""

_BATCH_VALUES = 1 << 18  # in a batch's largest tensor: small enough to stay in the cache


def _batch_size(shapes: Iterable[Shape], ops: Iterable[Operator]) -> int:
    # A loop over time touches one step at once, and in small batches numpy's overhead would dominate.
    values = _BATCH_VALUES * (8 if any(isinstance(op, Recurrence) for op in ops) else 1)
    return max(1, values // max(map(prod, shapes)))


def batch_size(graph: Graph[Operator]) -> int:
    return _batch_size(graph.shapes.values(), (node.op for node in graph.nodes))


@one_blas_thread()
def run_in_batches(op: Op, inputs: Sequence[Array], then: Callable[[Array], Array] = np.asarray) -> Array:
    """One operator on many samples, and `then` on its result."""
    shape = op.shape(*(x.shape[1:] for x in inputs))
    output = np.empty((len(inputs[0]), *shape), np.float32)

    def fill(part: slice) -> None:
        output[part] = then(op.run(NUMPY, *(x[part] for x in inputs)))

    parallel_map(fill, slices(len(output), _batch_size([shape, inputs[0].shape[1:]], [op])))
    return output


@one_blas_thread()
def map_batches(
    graph: Graph[OpT],
    inputs: Mapping[str, Series],
    keep: Callable[[slice, Tensors], R],
    adjustments: Adjustments | None = None,
) -> list[R]:
    """What `keep` makes of each batch's place and tensors. Tensors in `inputs` are taken as they are."""
    carried = {name: state.initial[None] for name, state in graph.states.items() if name not in inputs}

    def run(part: slice) -> R:
        tensors = {name: NUMPY.reshape(x[part], graph.shapes[name]) for name, x in inputs.items()} | carried
        for name in graph.shapes:
            if name not in tensors:
                node = graph.writers[name]
                tensors[name] = _run(node.op, [tensors[source] for source in node.inputs])
            if adjustments and name in adjustments:
                tensors[name] = adjustments[name](tensors[name])
        carried.update({name: tensors[graph.states[name].update] for name in carried})
        return keep(part, tensors)

    size = 1 if carried else batch_size(graph)
    return parallel_map(run, slices(count_of(inputs), size), threads=1 if carried else None)


def _run(op: Operator, inputs: list[Array]) -> Array:
    assert isinstance(op, Op | IntOp)
    return op.run(*inputs) if isinstance(op, IntOp) else op.run(NUMPY, *inputs)


def evaluate(
    graph: FloatGraph,
    inputs: Mapping[str, Series],
    tensors: Collection[str],
    adjustments: Adjustments | None = None,
) -> Tensors:
    return _gather(graph, inputs, dict.fromkeys(tensors, np.dtype(np.float32)), adjustments)


def evaluate_integer(graph: IntGraph, inputs: Mapping[str, Series], tensors: Collection[str]) -> Tensors:
    """The integer oracle, from stored values to stored values."""
    return _gather(graph, inputs, {name: graph.encodings[name].dtype for name in tensors})


def _gather(
    graph: Graph[OpT],
    inputs: Mapping[str, Series],
    types: Mapping[str, np.dtype[Any]],
    adjustments: Adjustments | None = None,
) -> Tensors:
    found = {name: np.empty((count_of(inputs), *graph.shapes[name]), kind) for name, kind in types.items()}

    def keep(part: slice, tensors: Tensors) -> None:
        for name, values in found.items():
            np.copyto(values[part], tensors[name])

    map_batches(graph, inputs, keep, adjustments)
    return found


def predict(graph: FloatGraph, inputs: Mapping[str, Series]) -> Tensors:
    """The outputs, by the names that callers see."""
    tensors = evaluate(graph, inputs, graph.outputs.values())
    return {name: tensors[tensor] for name, tensor in graph.outputs.items()}
