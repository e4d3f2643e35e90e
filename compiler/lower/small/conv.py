"""Lowers any convolution of bytes to `crumb_conv_small`."""

import numpy as np

from crumbc.compiler.lower.packing import channel_table, pack_bits, pad_axis
from crumbc.compiler.lower.program import Buffer, Call, Overlap, Symbol, Table, Value
from crumbc.compiler.lower.site import Site, window_lead
from crumbc.compiler.numerics.weights import IntMatrix
from crumbc.compiler.numerics.window import as_image
from crumbc.compiler.ops import IntConv

_UINT16_MAX = 65535


def lower(site: Site) -> list[Call] | None:
    op = site.node.op
    if not isinstance(op, IntConv) or op.source.bits != 8 or op.matrix.codes.shape[1] > _UINT16_MAX:
        return None
    matrix, window, inputs = op.matrix, op.window, op.matrix.codes.shape[1]
    source, residual = site.inputs[0], site.inputs[-1]
    whole_rows = window.kernel[0] == 1 or window.kernel[1] == as_image(source.shape)[1]
    one_run = window.span == window.kernel and whole_rows and (op.groups == 1 or window.kernel == (1, 1))
    copies = window.is_padded or not one_run
    fields: dict[str, Value] = {
        "down": _axis(site, op, 0),
        "across": _axis(site, op, 1),
        **_weights(matrix),
        "channels": channel_table(matrix.scale, matrix.offset, matrix.bias),
        "residual_scale": op.residual_scale,
        "in": source.buffer.at(),
        "out": site.output.buffer.at(),
        "residual": residual.buffer.at(),
        "patch": Buffer(inputs).at() if copies else 0,
        "inputs": inputs,
        "groups": op.groups,
        "depth": op.in_channels // op.groups,
        "group_channels": op.out_channels // op.groups,
        "copies": copies,
        "in_zero": op.source.zero,
        "shift": matrix.shift,
        "out_bits": op.result.bits,
        "residual_bits": residual.encoding.bits if len(site.inputs) > 1 else 0,
    }
    lead = window_lead(site, window, gathered=copies and op.groups == 1)
    overlaps = [Overlap(site.output.buffer, source.buffer, lead)]
    if len(site.inputs) > 1:
        overlaps.append(site.in_order(1))
    return [site.call("crumb_conv_small", "crumb_conv_small_layer", fields, tuple(overlaps))]


def _axis(site: Site, op: IntConv, axis: int) -> dict[str, Value]:
    shape, window = as_image(site.inputs[0].shape), op.window
    step = (shape[1] * shape[2], shape[2])[axis]
    first, stride, tap = (
        step * n for n in (-window.padding[axis][0], window.stride[axis], window.dilation[axis])
    )
    return {
        "first": first,
        "end": first + stride * as_image(site.output.shape)[axis],
        "stride": stride,
        "tap": tap,
        "span": tap * window.kernel[axis],
        "size": step * shape[axis],
    }


def _weights(matrix: IntMatrix) -> dict[str, Value]:
    lowest, bits = int(matrix.codebook[0]), matrix.bits
    rises = matrix.codebook.astype(np.int64) - lowest
    fields: dict[str, Value] = {"lowest": lowest, "bits": bits}
    if rises[-1] >= 2**bits:
        packed = pack_bits(pad_axis(matrix.codes, 1, 8), bits).reshape(len(matrix.codes), -1)
        dot, rows = "coded", packed[:, : -(-matrix.codes.shape[1] * bits // 8)]
        fields["rises"] = Table(rises.astype(np.uint16))
    elif bits == 8:
        dot, rows = "bytes", rises.astype(np.uint8)[matrix.codes]
    else:
        planes = rises[matrix.codes][:, None] >> np.arange(bits)[::-1, None] & 1
        dot, rows = "planes", np.packbits(planes, axis=-1, bitorder="little").reshape(len(planes), -1)
    return fields | {
        "weights": Table(rows.ravel(), "weights"),
        "dot": Symbol(f"crumb_small_dot_{dot}"),
        "row_bytes": rows.shape[1],
    }
