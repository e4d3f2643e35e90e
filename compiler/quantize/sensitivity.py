"""How much each layer, quantized alone at each width, disturbs the model's outputs."""

from collections import Counter
from functools import partial
from math import ceil, prod

import numpy as np

from crumbc.compiler.graph import FloatGraph, Node, evaluate
from crumbc.compiler.graph.execute import Tensors
from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.numerics.weights import CodedWeights
from crumbc.compiler.ops import Reshape, Softmax, Weighted
from crumbc.compiler.parallel import one_blas_thread, parallel_map
from crumbc.compiler.progress import track
from crumbc.compiler.quantize.calibration import Calibration
from crumbc.compiler.quantize.codebooks import fitted
from crumbc.compiler.quantize.regression import Objective, group_objective
from crumbc.compiler.quantize.rounding import Rounded, round_compensated
from crumbc.compiler.quantize.sharing import weight_groups

WIDTHS = (2, 3, 4, 8)
_TRIED = WIDTHS[:-1]
_RUINED = 1e6  # stands for the error of an output that was constant, or that becomes NaN
_MOST_PROBES = 128  # each runs the rest of the model, so their time would grow as the depth squared
_MOST_MACS, _MOST_VALUES = 3e10, 4e7  # over all probes, and in all the tensors that are kept


def logits_of(graph: FloatGraph) -> dict[str, bool]:
    """The tensor that decides each output, and whether a softmax follows it."""
    found: dict[str, bool] = {}
    for tensor in graph.outputs.values():
        tensor = graph.origin(tensor, Reshape)
        node = graph.writers.get(tensor)
        found |= {node.inputs[0]: True} if node and isinstance(node.op, Softmax) else {tensor: False}
    return found


@one_blas_thread()
def measure_sensitivity(calibration: Calibration) -> dict[str, dict[int, float]]:
    """For each layer and each width, the outputs' squared error relative to their variance.

    The network is run once a layer, at 3 bits. The other widths scale that by the layer's own output error.
    In a very deep network only every few layers of a kind are run, and stand for the next ones.
    """
    graph, rng = calibration.graph, np.random.default_rng(0)
    if not (groups := weight_groups(graph)):
        return {}
    values = sum(map(prod, graph.shapes.values()))
    stride = ceil(len(groups) / _MOST_PROBES)
    work = len(groups) / stride * (sum(map(graph.macs, graph.nodes)) + 30 * values) / 2
    count = int(np.clip(min(_MOST_MACS / work, _MOST_VALUES / values), 8, 1024))
    tensors = evaluate(graph, calibration.samples.take(slice(count)).clean, graph.shapes)

    errors: dict[str, dict[int, float]] = {}
    gains: dict[str, float] = {}  # by kind: the outputs' error for a layer error as large as its signal
    seen = Counter[str]()
    for group in track(groups, "weighing layers"):
        op, objective = group[0].op, group_objective(group, tensors, rng, share=0.25)
        trials = dict(zip(_TRIED, parallel_map(partial(_trial, objective, op.rows), _TRIED), strict=True))
        # Weights that were trained onto 3 bits lose nothing there, which would say nothing of the layer.
        probe = trials[3 if trials[3].error > 1e-4 * trials[2].error else 2]
        name, signal = group[0].name, len(op.rows) * tensors[group[0].name].var(dtype=np.float64) or 1.0
        if probe.error > 0:
            if seen[op.kind] % stride == 0:
                disturbed = _output_error(graph, group, probe.coded, objective, tensors)
                gains[op.kind] = disturbed / probe.error * signal
            seen[op.kind] += 1
        errors[name] = {bits: gains.get(op.kind, 0) / signal * trial.error for bits, trial in trials.items()}
        errors[name][8] = errors[name][4] / 100
    return errors


def _trial(objective: Objective, rows: Array, bits: int) -> Rounded:
    return round_compensated(objective, fitted(rows, bits), "quick")


def _output_error(
    graph: FloatGraph, group: list[Node[Weighted]], coded: CodedWeights, objective: Objective, clean: Tensors
) -> float:
    bias = objective.bias_for(coded.values())
    probed = graph.with_ops({node.name: node.op.with_codes(coded, bias) for node in group})
    changed = graph.downstream_of({node.name for node in group})
    unchanged = {name: x[:256] for name, x in clean.items() if name not in changed}
    logits, total = logits_of(probed), 0.0
    for name, values in evaluate(probed, unchanged, logits).items():
        wanted = clean[name][: len(values)].astype(np.float64)
        error = values - wanted
        if logits[name]:  # a softmax ignores what is added to all its inputs
            error -= error.mean(-1, keepdims=True)
        total += float(np.fmin(np.mean(error**2) / max(wanted.var(), 1e-150), _RUINED))
    return total
