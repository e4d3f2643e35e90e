"""Lowers convolutions with any codebook to `crumb_conv_multiply`."""

import numpy as np

from crumbc.compiler.lower.lut.strips import WIDE_ROW_BYTES, Strips, even_split
from crumbc.compiler.lower.packing import pack_bits, pad_axis
from crumbc.compiler.lower.program import Call, Table, Value
from crumbc.compiler.lower.site import Site
from crumbc.compiler.numerics.arrays import Array

_CHUNK_QUADS, _FRUGAL_CHUNK_QUADS = 32, 16
_QUAD_BYTES = 64 + 4  # its inputs, and its decoded levels
_SURPLUS_LEVELS = 4  # that decoding may write


def lower(site: Site) -> list[Call] | None:
    strips = Strips.of(site)
    if not strips:
        return None
    matrix, blocks = strips.op.matrix, strips.blocks(WIDE_ROW_BYTES)
    chunk_quads = even_split(strips.quads, _FRUGAL_CHUNK_QUADS if site.frugal else _CHUNK_QUADS)
    rises = matrix.codebook.astype(np.int64) - int(matrix.codebook[0])
    level_bytes = 1 if rises[-1] < 256 else 2
    stored_as_levels = matrix.bits == 8 and level_bytes == 1
    book = pad_axis(rises.astype("<u2"), 0, 2**matrix.bits).view(np.uint8).reshape(-1, 2).T[:level_bytes]

    strip = strips.fields(blocks, True, chunk_quads, _QUAD_BYTES * chunk_quads + _SURPLUS_LEVELS)
    codes = book[0][matrix.codes] if stored_as_levels else matrix.codes
    strip["weights"] = Table(_pack(codes, matrix.bits, blocks, chunk_quads), "weights")
    strip["origin"] = int(matrix.codebook[0])
    fields: dict[str, Value] = {
        "strip": strip,
        "codebook": 0 if stored_as_levels else Table(book.ravel()),
        "bits": matrix.bits,
        "level_bytes": level_bytes,
    }
    return [site.call("crumb_conv_multiply", "crumb_conv_multiply_layer", fields, strips.overlaps(blocks))]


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
