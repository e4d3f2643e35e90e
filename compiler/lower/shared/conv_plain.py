"""Plans for `crumb_conv_general`, which takes any convolution, and for `crumb_conv_16bit`."""

from math import ceil, prod

import numpy as np

from crumbc.compiler.lower.packing import pack_bits
from crumbc.compiler.lower.program import Buffer, Table, Value
from crumbc.compiler.lower.site import Plans, Site
from crumbc.compiler.lower.windows import geometry
from crumbc.compiler.ops import IntConv


def general_plans(site: Site, op: IntConv) -> Plans:
    outputs = site.output.count
    steps = {"outputs": outputs, "taps": outputs * prod(op.window.kernel)}
    steps["macs"] = outputs * op.matrix.codes.shape[1]
    yield [site.call("crumb_conv_general", "crumb_conv_general_layer", _fields(site, op), steps)]


def sixteen_bit_plans(site: Site, op: IntConv) -> Plans:
    if op.source.bits != 16:
        return
    inputs, windows, general = op.matrix.codes.shape[1], site.pixels * op.groups, _fields(site, op)
    run = (2**31 - 1) // (max(int(np.abs(op.matrix.codebook.astype(np.int64)).max()), 1) << 15)
    for pixels in (4, 1) if site.pixels > 1 else (1,):
        patches, filters = Buffer(2 * pixels * inputs), ceil(site.pixels / pixels) * op.out_channels
        fields: dict[str, Value] = {"general": general, "patches": patches.at(), "run": run, "pixels": pixels}
        steps = {"windows": windows, "taps": windows * prod(op.window.kernel), "inputs": windows * inputs}
        steps |= {f"filters_{pixels}": filters, f"weights_{pixels}": filters * inputs}
        steps |= {"weight_bits": filters * inputs * op.matrix.bits, "runs": filters * (inputs // run)}
        steps["outputs"] = site.output.count
        yield [site.call("crumb_conv_16bit", "crumb_conv_16bit_layer", fields, steps)]


def _fields(site: Site, op: IntConv) -> dict[str, Value]:
    matrix, residual = op.matrix, site.inputs[-1]
    return {
        "shape": geometry(site, op.window),
        "codes": Table.of_weights(
            matrix.codes.size,
            matrix.bits,
            lambda: np.append(pack_bits(matrix.codes, matrix.bits), np.uint8(0)),
        ),
        "codebook": Table(matrix.codebook),
        "scales": Table(matrix.scale),
        "offsets": Table(matrix.offset),
        "biases": Table(matrix.bias),
        "residual_scale": op.residual_scale,
        **site.places,
        "residual": residual.buffer.at(),
        "groups": op.groups,
        "in_zero": op.source.zero,
        "bits": matrix.bits,
        "shift": matrix.shift,
        "in_bits": op.source.bits,
        "out_bits": op.result.bits,
        "residual_bits": residual.encoding.bits,
    }
