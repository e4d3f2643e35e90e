"""Plans for `crumb_conv_multiply`, which takes any codebook."""

from functools import partial
from math import ceil

import numpy as np

from crumbc.compiler.lower.lut.strips import BLOCKS, WIDE_ROW_BYTES, Strips
from crumbc.compiler.lower.packing import even_split, pack_bits, pad_axis
from crumbc.compiler.lower.program import Buffer, Table, Value
from crumbc.compiler.lower.site import Plans, Site
from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.ops import IntConv
from crumbc.runtime_c import constant

_CHUNK_QUADS = (constant("CRUMB_MULTIPLY_QUADS"), 16)
_QUAD_BYTES = 64 + 4  # its inputs, and its decoded levels
_SURPLUS_LEVELS = 4  # that decoding may write


def plans(site: Site, op: IntConv) -> Plans:
    if not (strips := Strips.of(site, op)):
        return
    matrix = op.matrix
    rises = matrix.rises
    level_bytes = 1 if rises[-1] < 256 else 2
    stored_as_levels = matrix.bits == 8 and level_bytes == 1
    book = pad_axis(rises.astype("<u2"), 0, 2**matrix.bits).view(np.uint8).reshape(-1, 2).T[:level_bytes]

    codes = book[0].take(matrix.codes) if stored_as_levels else matrix.codes
    for most_quads, most_channels in zip(_CHUNK_QUADS, BLOCKS, strict=True):
        blocks, chunk_quads = (
            strips.blocks(most_channels, WIDE_ROW_BYTES),
            even_split(strips.quads, most_quads),
        )
        strip = strips.fields(
            blocks, True, chunk_quads, _QUAD_BYTES * chunk_quads + _SURPLUS_LEVELS, Buffer(0)
        )
        pack = partial(_pack, codes, matrix.bits, blocks, chunk_quads)
        strip["weights"] = Table.of_weights(4 * strips.quads * len(codes), matrix.bits, pack)
        strip["origin"] = int(matrix.codebook[0])
        fields: dict[str, Value] = {
            "strip": strip,
            "codebook": 0 if stored_as_levels else Table(book.ravel()),
            "bits": matrix.bits,
            "level_bytes": level_bytes,
        }
        chunks = ceil(strips.quads / chunk_quads)
        form = "levels" if stored_as_levels else "short_codes" if matrix.bits in (3, 4) else "codes"
        each_row: dict[str, float] = {
            form: level_bytes * strips.quads,
            f"rows_of_{form}": level_bytes * chunks,
        }
        yield [strips.call("crumb_conv_multiply", fields, blocks, chunks, each_row)]


def _pack(codes: Array, bits: int, blocks: list[slice], chunk_quads: int) -> Array:
    codes, size = pad_axis(codes, 1, 4), 4 * chunk_quads
    chunks = [
        codes[block, first : first + size] for block in blocks for first in range(0, codes.shape[1], size)
    ]
    rows = [pack_bits(pad_axis(chunk, 1, 8), bits).reshape(len(chunk), -1) for chunk in chunks]
    parts = [
        row[:, : (chunk.shape[1] * bits + 7) // 8].ravel() for row, chunk in zip(rows, chunks, strict=True)
    ]
    return np.concatenate([*parts, np.zeros(3, np.uint8)])
