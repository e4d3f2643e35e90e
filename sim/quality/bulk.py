"""Runs an integer graph on much data, through the C kernels that are fastest on this computer."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache

import numpy as np

from crumbc.compiler.graph import IntGraph
from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.numerics.series import Series, count_of
from crumbc.compiler.pipeline import generate
from crumbc.sim.native import HostModel
from crumbc.targets import cores


@lru_cache(maxsize=2)
def fastest_host_model(graph: IntGraph) -> HostModel:
    return HostModel("model", graph, generate(graph, cores()["host"].family, "model").files)


def agrees_with_fastest(model: HostModel, stored: Mapping[str, Array]) -> bool:
    """Whether another build of a graph, such as a folder's own C, gives the same bytes on these inputs."""
    own, fastest = model.run(stored), fastest_host_model(model.graph).run(stored)
    return all(np.array_equal(own[label], fastest[label]) for label in own)


def fastest_if_alike(model: HostModel, stored: Mapping[str, Array]) -> HostModel:
    """The fastest build of a model's graph if it agrees on these inputs, and otherwise the model."""
    return fastest_host_model(model.graph) if agrees_with_fastest(model, stored) else model


def spread(inputs: Mapping[str, Series], count: int) -> dict[str, Array]:
    """Up to `count` samples from all over the data, which may be sorted by class."""
    total = count_of(inputs)
    chosen = np.linspace(0, total - 1, min(count, total)).astype(int)
    return {name: values[chosen] for name, values in inputs.items()}


def simulate_graph(
    graph: IntGraph, inputs: Mapping[str, Series], label: str | None = None
) -> dict[str, Array]:
    """From real inputs to real outputs. With a label, progress is reported."""
    return fastest_host_model(graph).predict(inputs, label)


def simulate_with_taps(
    graph: IntGraph, inputs: Mapping[str, Series], tensors: Iterable[str], label: str | None = None
) -> tuple[dict[str, Array], dict[str, Array]]:
    """The real outputs, and the real values of these inner tensors."""
    ports = {tensor: name for name, tensor in graph.outputs.items()}
    taps = {tensor: ports.get(tensor, f"tap of {tensor}") for tensor in tensors}
    outputs = graph.outputs | {name: tensor for tensor, name in taps.items()}
    found = simulate_graph(
        graph if outputs == graph.outputs else replace(graph, outputs=outputs), inputs, label
    )
    return {name: found[name] for name in graph.outputs}, {
        tensor: found[name] for tensor, name in taps.items()
    }
