"""Measures what rounding the activations does to a model's results."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from crumbc.compiler.graph import FloatGraph, evaluate
from crumbc.compiler.graph.execute import Tensors, batch_size
from crumbc.compiler.numerics.arrays import Array, Arrays
from crumbc.compiler.numerics.encoding import Encoding
from crumbc.compiler.numerics.gradients import Tape
from crumbc.compiler.numerics.series import count_of, slices
from crumbc.compiler.numerics.window import Shape
from crumbc.compiler.ops import IntOp, Op
from crumbc.compiler.parallel import parallel_map
from crumbc.compiler.quantize.fidelity import Yardstick, judged_tensors, yardsticks


@dataclass(frozen=True, eq=False)
class Grid:
    """The real values that a tensor could hold, were there no end to its range."""

    step: Array
    origin: Array

    def error(self, x: Array) -> Array:
        with np.errstate(all="ignore"):
            steps = (x - self.origin) / self.step
            return np.asarray(np.nan_to_num(np.rint(steps) - steps, copy=False) * self.step)


@dataclass(frozen=True, eq=False)
class _Rounded(Op):
    op: Op
    grid: Grid

    @property
    def kind(self) -> str:
        return self.op.kind

    def shape(self, *inputs: Shape) -> Shape:
        return self.op.shape(*inputs)

    def run(self, xp: Arrays, *inputs: Array) -> Array:
        exact = self.op.run(xp, *inputs)
        return np.asarray(exact + self.grid.error(exact))

    def to_integer(self, inputs: Sequence[Encoding], output: Encoding, shapes: Sequence[Shape]) -> IntOp:
        return self.op.to_integer(inputs, output, shapes)


@dataclass(frozen=True, eq=False)
class Trial:
    """A float graph on some samples. Errors are squared, and relative to the outputs' spreads."""

    graph: FloatGraph
    inputs: Tensors
    least_spread: Callable[[str], Array]

    @cached_property
    def _yardsticks(self) -> dict[str, Yardstick]:
        reference = evaluate(self.graph, self.inputs, judged_tensors(self.graph))
        return yardsticks(self.graph, reference, {name: self.least_spread(name) for name in reference})

    def error(self, grids: Mapping[str, Grid]) -> float:
        """With these tensors rounded."""
        ops = {
            node.name: _Rounded(node.op, grids[node.name]) for node in self.graph.nodes if node.name in grids
        }
        inputs = {name: x + grids[name].error(x) if name in grids else x for name, x in self.inputs.items()}
        with np.errstate(all="ignore"):
            found = evaluate(self.graph.with_ops(ops), inputs, self._yardsticks)
            errors = [stick.squared_error(found[name]) for name, stick in self._yardsticks.items()]
        return float(np.nan_to_num(sum(errors), nan=1, posinf=1))

    def influences(self, grids: Mapping[str, Sequence[Grid]]) -> dict[str, Array]:
        """The error of each of a tensor's grids, to first order. One backward pass serves all the tensors."""
        graph, count, sticks = self.graph, count_of(self.inputs), self._yardsticks

        def run(part: slice) -> list[Array]:
            tape, rng = Tape(), np.random.default_rng(part.start)
            traced = {name: tape.record(x[part]) for name, x in self.inputs.items()}
            for node in graph.nodes:
                traced[node.name] = node.op.run(tape, *(traced[name] for name in node.inputs))
            tape.backward((traced[name], stick.probe(part, rng)) for name, stick in sticks.items())
            return [_projected(traced[name].values, traced[name].gradient, it) for name, it in grids.items()]

        with np.errstate(all="ignore"):
            parts = parallel_map(run, slices(count, batch_size(graph)))
        return {name: np.sum(sums, 0) / count for name, *sums in zip(grids, *parts, strict=True)}


def _projected(values: Array, gradient: Array | None, grids: Sequence[Grid]) -> Array:
    """The sum is taken before the square, so that errors which pull the same way count in full."""
    if gradient is None:
        return np.zeros(len(grids))
    rows = (len(values), prod(values.shape[1:]))
    sums = [np.vecdot(gradient.reshape(rows), grid.error(values).reshape(rows)) for grid in grids]
    return np.asarray(np.square(np.nan_to_num(sums, posinf=0, neginf=0), dtype=np.float64).sum(1))
