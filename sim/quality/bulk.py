"""Runs an integer graph on much data, through the C kernels that are fastest on this computer."""

from collections.abc import Mapping
from functools import lru_cache
from math import prod

from crumbc.compiler.graph import FloatGraph, IntGraph, evaluate, evaluate_integer
from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.numerics.series import Series, count_of
from crumbc.compiler.pipeline import generate
from crumbc.sim.native import HostModel
from crumbc.sim.native.values import stored_inputs
from crumbc.sim.quality.metrics import relative_error
from crumbc.targets import cores

# For the layers' errors, which need every tensor at once.
_MOST_SAMPLES, _MOST_VALUES, _MOST_MACS = 256, 20_000_000, 4_000_000_000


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
    values, macs = sum(prod(graph.shapes[name]) for name in names), 1 + sum(map(graph.macs, graph.nodes))
    count = max(1, min(_MOST_SAMPLES, _MOST_VALUES // values, _MOST_MACS // macs))
    step = 1 if graph.states else max(1, count_of(inputs) // count)
    some = {name: x[: step * count : step] for name, x in inputs.items()}
    # The oracle gives the bytes that the C would, and spares a build in which every tensor is an output.
    found = evaluate_integer(graph, stored_inputs(graph, some), names)
    return {
        name: relative_error(graph.encodings[name].decode(found[name]), wanted)
        for name, wanted in evaluate(source, some, names).items()
    }
