"""Calibration: runs the float graph on sample inputs and notes what each tensor holds."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from threading import Lock
from typing import NamedTuple

import numpy as np

from crumbc.compiler.data import Dataset
from crumbc.compiler.errors import InputError
from crumbc.compiler.graph import FloatGraph, evaluate
from crumbc.compiler.graph.execute import Tensors, map_batches
from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.numerics.encoding import Range
from crumbc.compiler.numerics.series import Series, extremes
from crumbc.compiler.parallel import one_blas_thread
from crumbc.compiler.quantize.activity import sort_by_activity
from crumbc.compiler.quantize.samples import Samples, Supply, augment
from crumbc.compiler.quantize.synthetic import synthesize
from crumbc.compiler.spec import Spec

_MOST_MACS, _MOST_VALUES = 13e9, 33e6  # in one pass over the samples, and in their largest tensor
_MOST_SAMPLES, _AUGMENT_TO, _SYNTHETIC_SAMPLES = 2048, 1024, 256
_DISTILLATION_HOLDOUT = 0.08
_SYNTHETIC_HEADROOM = 1.25  # real inputs may drive a layer harder than made-up ones


class Centre(NamedTuple):
    median: float
    spread: float  # the mean distance from it


@dataclass(frozen=True, eq=False)
class Calibration:
    graph: FloatGraph
    """The float graph that the rest describes. It computes what the imported one does."""
    samples: Samples
    """What weights are fitted to. A graph's states are among the inputs."""
    supply: Supply
    usable: Array
    """The places in `supply` of all that may be fitted to. `samples` is a part or a variation of those."""
    held_out: Array
    """The places in the data, ascending, of the samples that are kept for checking. It may be empty."""
    ranges: dict[str, Range]
    centres: dict[str, Centre]
    is_synthetic: bool


@one_blas_thread()
def calibrate(
    graph: FloatGraph, spec: Spec, data: Dataset | None, degraded: Mapping[str, Series] | None = None
) -> Calibration:
    """`degraded` has the data as the device will see it, if an encoder stands in front of the model."""
    rng, affordable = np.random.default_rng(spec.seed), _affordable_samples(graph)
    if data is None:
        given = Supply(_synthetic_inputs(graph, spec, min(affordable, _SYNTHETIC_SAMPLES), rng))
    else:
        given = Supply(data.inputs, degraded, data.labels)
    given = _with_states(graph, given)

    share = spec.holdout or (_DISTILLATION_HOLDOUT if spec.effort == "max" else 0)
    order, held = rng.permutation(len(given)), 0 if data is None else int(len(given) * share)
    if data is not None and data.groups is not None:  # neighbouring windows of a recording are near copies
        groups = np.unique(data.groups, return_inverse=True)[1]
        order = order[np.argsort(rng.permutation(len(given))[groups[order]], kind="stable")]
    if graph.states:  # and so are neighbouring steps of a stream
        order = np.arange(len(given))[::-1]
    usable = rng.permutation(order[held:])
    samples = given.take(usable[:affordable])
    if data is not None and not graph.states:
        samples = augment(samples, min(affordable, _AUGMENT_TO), rng)

    graph, ranges, centres = _observe(sort_by_activity(graph, samples.clean), samples)
    if data is None:
        ranges = {
            name: (low * _SYNTHETIC_HEADROOM, high * _SYNTHETIC_HEADROOM)
            for name, (low, high) in ranges.items()
        }
        ranges |= {name: encoding.range for name, encoding in graph.encodings.items()}
    else:
        ranges |= {name: extremes((degraded or data.inputs)[name]) for name in graph.inputs}
    if spec.input_range:
        ranges |= dict.fromkeys(graph.inputs, spec.input_range)
    held_out = np.sort(order[:held][:_MOST_SAMPLES])
    return Calibration(graph, samples, given, usable, held_out, ranges, centres, data is None)


def _affordable_samples(graph: FloatGraph) -> int:
    macs, largest = sum(map(graph.macs, graph.nodes)), max(map(prod, graph.shapes.values()))
    return int(np.clip(min(_MOST_MACS / max(macs, 1), _MOST_VALUES / largest), 16, _MOST_SAMPLES))


def _synthetic_inputs(graph: FloatGraph, spec: Spec, count: int, rng: np.random.Generator) -> Tensors:
    inputs = {}
    for name, shape in graph.inputs.items():
        span = spec.input_range or (graph.encodings[name].range if name in graph.encodings else None)
        if span is None:
            raise InputError(
                f"nothing says what values the input {name!r} takes. Give sample inputs with --calib, which "
                "also keeps far more accuracy, or their lowest and highest value with --input-range."
            )
        inputs[name] = synthesize(shape, span, count, rng)
    return inputs


def _with_states(graph: FloatGraph, samples: Supply) -> Supply:
    """Runs the samples in order and records the states as inputs, after which any order will do."""
    if not graph.states:
        return samples

    def recorded(inputs: Mapping[str, Series]) -> Mapping[str, Series]:
        return {**inputs, **evaluate(graph, inputs, graph.states)}

    return Supply(recorded(samples.clean), samples.degraded and recorded(samples.degraded), samples.labels)


def _observe(graph: FloatGraph, samples: Samples) -> tuple[FloatGraph, dict[str, Range], dict[str, Centre]]:
    ops, centres, lock = {node.name: node.op for node in graph.nodes}, dict[str, Centre](), Lock()

    def note(part: slice, batch: Tensors) -> list[Range]:
        if part.start == 0:
            centres.update({name: _centre(batch[name]) for name in graph.shapes})
        with lock:  # ranges only widen, so the order of the batches does not matter
            for node in graph.nodes:
                ops[node.name] = ops[node.name].calibrated(*(batch[name] for name in node.inputs))
        return [(batch[name].min(), batch[name].max()) for name in graph.shapes]

    with np.errstate(all="ignore"):
        spans = dict(zip(graph.shapes, np.stack(map_batches(graph, samples.clean, note), 1), strict=True))
    for name, span in spans.items():
        if not np.isfinite(span).all():
            raise InputError(
                f"layer {name!r} gives NaN or infinity on the calibration inputs. Check that they "
                "are scaled as in training (--input-scale, --input-range)."
            )
    return graph.with_ops(ops), {name: extremes(span) for name, span in spans.items()}, centres


def _centre(values: Array) -> Centre:
    median = np.median(values)
    return Centre(float(median), float(np.abs(values - median).mean()))
