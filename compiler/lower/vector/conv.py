"""Lowers convolutions to `crumb_conv_vector` and `crumb_depthwise_vector`."""

from math import prod

import numpy as np

from crumbc.compiler.lower.packing import round_up
from crumbc.compiler.lower.program import Buffer, Table, Value
from crumbc.compiler.lower.site import Plans, Site
from crumbc.compiler.lower.windows import geometry
from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.ops import IntConv
from crumbc.runtime_c import constant

_LANES, _RUN = constant("CRUMB_VECTOR_LANES"), constant("CRUMB_VECTOR_RUN")
_BLOCK_WEIGHTS = 16384  # widened, they fill a 32 KB data cache


def plans(site: Site, op: IntConv) -> Plans:
    matrix = op.matrix
    largest_sum = matrix.codes.shape[1] * 255 * np.abs(matrix.codebook.astype(int)).max()
    if any(operand.encoding.bits != 8 for operand in site.inputs) or largest_sum >= 2**31:
        return
    depthwise = op.groups == op.in_channels == op.out_channels and np.abs(matrix.values()).max() < 2**15
    blocks = _padded(matrix.codes.T[None], 1, _LANES) if depthwise else _blocks(matrix.codes, op.groups)
    count, block, row = blocks.shape
    fields: dict[str, Value] = {
        "shape": geometry(site, op.window),
        "planes": Table.of_weights(
            count * round_up(block * row, _RUN), matrix.bits, lambda: _planes(blocks, matrix.bits)
        ),
        "codebook": 0 if matrix.is_even else Table(matrix.codebook),
        "scales": Table(matrix.scale),
        "offsets": Table(matrix.offset),
        "biases": Table(matrix.bias.astype(np.int32)),
        "residual_scale": op.residual_scale,
        **site.places,
        "residual": site.inputs[-1].buffer.at(),
        "levels": Buffer(2 * round_up(block * row, _RUN)).at(),
        "patch": Buffer(2 * (row + _LANES)).at(),
        "sums": Buffer(4 * (row if depthwise else block)).at(),
        "row": row,
        "block": block,
        "groups": op.groups,
        "lowest_level": int(matrix.codebook[0]),
        "in_zero": op.source.zero,
        "bits": matrix.bits,
        "shift": matrix.shift,
        "out_bits": op.result.bits,
    }
    function = "crumb_depthwise_vector" if depthwise else "crumb_conv_vector"
    windows, widened = count * site.pixels, count * round_up(block * row, _RUN)
    steps = {
        "weights": widened,
        "weight_bits": widened * matrix.bits,
        "coded": widened * (not matrix.is_even),
    }
    steps |= {"windows": windows, "taps": windows * prod(op.window.kernel), "inputs": windows * row}
    steps |= {"macs": windows * block * row, "sums": windows * block, "outputs": site.output.count}
    yield [site.call(function, "crumb_conv_vector_layer", fields, steps, margin=_LANES)]


def _padded(codes: Array, *units: int) -> Array:
    """With the axes after the first filled up to multiples of `units`."""
    return np.pad(codes, [(0, 0), *((0, -n % unit) for n, unit in zip(codes.shape[1:], units, strict=True))])


def _blocks(codes: Array, groups: int) -> Array:
    """[channel][input] codes as [block][channel][input], in blocks of nearly equal size."""
    channels, row = len(codes) // groups, round_up(codes.shape[1], _LANES)
    count = -(-channels * row // _BLOCK_WEIGHTS)
    block = round_up(-(-channels // count), 4)
    return _padded(codes.reshape(groups, channels, -1), block, _LANES).reshape(-1, block, row)


def _planes(blocks: Array, bits: int) -> Array:
    runs = _padded(blocks.reshape(len(blocks), -1), _RUN).reshape(-1, 1, 8, _RUN // 8)
    planes = runs >> np.arange(bits, dtype=np.uint8)[:, None, None] & 1
    return np.packbits(planes, axis=2, bitorder="little").ravel()
