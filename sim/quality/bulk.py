"""Runs an integer graph on much data, through the C kernels that are fastest on this computer."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from math import prod

from crumbc.compiler.graph import FloatGraph, IntGraph, evaluate
from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.numerics.series import Series, count_of
from crumbc.compiler.pipeline import generate
from crumbc.sim.native import HostModel
from crumbc.sim.quality.metrics import relative_error
from crumbc.targets import cores

_MOST_SAMPLES, _MOST_VALUES = 256, 20_000_000  # for the layers' errors, which need every tensor at once


@lru_cache(maxsize=2)
def fastest_host_model(graph: IntGraph) -> HostModel:
    return HostModel("model", graph, generate(graph, cores()["host"].family, "model").files)


def simulate_graph(
    graph: IntGraph, inputs: Mapping[str, Series], label: str | None = None
) -> dict[str, Array]:
    """From real inputs to real outputs. With a label, progress is reported."""
    return fastest_host_model(graph).predict(inputs, label)


def layer_errors(source: FloatGraph, graph: IntGraph, inputs: Mapping[str, Series]) -> dict[str, float]:
    """The relative error of each layer's output, which includes what the layers before it passed on."""
    names = [node.name for node in graph.nodes if source.shapes.get(node.name) == graph.shapes[node.name]]
    if not names:
        return {}
    count = max(1, min(_MOST_SAMPLES, _MOST_VALUES // sum(prod(graph.shapes[name]) for name in names)))
    step = 1 if graph.states else max(1, count_of(inputs) // count)
    some = {name: values[: step * count : step] for name, values in inputs.items()}
    found = simulate_graph(replace(graph, outputs={name: name for name in names}), some)
    return {
        name: relative_error(found[name], values) for name, values in evaluate(source, some, names).items()
    }
