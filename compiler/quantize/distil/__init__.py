"""Distillation, for `--effort max`: fine-tunes codes and scales toward the float model's outputs."""

from collections.abc import Callable
from dataclasses import replace
from importlib.util import find_spec
from itertools import chain

import numpy as np

from crumbc.compiler.errors import InputError
from crumbc.compiler.graph import FloatGraph, evaluate
from crumbc.compiler.graph.execute import Tensors
from crumbc.compiler.numerics.encoding import PLAIN
from crumbc.compiler.quantize.calibration import Calibration
from crumbc.compiler.quantize.distil.blocks import block_to_train
from crumbc.compiler.quantize.fidelity import judged_tensors, yardsticks
from crumbc.compiler.quantize.layerwise import Solution
from crumbc.compiler.quantize.samples import Samples, augment

_HELD_OUT_SHARE, _MOST_HELD_OUT, _HELD_OUT_TO = 0.08, 2048, 512
_LEAST_GAIN = 0.05  # less could be luck, or be lost with the samples that were held out


def require_tensorflow() -> None:
    if find_spec("tensorflow") is None:
        raise InputError("--effort max needs TensorFlow. Install crumbc with its `tensorflow` extra.")


def improve(
    calibration: Calibration, solve: Callable[[Calibration], Solution], seed: int
) -> tuple[FloatGraph, str]:
    """The distilled graph if it does better on held-out samples, or else normal effort's. And a note."""
    if _reconstructs(calibration):
        note = "Distillation was left out: the calibration data cannot show its effect on anomalies."
        return solve(calibration).graph, note
    fitting, rng = _with_held_out(calibration), np.random.default_rng(seed)
    start = solve(fitting)
    if not len(fitting.held_out) or not start.fits:
        note = "Distillation was left out: it needs calibration data and compensated rounding."
    else:
        from crumbc.compiler.quantize.distil.training import train

        block = block_to_train(fitting, start, rng)
        trained = train(block, block.steps, seed)
        distilled = start.graph.with_ops({node.name: node.op for node in trained.nodes})
        held_out = augment(fitting.supply.take(fitting.held_out), _HELD_OUT_TO, fitting.axes, rng)
        if (gain := _gain(fitting.graph, start.graph, distilled, held_out)) >= _LEAST_GAIN:
            return distilled, f"Distillation cut the squared error on held-out samples by {gain:.0%}."
        note = "Distillation did not help on held-out samples, so its result was dropped."
    return (start if fitting is calibration else solve(calibration)).graph, note


def _reconstructs(calibration: Calibration) -> bool:
    """Whether an output is a likeness of an input, as an anomaly detector's is."""
    graph, inputs = calibration.graph, calibration.samples.take(slice(_HELD_OUT_TO)).clean
    pairs = [
        (a, b) for a in graph.inputs for b in graph.outputs.values() if graph.shapes[a] == graph.shapes[b]
    ]
    real = {
        name: graph.channel_scales.get(name, PLAIN).to_real(x)
        for name, x in (evaluate(graph, inputs, {*chain(*pairs)}) if pairs else {}).items()
    }
    return any(np.square(real[a] - real[b]).mean() < real[a].var(0).mean() for a, b in pairs)


def _with_held_out(calibration: Calibration) -> Calibration:
    count = min(int(len(calibration.usable) * _HELD_OUT_SHARE), _MOST_HELD_OUT)
    if len(calibration.held_out) or calibration.is_synthetic or not count:
        return calibration
    is_held = np.isin(calibration.usable, calibration.holding_order[:count])
    samples = calibration.samples.take(np.flatnonzero(~is_held[calibration.originals]))
    held_out, usable = np.sort(calibration.usable[is_held]), calibration.usable[~is_held]
    return replace(calibration, samples=samples, usable=usable, held_out=held_out)


def _gain(source: FloatGraph, before: FloatGraph, after: FloatGraph, samples: Samples) -> float:
    """The share of the squared error that is gone."""
    sticks = yardsticks(source, evaluate(source, samples.clean, judged_tensors(source)), {})

    def error(found: Tensors) -> float:
        return sum(stick.squared_error(found[name]) for name, stick in sticks.items())

    old, new = (error(evaluate(graph, samples.seen, sticks)) for graph in (before, after))
    return 1 - new / old if old else 0
