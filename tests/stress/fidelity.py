"""Checks that each integer operator computes what its float operator means."""

import numpy as np

from crumbc.compiler.graph import evaluate_integer
from crumbc.compiler.numerics.arrays import NUMPY
from crumbc.compiler.ops import Conv, Recurrence

ALLOWED_STEPS = {Conv: 4, Recurrence: 12}


def unfaithful_layers(quantized, inputs):
    """The RMS error, in steps of an 8-bit output, of each layer that strays by more than rounding explains.

    The scales of a coarse codebook may be rounded by a share of that codebook's own error.
    Every layer starts from the integer graph's own values, so errors do not build up, but in a loop.
    """
    graph, strays = quantized.integer, {}
    stored = evaluate_integer(graph, inputs, graph.shapes)
    real = {name: graph.encodings[name].decode(values) for name, values in stored.items()}
    for node in quantized.coded.nodes:
        span, operands = graph.encodings[node.name].range, [real[it].astype(float) for it in node.inputs]
        with np.errstate(all="ignore"):
            meant, trained = (
                np.clip(op.run(NUMPY, *operands), *span)
                for op in (node.op, quantized.source.writers[node.name].op)
            )
        error, coding = (
            np.sqrt(np.mean(np.nan_to_num((meant - it) / np.ptp(span) * 255) ** 2))
            for it in (real[node.name], trained)
        )
        if error > ALLOWED_STEPS.get(type(node.op), 1.5) + coding / 2:
            strays[f"{node.name} ({node.op.kind})"] = round(float(error), 1)
    return strays
