"""Lowers any convolution of bytes to `crumb_conv_small`."""

from math import ceil, prod

import numpy as np

from crumbc.compiler.lower.packing import channel_table, pack_bits, pad_axis
from crumbc.compiler.lower.program import Buffer, Overlap, Symbol, Table, Value
from crumbc.compiler.lower.site import Plans, Site
from crumbc.compiler.lower.windows import window_lead
from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.numerics.weights import IntMatrix
from crumbc.compiler.numerics.window import as_image
from crumbc.compiler.ops import IntConv

_UINT16_MAX = 65535


def plans(site: Site, op: IntConv) -> Plans:
    if op.source.bits != 8 or op.matrix.codes.shape[1] > _UINT16_MAX:
        return
    matrix, window, inputs = op.matrix, op.window, op.matrix.codes.shape[1]
    source, residual = site.inputs[0], site.inputs[-1]
    whole_rows = window.kernel[0] == 1 or window.kernel[1] == as_image(source.shape)[1]
    one_run = window.span == window.kernel and whole_rows and (op.groups == 1 or window.kernel == (1, 1))
    copies = window.is_padded or not one_run
    dot, weights = _weights(matrix)
    fields: dict[str, Value] = {
        "down": _axis(site, op, 0),
        "across": _axis(site, op, 1),
        **weights,
        "channels": channel_table(matrix.scale, matrix.offset, matrix.bias),
        "residual_scale": op.residual_scale,
        **site.places,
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
    windows, outputs = site.pixels * op.groups, site.output.count
    planes = matrix.bits if dot == "planes" else 1
    steps = {"windows": windows, "inputs": windows * inputs, "outputs": outputs}
    steps |= {"taps": copies * windows * prod(window.kernel), "copied": copies * windows * inputs}
    steps |= {f"{dot}_rows": outputs * planes, f"{dot}_products": outputs * inputs * planes}
    yield [site.call("crumb_conv_small", "crumb_conv_small_layer", fields, steps, tuple(overlaps))]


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


def _weights(matrix: IntMatrix) -> tuple[str, dict[str, Value]]:
    """Which dot product reads them, and their fields."""
    lowest, bits, (channels, inputs) = int(matrix.codebook[0]), matrix.bits, matrix.codes.shape
    rises = matrix.rises
    dot = "coded" if rises[-1] >= 2**bits else "bytes" if bits == 8 else "planes"
    row_bytes = bits * ceil(inputs / 8) if dot == "planes" else ceil(inputs * bits / 8)

    def rows() -> Array:
        if dot == "coded":
            return pack_bits(pad_axis(matrix.codes, 1, 8), bits).reshape(channels, -1)[:, :row_bytes]
        if dot == "bytes":
            return np.asarray(rises.astype(np.uint8)[matrix.codes])
        planes = rises[matrix.codes][:, None] >> np.arange(bits)[::-1, None] & 1
        return np.packbits(planes, axis=-1, bitorder="little")

    return dot, {
        "lowest": lowest,
        "bits": bits,
        **({"rises": Table(rises.astype(np.uint16))} if dot == "coded" else {}),
        "weights": Table.of_weights(channels * row_bytes, 8, lambda: rows().ravel()),
        "dot": Symbol(f"crumb_small_dot_{dot}"),
        "row_bytes": row_bytes,
    }
