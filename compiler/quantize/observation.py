"""Runs the float graph on samples, and notes what each value of each tensor does."""

from collections.abc import Mapping
from dataclasses import dataclass
from threading import Lock

import numpy as np

from crumbc.compiler.errors import InputError
from crumbc.compiler.graph import FloatGraph
from crumbc.compiler.graph.execute import Tensors, map_batches
from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.numerics.series import Series


@dataclass(eq=False)
class Observed:
    """Each array has the tensor's shape."""

    low: Array
    high: Array
    active: Array  # how many samples were not zero here

    @staticmethod
    def of(batch: Array) -> "Observed":
        return Observed(batch.min(0), batch.max(0), (batch != 0).sum(0, np.int32))

    def include(self, other: "Observed") -> None:
        np.minimum(self.low, other.low, out=self.low)
        np.maximum(self.high, other.high, out=self.high)
        self.active += other.active


def observe(graph: FloatGraph, *parts: Mapping[str, Series]) -> tuple[FloatGraph, dict[str, Observed]]:
    """The graph with the ranges inside its operators calibrated, and what each tensor held."""
    ops, observed, lock = {node.name: node.op for node in graph.nodes}, dict[str, Observed](), Lock()

    def note(part: slice, batch: Tensors) -> None:
        seen = {name: Observed.of(batch[name]) for name in graph.shapes}
        with lock:  # ranges only widen, so the order of the batches does not matter
            for node in graph.nodes:
                ops[node.name] = ops[node.name].calibrated(*(batch[name] for name in node.inputs))
            for name, it in seen.items():
                if observed.setdefault(name, it) is not it:
                    observed[name].include(it)

    with np.errstate(all="ignore"):
        for inputs in parts:
            map_batches(graph, inputs, note)
    for name, it in observed.items():
        if not np.isfinite([it.low.min(), it.high.max()]).all():
            raise InputError(
                f"layer {name!r} gives NaN or infinity on the calibration inputs. Check that they "
                "are scaled as in training (--input-scale, --input-range)."
            )
    return graph.with_ops(ops), observed
