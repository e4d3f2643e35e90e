"""What the calibration data says that a quantized model loses. It needs no labels."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from crumbc.compiler.data import Dataset
from crumbc.compiler.graph import FloatGraph, IntGraph
from crumbc.compiler.numerics.arrays import Array
from crumbc.sim.quality import Evaluator, Loss
from crumbc.sim.quality.heads import Task

_MOST_OTHER_SAMPLES = 2000


@dataclass(frozen=True)
class Promise:
    losses: tuple[Loss, ...]
    held_out: int
    """With no such samples the losses are scores on those that were fitted to, which promise nothing."""
    absent: dict[str, tuple[int, ...]]
    """By output, the classes that the data lacks, if that is more than chance."""


@dataclass(frozen=True, eq=False)
class Forecaster:
    graph: FloatGraph
    data: Dataset
    task: Task
    held_out: Array
    left_out: Array
    """The places of samples that calibration took for glitches."""

    @cached_property
    def _places(self) -> Array:
        """Other samples than the held-out ones still show each output's spread, and the close calls."""
        every = np.arange(len(self.data))
        if self.graph.states:
            return every
        others = np.setdiff1d(every, np.concatenate([self.held_out, self.left_out]))
        others = np.random.default_rng(0).permutation(others)[:_MOST_OTHER_SAMPLES]
        return np.union1d(others, self.held_out)

    @cached_property
    def _evaluator(self) -> Evaluator:
        is_all = len(self._places) == len(self.data)
        return Evaluator(self.graph, self.data if is_all else self.data.take(self._places), self.task)

    def promise(self, integer: IntGraph) -> Promise:
        evaluator, count = self._evaluator, len(self.held_out) if len(self.held_out) > 1 else 0
        if count:
            losses = evaluator.promise(integer, np.searchsorted(self._places, self.held_out))
        else:
            losses = evaluator.score(integer).losses
        shares = {
            it.head.name: it.ranking.absent_share
            for it in evaluator.gauges
            if it.ranking and it.ranking.lacks_classes
        }
        losses = tuple(
            replace(it, value=shares[it.output], bound=shares[it.output], lacks_classes=True)
            if it.measure == "drop" and it.output in shares
            else it
            for it in losses
        )
        return Promise(losses, count, evaluator.absent_classes)
