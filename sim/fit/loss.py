"""Estimates what quantization has cost, from samples that the quantizer did not fit to. No labels needed."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from crumbc.compiler.graph import FloatGraph, IntGraph, evaluate
from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.ops import ArgMax, Reshape, Softmax
from crumbc.compiler.quantize.samples import Samples
from crumbc.sim.quality import simulate_graph
from crumbc.sim.quality.judge import task_of

_Z_95 = 1.645  # one-sided


@dataclass(frozen=True)
class Loss:
    """Each figure is an upper bound at 95% confidence."""

    samples: int
    error: float
    """The RMS error of the worst output, over its own RMS."""
    drop: float | None
    """For a classifier, points of top-1 accuracy."""


@dataclass(frozen=True, eq=False)
class LossEstimator:
    graph: FloatGraph
    held_out: Samples

    @cached_property
    def _scores(self) -> str | None:
        """The tensor that ranks a classifier's classes, from before any softmax."""
        if task_of(self.graph, self.held_out.labels) != "classifier":
            return None
        return self.graph.origin(next(iter(self.graph.outputs.values())), ArgMax, Reshape, Softmax)

    @cached_property
    def _reference(self) -> dict[str, Array]:
        wanted = {*self.graph.outputs.values(), *filter(None, [self._scores])}
        return evaluate(self.graph, self._inputs(self.held_out.clean), sorted(wanted))

    def _inputs(self, tensors: dict[str, Array]) -> dict[str, Array]:
        return {name: tensors[name] for name in self.graph.inputs}

    def estimate(self, integer: IntGraph) -> Loss:
        tapped = replace(integer, outputs={name: name for name in self._reference})
        found = simulate_graph(tapped, self._inputs(self.held_out.seen))
        count = len(self.held_out)
        pairs = {
            name: (x.reshape(count, -1), found[name].reshape(count, -1))
            for name, x in self._reference.items()
        }
        error = max(error_bound(*pairs[name]) for name in self.graph.outputs.values())
        return Loss(count, error, drop_bound(*pairs[self._scores]) if self._scores else None)


def _upper_bound(values: Array) -> float:
    return float(values.mean() + _Z_95 * values.std(ddof=1) / np.sqrt(len(values)))


def error_bound(reference: Array, found: Array) -> float:
    errors, power = (np.square(x, dtype=np.float64).mean(1) for x in (found - reference, reference))
    return float(np.sqrt(_upper_bound(errors) / max(power.mean(), 1e-300)))


def drop_bound(reference: Array, found: Array) -> float:
    """Takes the float model's probabilities as the odds of each class being right.

    A changed answer then costs the gap between the two classes' probabilities, so a flip between near equals
    costs next to nothing. Each error is also tried with its sign reversed, which steadies the estimate.
    """
    from scipy.special import softmax

    if reference.min() >= 0 and reference.max() <= 1:  # probabilities already
        reference, found = (np.hstack([1 - p, p]) if p.shape[1] == 1 else p for p in (reference, found))
        reference, found = (np.log(np.clip(p, 1 / 512, 1)) for p in (reference, found))
    elif reference.shape[1] == 1:
        reference, found = (np.hstack([np.zeros_like(logit), logit]) for logit in (reference, found))
    odds, rows = softmax(reference, 1), np.arange(len(reference))
    costs = np.mean(
        [odds.max(1) - odds[rows, scores.argmax(1)] for scores in (found, 2 * reference - found)], 0
    )
    # Few samples may hold no flip by luck, so one is added, as costly as the largest change that was seen.
    return 100 * _upper_bound(np.append(costs, np.abs(softmax(found, 1) - odds).max() / 2))
