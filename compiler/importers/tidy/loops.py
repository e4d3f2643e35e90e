"""Rolls the steps of an unrolled LSTM or GRU back into one loop, which is smaller and has a 16-bit state.

Converters unroll them, or write a general loop that the front end unrolls. A run of steps with equal weights
is replaced only if the loop then gives the graph's own values on a random input.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from math import prod

import numpy as np

from crumbc.compiler.graph import FloatGraph
from crumbc.compiler.graph.execute import map_batches
from crumbc.compiler.importers.build import moves, recurrent
from crumbc.compiler.importers.build.builder import Builder
from crumbc.compiler.importers.build.values import Value
from crumbc.compiler.importers.tidy.cells import Step, find_step, function_of_linear
from crumbc.compiler.importers.tidy.linear import Addresses, NoMatch
from crumbc.compiler.importers.tidy.rebuild import Substitute
from crumbc.compiler.numerics.arrays import NUMPY, Array
from crumbc.compiler.numerics.window import Shape
from crumbc.compiler.ops import Add, Conv, Multiply, Op, Recurrence

_TOLERANCE = 1e-4
_MOST_UNITS = 1024
_NEAREST = 8  # vectors, searched backwards from a hidden state for its gates


@dataclass(frozen=True)
class _Loop:
    """Its vectors are addresses."""

    weights: Array  # from the input
    bias: Array
    op: Recurrence
    inputs: list[Array]  # of each step
    initial: list[Array]
    results: list[Array]  # each step's hidden state, and then an LSTM's last cell


def find_loops(graph: FloatGraph) -> dict[str, Substitute]:
    weights = [id(node.op.weights) for node in graph.nodes if isinstance(node.op, Conv)]
    if len(set(weights)) == len(weights):
        return {}
    addresses, substitutes = Addresses(graph), dict[str, Substitute]()
    runs = [run for run in _runs(addresses) if len(run) > 1]
    if not runs:
        return {}
    random = np.random.default_rng(0)
    probes = {name: random.normal(0, 1, (1, *graph.shapes[name])) for name in (*graph.inputs, *graph.states)}
    (tensors,) = map_batches(graph, probes, lambda _, tensors: tensors)
    values = np.concatenate([tensors[name].reshape(-1) for name in addresses.names])
    for run in runs:
        with suppress(NoMatch):
            loop = _rolled(run)
            for candidate in [*_from_zero_state(addresses, loop), loop]:
                if _is_right(candidate, values) and not _feeds_itself(addresses, candidate):
                    substitutes |= _substitutes(addresses, candidate)
                    break
    return substitutes


def _runs(addresses: Addresses) -> list[list[Step]]:
    runs: dict[bytes, list[Step]] = {}  # by the state after their last step
    for node in addresses.graph.nodes:
        if not isinstance(node.op, Add | Multiply) or prod(addresses.graph.shapes[node.name]) > _MOST_UNITS:
            continue
        if step := find_step(addresses, addresses.of(node.name)):
            run = runs.get(step.before.tobytes(), [])
            if run and run[0].form == step.form and np.array_equal(run[0].gates.matrix, step.gates.matrix):
                step = replace(step, gates=replace(step.gates, matrix=run[0].gates.matrix))  # held once
                runs[step.after.tobytes()] = [*runs.pop(step.before.tobytes()), step]
            else:
                runs[step.after.tobytes()] = [step]
    return list(runs.values())


def _rolled(run: list[Step]) -> _Loop:
    form, gates, units = run[1].form, run[1].gates, len(run[0].hidden)
    is_state = np.isin(gates.columns, run[0].hidden)
    if not np.array_equal(gates.columns[is_state], run[0].hidden) or is_state.all():
        raise NoMatch
    weights, bias = gates.matrix[:, ~is_state], gates.bias
    hidden_weights, hidden_bias = gates.matrix[:, is_state], np.zeros_like(bias)
    initial, results = [run[0].gates.columns[is_state]], [step.hidden for step in run]
    if form.cell == "gru":
        hidden_bias[3 * units :] = bias[3 * units :]
        from_input = np.s_[2 * units : 3 * units]
        hidden_weights = np.delete(hidden_weights, from_input, 0)
        hidden_bias = np.delete(hidden_bias, from_input)
        weights, bias = weights[: 3 * units], bias[: 3 * units]
    else:
        initial, results = [*initial, run[0].before], [*results, run[-1].after]
    op = Recurrence(hidden_weights, hidden_bias, with_cell=form.cell == "lstm", **vars(form))
    return _Loop(weights, bias, op, [step.gates.columns[~is_state] for step in run], initial, results)


def _from_zero_state(addresses: Addresses, loop: _Loop) -> Iterator[_Loop]:
    """A first step from a state of zeros has lost half of its arithmetic, but a gate shows its input."""
    pending = [loop.initial[0]]
    for vector in islice(pending, _NEAREST):
        with suppress(NoMatch):
            pending += addresses.operands(vector, Op)[1]  # type: ignore[type-abstract]
        with suppress(NoMatch):
            columns = function_of_linear(addresses, vector)[1].columns
            columns = columns[~addresses.are_constants(columns)]
            if len(columns) == loop.weights.shape[1]:
                results = [loop.initial[0], *loop.results]
                yield replace(loop, inputs=[columns, *loop.inputs], initial=[], results=results)


def _is_right(loop: _Loop, values: Array) -> bool:
    projected = values[np.stack(loop.inputs)] @ loop.weights.T + loop.bias
    expected = values[np.stack(loop.results)]
    with suppress(ValueError):  # such as a gate function that a loop cannot have
        loop.op.shape(projected.shape)
        rows = loop.op.run(NUMPY, projected[None], *(values[state][None] for state in loop.initial))[0]
        return bool(np.abs(rows - expected).max() < _TOLERANCE * np.abs(expected).max())
    return False


def _feeds_itself(addresses: Addresses, loop: _Loop) -> bool:
    """Whether a step's input depends on an earlier step, as a decoder's does."""
    dependent = addresses.graph.downstream_of(set(addresses.tensors(np.concatenate(loop.results))))
    return not dependent.isdisjoint(addresses.tensors(np.concatenate(loop.inputs)))


def _substitutes(addresses: Addresses, loop: _Loop) -> dict[str, Substitute]:
    """One that no node stands for runs the loop, and each of the steps' results is a row of it."""
    sources = addresses.tensors(np.concatenate([*loop.inputs, *loop.initial]))
    listed = np.concatenate(
        [addresses.starts[name] + np.arange(prod(addresses.graph.shapes[name])) for name in sources]
    )
    names = [addresses.writer(vector)[0] for vector in loop.results]
    shapes = [addresses.graph.shapes[name] for name in names]
    if any(prod(shape) != loop.op.units for shape in shapes):
        raise NoMatch
    reverse = bool(loop.inputs[0][0] > loop.inputs[-1][0])  # lets it read its input where it lies
    direction = -1 if reverse else 1

    def build(b: Builder, *inputs: Value) -> Value:
        joined = moves.concatenate([x.reshape((-1,)) for x in inputs], 0)
        vectors = [np.stack(loop.inputs[::direction]), *loop.initial]
        x, *initial = (moves.select(joined, np.searchsorted(listed, vector)[None]) for vector in vectors)
        b.layer = re.sub(r"/(multiply|add)[_\d]*$", "", names[0])
        result = recurrent.recur(b, x, loop.weights, loop.bias, replace(loop.op, reverse=reverse), initial)
        steps = moves.select(result.sequence, np.s_[0, ::direction])
        return moves.concatenate([steps, *result.states[1:]], 0)

    whole = f"{names[0]}\0loop"
    rows = {name: Substitute((whole,), partial(_row, row, shapes[row])) for row, name in enumerate(names)}
    return {whole: Substitute(tuple(sources), build)} | rows


def _row(row: int, shape: Shape, b: Builder, rows: Value) -> Value:
    return moves.select(rows, row).reshape(shape)
