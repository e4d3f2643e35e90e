"""Checks that each integer operator computes what its float operator means."""

import numpy as np

from crumbc.compiler.graph import evaluate_integer
from crumbc.compiler.numerics.arrays import NUMPY
from crumbc.compiler.ops import Conv, IntChannelMap, IntCurve, Normalize, Recurrence


def _rms(values):
    return np.sqrt(np.mean(np.square(values)))


def _allowed(op, operands, input_step, ends, integer):
    """A step and a half of an 8-bit output, and more where something else is rounded too."""
    span = np.ptp(ends)
    if isinstance(integer, IntCurve | IntChannelMap):  # a bend within one segment of the finest table
        segment = input_step * (64 if isinstance(integer, IntCurve) else 128)
        left, middle, right = (np.clip(op.run(NUMPY, operands[0] + it * segment), *ends) for it in (-1, 0, 1))
        return span / 170 + _rms(np.nan_to_num(left + right - 2 * middle)) / 2
    if isinstance(op, Recurrence):  # its state, at every step, which a chaotic loop magnifies
        nudge = np.linalg.norm(op.rows, axis=1) / 400 + input_step / 2  # the rounding in each gate's sum
        nudged = op.run(NUMPY, operands[0] + nudge, *operands[1:]) - op.run(NUMPY, *operands)
        return max(span, 1) / 20 + _rms(nudged)
    if isinstance(op, Conv):  # its levels and scales, by up to 1% of the largest weight that they can give
        largest = np.abs(op.coded.levels).max() * op.coded.scale.max()
        return span / 170 + largest / 100 * _rms(operands[0]) * np.sqrt(op.rows.shape[1])
    if isinstance(op, Normalize):  # its mean, to half a 16-bit step, which a quiet row magnifies
        variance = operands[0].var(axis=tuple(range(-op.axes, 0))).min()
        return span / 170 + input_step / 2 / np.sqrt(variance + op.epsilon)
    return span / 170


def unfaithful_layers(quantized, inputs):
    """The RMS error of each layer that strays by more than rounding explains, over what that explains.

    Every layer starts from the integer graph's own values, so errors do not build up.
    """
    graph, strays = quantized.integer, {}
    stored = evaluate_integer(graph, inputs, graph.shapes)
    real = {name: graph.encodings[name].decode(values).astype(float) for name, values in stored.items()}
    for node in quantized.coded.nodes:
        ends, operands = graph.encodings[node.name].range, [real[name] for name in node.inputs]
        with np.errstate(all="ignore"):
            error = np.nan_to_num(np.clip(node.op.run(NUMPY, *operands), *ends) - real[node.name])
        step = np.ptp(graph.encodings[node.inputs[0]].range) / 65535
        if (excess := _rms(error) / _allowed(node.op, operands, step, ends, graph.writers[node.name].op)) > 1:
            strays[f"{node.name} ({node.op.kind})"] = round(float(excess), 1)
    return strays
