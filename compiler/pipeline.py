"""The whole compiler, a step a line."""

from typing import Any

from crumbc.compiler.data import DataSource, load_data
from crumbc.compiler.emit import Code, emit
from crumbc.compiler.errors import InputError
from crumbc.compiler.graph import FloatGraph, IntGraph
from crumbc.compiler.importers import check_against_source, import_model
from crumbc.compiler.memory import fit_memory
from crumbc.compiler.quantize import Allocator, Quantized, calibrate, quantize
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
    calibration = calibrate(graph, spec, data)
    resolved = Allocator(calibration).resolve(spec, spec.ceiling)
    quantized = quantize(calibration, resolved)
    return quantized, generate(quantized.integer, family, name)


def prepare(model: Any, spec: Spec | None = None) -> FloatGraph:
    imported = import_model(model, spec.input_shape if spec else None)
    return simplify(imported)


def prepare_checked(model: Any, spec: Spec) -> tuple[FloatGraph, str | None]:
    """Also compares the import with the format's own interpreter, and says how that went."""
    imported = import_model(model, spec.input_shape)
    note = check_against_source(model, imported)
    return simplify(imported), note


def generate(graph: IntGraph, family: str, name: str, arena_budget: int | None = None) -> Code:
    """Lowers, plans memory and emits: the fastest plan within the budget, or else the smallest."""
    program, arena = fit_memory(graph, family, arena_budget)
    return Code(name, program, arena, emit(program, arena, name))
