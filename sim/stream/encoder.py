"""Runs the C encoder on this computer."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from crumbc.compiler.errors import InputError
from crumbc.compiler.numerics.arrays import Array
from crumbc.sim.native.encoders import load_encoder
from crumbc.sim.stream.samples import LeftOut, SampleSource, load_windows
from crumbc.sim.stream.spec import StreamSource, load_stream_spec
from crumbc.sim.stream.wire import Wire


@dataclass(frozen=True)
class Encoded:
    packets: list[bytes]
    clipped: int
    """The values that were outside their range, and were sent as its nearer end."""
    left_out: LeftOut = field(default_factory=LeftOut)

    @property
    def mean_bytes(self) -> float:
        return sum(map(len, self.packets)) / len(self.packets)


def encode_stream(spec: StreamSource, samples: SampleSource) -> Encoded:
    """The packets that the device would send for these real values."""
    wire = Wire.of(load_stream_spec(spec))
    windows, left_out = load_windows(samples, wire.spec)
    if wire.spec.scale is None and (windows % 1).any():
        raise InputError(
            "the samples have fractions, which the encoder's whole counts would lose. "
            "Add scale, the real value of one count, to the stream's spec."
        )
    return replace(encode_counts(wire, wire.counts(windows)), left_out=left_out)


def encode_counts(wire: Wire, counts: Array) -> Encoded:
    """`counts` is contiguous int32, [window][sample][channel]."""
    library = load_encoder("crumb_stream.h", Path(__file__).with_name("crumb_stream_batch.c"))
    ffi, functions = library.ffi, library.functions
    tables = {"ranges": ffi.new("crumb_stream_range[]", wire.ranges)}
    if wire.thresholds:
        tables["thresholds"] = ffi.new("uint16_t[]", wire.thresholds)
    packets, sizes = np.empty((len(counts), wire.most_bytes), np.uint8), np.empty(len(counts), np.uint32)
    clipped = functions.encode_samples(
        ffi.new("crumb_stream_format *", wire.fields | tables),
        ffi.from_buffer("int32_t[]", counts),
        len(counts) * wire.spec.window,
        ffi.new("uint32_t[]", wire.spec.kept * wire.spec.channels),
        ffi.from_buffer("uint8_t[]", packets),
        wire.most_bytes,
        ffi.from_buffer("uint32_t[]", sizes),
    )
    return Encoded([row[:size].tobytes() for row, size in zip(packets, sizes, strict=True)], clipped)
