"""Lowers convolutions with few bits to `crumb_conv_lookup`, whose header explains the method."""

from dataclasses import dataclass

import numpy as np

from crumbc.compiler.lower.lut.strips import NARROW_ROW_BYTES, WIDE_ROW_BYTES, Strips, even_split
from crumbc.compiler.lower.packing import pad_axis, round_up
from crumbc.compiler.lower.program import Call, Symbol, Table, Value
from crumbc.compiler.lower.shared.digits import Digits
from crumbc.compiler.lower.site import Site
from crumbc.compiler.numerics.arrays import Array

_STEP_INPUTS, _STEP_BYTES, _ALIGNMENT = 8, 512, 256
_CHUNK_STEPS, _FRUGAL_CHUNK_STEPS = 8, 4
_MOST_PLANES = 5  # with more, multiplying is faster
_LANE_MAX = 65535


@dataclass(frozen=True)
class _Spans:
    """A way to cut the windows in which no lane can overflow."""

    chunk_steps: int
    chunks: int  # in a span
    count: int
    middle: int  # is taken from each digit
    base: int  # what a lane starts from


def lower(site: Site) -> list[Call] | None:
    strips = Strips.of(site)
    digits = Digits.of(strips.op.matrix) if strips else None
    if not strips or not digits or digits.planes > _MOST_PLANES:
        return None
    spans = _longest_spans(digits, _FRUGAL_CHUNK_STEPS if site.frugal else _CHUNK_STEPS)
    wide, narrow_bytes = spans.count > 1 or digits.factors != (1,), NARROW_ROW_BYTES * len(digits.factors)
    blocks = strips.blocks(narrow_bytes + WIDE_ROW_BYTES * wide)
    strip = strips.fields(
        blocks, wide, 2 * spans.chunk_steps, _STEP_BYTES * spans.chunk_steps + _ALIGNMENT - 4
    )
    strip["weights"] = Table(_pack(digits, blocks, spans.chunk_steps), "weights")
    strip["excess"] = spans.base * spans.count * sum(digits.factors) % 2**32
    strip["origin"] = digits.lowest + spans.middle * sum(digits.factors)
    fields: dict[str, Value] = {
        "strip": strip,
        "look_up": Symbol("crumb_lookup_rows" if spans.middle else "crumb_lookup_short_rows"),
        "end_span": Symbol("crumb_lookup_end_span") if wide else 0,
        "narrow_rows": strips.take_scratch(narrow_bytes * blocks[0].stop) if wide else strip["rows"],
        "start": spans.base // digits.middle,
        "span_chunks": spans.chunks,
        "factors": list(digits.factors),
        "planes": digits.planes,
        "digits": len(digits.factors),
        "centred": spans.middle > 0,
    }
    return [site.call("crumb_conv_lookup", "crumb_conv_lookup_layer", fields, strips.overlaps(blocks))]


def _longest_spans(digits: Digits, most_steps: int) -> _Spans:
    """Inputs are at most 255, so a row's weights above and below the middle bound its sum."""
    centred = digits.values.reshape(-1, digits.values.shape[-1]).astype(np.int16) - digits.middle
    steps = pad_axis(centred, 1, _STEP_INPUTS).reshape(len(centred), -1, _STEP_INPUTS)
    above, below, total = np.maximum(steps, 0).sum(2), np.maximum(-steps, 0).sum(2), steps.shape[1]

    if digits.planes == 2 and total <= most_steps:  # too short to overflow, whatever the weights
        return _Spans(total, chunks=1, count=1, middle=0, base=0)

    def fitting(chunk_steps: int, chunks: int) -> _Spans | None:
        starts = np.arange(0, total, chunk_steps * chunks)
        up, down = (255 * int(np.add.reduceat(part, starts, axis=1).max()) for part in (above, below))
        base = round_up(down, digits.middle)
        return (
            _Spans(chunk_steps, chunks, len(starts), digits.middle, base) if base + up <= _LANE_MAX else None
        )

    longest = even_split(total, most_steps)
    chunks = -(-total // longest)
    trials = [(longest, size) for size in sorted({even_split(chunks, n + 1) for n in range(chunks)})[::-1]]
    trials += [(even_split(total, size), 1) for size in range(longest - 1, 0, -1)]
    return next(spans for trial in trials if (spans := fitting(*trial)))


def _pack(digits: Digits, blocks: list[slice], chunk_steps: int) -> Array:
    planes = digits.packed_planes()
    parts = [
        planes[:, block, :, first : first + chunk_steps][..., ::-1].ravel()
        for block in blocks
        for first in range(0, planes.shape[-1], chunk_steps)
    ]
    return np.concatenate([*parts, np.zeros(1, np.uint8)])
