"""Distillation, for `--effort max`: fine-tunes codes and scales toward the float model's outputs."""

from importlib.util import find_spec
from math import prod

import numpy as np

from crumbc.compiler.errors import InputError
from crumbc.compiler.graph import FloatGraph, evaluate
from crumbc.compiler.ops import Recurrence
from crumbc.compiler.quantize.calibration import Calibration
from crumbc.compiler.quantize.fidelity import judged_tensors
from crumbc.compiler.quantize.layerwise import Solution
from crumbc.compiler.quantize.samples import Samples, augment
from crumbc.compiler.quantize.sharing import count_weights

_MOST_STEPS, _FEWEST_STEPS, _MOST_WORK = 8000, 200, 1e11
_HELD_OUT_TO = 512


def require_tensorflow() -> None:
    if find_spec("tensorflow") is None:
        raise InputError("--effort max needs TensorFlow. Install crumbc with its `tensorflow` extra.")


def improve(calibration: Calibration, solution: Solution, seed: int) -> tuple[FloatGraph, str]:
    """The distilled graph if it does better on held-out samples, and a note that says which was kept."""
    if not len(calibration.held_out) or not solution.fits:
        return (
            solution.graph,
            "Distillation was left out: it needs calibration data and compensated rounding.",
        )
    from crumbc.compiler.quantize.distil.training import train

    distilled = train(calibration, solution, _steps(calibration.graph), seed)
    held_out = calibration.supply.take(calibration.held_out)
    held_out = augment(held_out, _HELD_OUT_TO, calibration.axes, np.random.default_rng(seed))
    before, after = divergences(calibration.graph, [solution.graph, distilled], held_out)
    if after < before:
        return distilled, f"Distillation cut the divergence on held-out samples by {1 - after / before:.0%}."
    return solution.graph, "Distillation did not help on held-out samples, so its result was dropped."


def _steps(graph: FloatGraph) -> int:
    """From the model's size, and not from a clock, so that a run can be repeated."""
    values = sum(map(prod, graph.shapes.values()))
    turns = sum(graph.shapes[node.inputs[0]][-2] for node in graph.nodes if isinstance(node.op, Recurrence))
    # A step's time in units of a multiply-add, as measured on a CPU.
    work = sum(map(graph.macs, graph.nodes)) + 125 * values + 12 * count_weights(graph) + 300_000 * turns
    return int(np.clip(_MOST_WORK / work, _FEWEST_STEPS, _MOST_STEPS))


def divergences(source: FloatGraph, rivals: list[FloatGraph], samples: Samples) -> list[float]:
    """From the float model: Kullback-Leibler for a softmax, and relative squared error for other outputs."""
    from scipy.special import log_softmax

    logits = judged_tensors(source)
    aims, totals = evaluate(source, samples.clean, logits), []
    for rival in rivals:
        total = 0.0
        for name, guess in evaluate(rival, samples.seen, logits).items():
            if logits[name]:
                aim = log_softmax(aims[name], -1)
                total += np.mean(np.sum(np.exp(aim) * (aim - log_softmax(guess, -1)), -1))
            else:
                total += np.mean((guess - aims[name]) ** 2) / (np.mean(aims[name] ** 2) + 1e-20)
        totals.append(float(total))
    return totals
