"""Lowers any convolution to `crumb_conv_general`, the plain kernel behind all the fast ones."""

import numpy as np

from crumbc.compiler.lower.packing import geometry, pack_bits
from crumbc.compiler.lower.program import Call, Table, Value
from crumbc.compiler.lower.site import Site
from crumbc.compiler.ops import IntConv


def lower(site: Site) -> list[Call] | None:
    op = site.node.op
    if not isinstance(op, IntConv):
        return None
    matrix, residual = op.matrix, site.inputs[-1]
    fields: dict[str, Value] = {
        "shape": geometry(site, op.window),
        "codes": Table(np.append(pack_bits(matrix.codes, matrix.bits), np.uint8(0)), "weights"),
        "codebook": Table(matrix.codebook),
        "scales": Table(matrix.scale),
        "offsets": Table(matrix.offset),
        "biases": Table(matrix.bias),
        "residual_scale": op.residual_scale,
        "in": site.inputs[0].buffer.at(),
        "out": site.output.buffer.at(),
        "residual": residual.buffer.at(),
        "groups": op.groups,
        "in_zero": op.source.zero,
        "bits": matrix.bits,
        "shift": matrix.shift,
        "in_bits": op.source.bits,
        "out_bits": op.result.bits,
        "residual_bits": residual.encoding.bits,
    }
    return [site.call("crumb_conv_general", "crumb_conv_general_layer", fields)]
