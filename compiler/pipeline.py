"""The whole compiler, a step a line."""

from collections.abc import Mapping
from typing import Any

from crumbc.compiler.data import Dataset, DataSource, load_data
from crumbc.compiler.emit import Code, emit
from crumbc.compiler.errors import InputError
from crumbc.compiler.graph import FloatGraph, IntGraph
from crumbc.compiler.graph.feedback import with_state
from crumbc.compiler.importers import check_against_source, import_model
from crumbc.compiler.memory import fit_memory
from crumbc.compiler.numerics.series import Series
from crumbc.compiler.quantize import (
    Allocator,
    Quantized,
    calibrate,
    choose_precision,
    has_narrow_weights,
    quantize,
)
from crumbc.compiler.simplify import simplify
from crumbc.compiler.spec import Spec, SpecSource, load_spec


def compile_model(
    model: Any,
    spec: SpecSource = None,
    calib: DataSource | None = None,
    family: str = "vector",
    name: str = "model",
) -> tuple[Quantized, Code]:
    """Compiles for one family of kernels. A spec with no bits gives 8; `crumbc.sim` searches for fewer."""
    spec = load_spec(spec)
    if spec.input:
        raise InputError("a spec with [input] needs the image encoder, which is C: use crumbc.sim.compile")
    graph, _ = prepare_checked(model, spec)
    data = None if calib is None else load_data(calib, graph, spec.input_scale)
    quantized = quantize_graph(graph, spec, data)
    return quantized, generate(quantized.integer, family, name)


def prepare(model: Any, spec: Spec | None = None) -> FloatGraph:
    return simplify(import_model(model, spec.input_shape if spec else None))


def prepare_checked(model: Any, spec: Spec) -> tuple[FloatGraph, str | None]:
    """Also compares the import with the format's own interpreter, and says how that went."""
    imported = import_model(model, spec.input_shape)
    return simplify(with_state(imported, spec.state or {})), check_against_source(model, imported)


def quantize_graph(
    graph: FloatGraph, spec: Spec, data: Dataset | None, degraded: Mapping[str, Series] | None = None
) -> Quantized:
    """`degraded` has the data as the device will see it, which the weights are then fitted to."""
    calibration = calibrate(graph, spec, data, degraded)
    precision = choose_precision(calibration, spec, has_narrow_weights(graph, spec, spec.ceiling))
    resolved = Allocator(precision).resolve(spec, spec.ceiling)
    return quantize(precision, resolved)


def generate(graph: IntGraph, family: str, name: str, arena_budget: int | None = None) -> Code:
    """Lowers, plans memory and emits: the fastest plan within the budget, or else the smallest."""
    program, arena = fit_memory(graph, family, arena_budget)
    return Code(name, program, arena, emit(program, arena, name))
