"""Runs graphs in numpy. In a graph with state, consecutive samples are consecutive runs."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from math import prod

import numpy as np

from crumbc.compiler.graph.structure import FloatGraph, Graph, IntGraph, OpT
from crumbc.compiler.numerics.arrays import NUMPY, Array
from crumbc.compiler.numerics.series import Series, count_of, slices
from crumbc.compiler.numerics.window import Shape
from crumbc.compiler.ops import Op, Operator, Recurrence

Tensors = dict[str, Array]

_BATCH_VALUES = 1 << 18  # in a batch's largest tensor: small enough to stay in the cache


def _batch_size(shapes: Iterable[Shape], ops: Iterable[Operator]) -> int:
    # A loop over time touches one step at once, and in small batches numpy's overhead would dominate.
    values = _BATCH_VALUES * (8 if any(isinstance(op, Recurrence) for op in ops) else 1)
    return max(1, values // max(map(prod, shapes)))


def run_in_batches(op: Op, inputs: Sequence[Array]) -> Array:
    """One operator on many samples."""
    shape = op.shape(*(x.shape[1:] for x in inputs))
    output = np.empty((len(inputs[0]), *shape), np.float32)
    size = _batch_size([shape, inputs[0].shape[1:]], [op])
    for part in slices(len(output), size):
        output[part] = op.run(NUMPY, *(x[part] for x in inputs))
    return output


def run_nodes(
    graph: Graph[OpT], known: Mapping[str, Array], run: Callable[[OpT, list[Array]], Array]
) -> Tensors:
    """Every tensor of one batch. Those in `known` are taken as they are."""
    tensors = dict(known)
    for node in graph.nodes:
        if node.name not in tensors:
            tensors[node.name] = run(node.op, [tensors[name] for name in node.inputs])
    return tensors


def _batches(
    graph: Graph[OpT], inputs: Mapping[str, Series], run: Callable[[OpT, list[Array]], Array]
) -> Iterator[Tensors]:
    carried = {name: state.initial[None] for name, state in graph.states.items() if name not in inputs}
    size = 1 if carried else _batch_size(graph.shapes.values(), (node.op for node in graph.nodes))
    for part in slices(count_of(inputs), size):
        batch = {name: NUMPY.reshape(x[part], graph.shapes[name]) for name, x in inputs.items()}
        tensors = run_nodes(graph, batch | carried, run)
        carried = {name: tensors[graph.states[name].update] for name in carried}
        yield tensors


def float_batches(graph: FloatGraph, inputs: Mapping[str, Series]) -> Iterator[Tensors]:
    """Every tensor, a batch at a time. States that `inputs` gives are read from there, not carried."""
    return _batches(graph, inputs, lambda op, arrays: op.run(NUMPY, *arrays))


def _gather(batches: Iterator[Tensors], tensors: Collection[str]) -> Tensors:
    kept = [{name: batch[name] for name in tensors} for batch in batches]
    return {name: np.concatenate([batch[name] for batch in kept]) for name in tensors}


def evaluate(graph: FloatGraph, inputs: Mapping[str, Series], tensors: Collection[str]) -> Tensors:
    return _gather(float_batches(graph, inputs), tensors)


def evaluate_integer(graph: IntGraph, inputs: Mapping[str, Series], tensors: Collection[str]) -> Tensors:
    """The integer oracle, from stored values to stored values."""
    return _gather(_batches(graph, inputs, lambda op, arrays: op.run(*arrays)), tensors)


def predict(graph: FloatGraph, inputs: Mapping[str, Series]) -> Tensors:
    """The outputs, by the names that callers see."""
    tensors = evaluate(graph, inputs, graph.outputs.values())
    return {name: tensors[tensor] for name, tensor in graph.outputs.items()}
