"""Quantization: from a float graph and sample inputs to an integer graph that keeps its accuracy."""

from dataclasses import dataclass

from crumbc.compiler.graph import FloatGraph, IntGraph
from crumbc.compiler.quantize.allocation import Allocator, layer_rules, mean_bits
from crumbc.compiler.quantize.calibration import Calibration, calibrate
from crumbc.compiler.quantize.distil import improve, require_tensorflow
from crumbc.compiler.quantize.integer import to_integer
from crumbc.compiler.quantize.layerwise import quantize_layers
from crumbc.compiler.spec import Spec

__all__ = ["Allocator", "Calibration", "Quantized", "calibrate", "layer_rules", "quantize"]


@dataclass(frozen=True, eq=False)
class Quantized:
    source: FloatGraph
    """The float model. Its tensors correspond to the integer graph's, name for name."""
    coded: FloatGraph
    """The same with quantized weights."""
    integer: IntGraph
    spec: Spec
    """Resolved: with the same model and data it gives this result again."""
    bits_per_weight: float
    notes: tuple[str, ...] = ()


def quantize(calibration: Calibration, spec: Spec) -> Quantized:
    """`spec` is resolved: it gives every layer a width."""
    source, notes = calibration.graph, []
    if spec.effort == "max":
        require_tensorflow()
    solution = quantize_layers(calibration, spec.layers, spec.seed)
    coded = solution.graph
    if spec.effort == "max":
        coded, note = improve(calibration, solution, spec.seed)
        notes.append(note)
    if calibration.is_synthetic:
        notes.append("There was no calibration data, so the quantizer worked from made-up inputs.")
    bits = mean_bits(source, {name: rule.bits or 0 for name, rule in spec.layers.items()})
    return Quantized(source, coded, to_integer(coded), spec, bits, tuple(notes))
