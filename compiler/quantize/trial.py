"""Measures what changes inside a float graph do to its results."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import TypeVar

import numpy as np

from crumbc.compiler.graph import FloatGraph, evaluate
from crumbc.compiler.graph.execute import Adjustments, Tensors, batch_size
from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.numerics.gradients import Tape
from crumbc.compiler.numerics.series import count_of, slices
from crumbc.compiler.parallel import parallel_map
from crumbc.compiler.quantize.fidelity import Yardstick, judged_tensors, yardsticks

Cause = TypeVar("Cause", bound=Hashable)

_TAPED_VALUES = 1 << 23  # in all of a batch's tensors, which a backward pass holds at once


@dataclass(frozen=True, eq=False)
class Trial:
    """A graph on some samples. Errors are squared, and relative to the outputs' spreads."""

    graph: FloatGraph
    inputs: Tensors
    least_spreads: Mapping[str, Array]  # by tensor; see `Yardstick.for_values`

    @staticmethod
    def of_one_run(graph: FloatGraph, inputs: Tensors, least_spreads: Mapping[str, Array]) -> "Trial":
        """States are among the inputs. A run shows what a change does to the next state, and no further."""
        updates = {f"{name}/next": state.update for name, state in graph.states.items()}
        return Trial(replace(graph, outputs=updates | graph.outputs), inputs, least_spreads)

    @cached_property
    def _yardsticks(self) -> dict[str, Yardstick]:
        reference = evaluate(self.graph, self.inputs, judged_tensors(self.graph))
        return yardsticks(self.graph, reference, self.least_spreads)

    @property
    def least_lead(self) -> float:
        return min(stick.lead for stick in self._yardsticks.values())

    def error(self, adjustments: Adjustments) -> float:
        with np.errstate(all="ignore"):
            found = evaluate(self.graph, self.inputs, self._yardsticks, adjustments)
            errors = [stick.squared_error(found[name]) for name, stick in self._yardsticks.items()]
        return float(np.nan_to_num(sum(errors), nan=1, posinf=1))

    def influences(
        self, changes: Callable[[Tensors], Iterable[tuple[Cause, str, Array]]]
    ) -> dict[Cause, float]:
        """The error of each cause, to first order. One backward pass serves them all.

        From a batch's tensors, `changes` gives causes, each with a tensor and what it adds to that.
        """
        graph, count, sticks = self.graph, count_of(self.inputs), self._yardsticks

        def run(part: slice) -> dict[Cause, Array]:
            tape, rng = Tape(), np.random.default_rng(part.start)
            traced = {name: tape.record(x[part]) for name, x in self.inputs.items()}
            for node in graph.nodes:
                traced[node.name] = node.op.run(tape, *(traced[name] for name in node.inputs))
            tape.backward((traced[name], stick.probe(part, rng)) for name, stick in sticks.items())
            # The sum comes before the square, so that errors which pull the same way count in full.
            sums: defaultdict[Cause, Array] = defaultdict(lambda: np.zeros(part.stop - part.start))
            for cause, name, change in changes({name: it.values for name, it in traced.items()}):
                gradient, rows = traced[name].gradient, (len(change), -1)
                sums[cause] += (
                    0 if gradient is None else np.vecdot(gradient.reshape(rows), change.reshape(rows))
                )
            return sums

        most = max(_TAPED_VALUES // sum(map(prod, graph.shapes.values())), 1)
        with np.errstate(all="ignore"):
            parts = parallel_map(run, slices(count, min(batch_size(graph), most)))
        joined = {cause: np.concatenate([part[cause] for part in parts]) for cause in parts[0]}
        return {
            cause: float(np.square(np.nan_to_num(it, posinf=0, neginf=0)).mean())
            for cause, it in joined.items()
        }
