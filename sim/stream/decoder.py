"""The server's side: checks packets and restores their windows. It needs no C compiler."""

from binascii import crc_hqx
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from crumbc.compiler.errors import InputError
from crumbc.compiler.numerics.arrays import Array
from crumbc.sim.stream.ordering import runs_of, sequence_of
from crumbc.sim.stream.spec import StreamSource, StreamSpec, load_stream_spec
from crumbc.sim.stream.wire import FRAMING_BYTES, RICE_ESCAPE, Wire


class DamagedPacket(InputError):
    """A packet was cut short, corrupted, or made under another spec."""


@dataclass(frozen=True, eq=False)
class Decoded:
    windows: Array
    """Real values of the sound packets, once each and in the order sent, as [packet][sample][channel]."""
    sequence: list[int]
    """Each one's number, which counts from 0 to 65535 and round again."""
    damaged: list[int]
    """Where the others were among those given."""
    restarts: list[int]
    """How many times the device had started again before each window."""
    missing: int
    """The windows, lost or damaged, between the first sound one and the last, by their numbers."""
    repeated: int
    """The copies that were dropped."""
    reordered: int
    """The packets that came after a later one."""


class Decoder:
    """Keeps nothing from one packet to the next, so one decoder serves any number of devices."""

    def __init__(self, spec: StreamSource) -> None:
        self._wire = Wire.of(load_stream_spec(spec))

    def decode(self, packet: bytes) -> tuple[int, Array]:
        """The packet's sequence number and its window, [sample][channel]. Raises DamagedPacket."""
        return sequence_of(packet), self._restore([self._read(packet)])[0]

    def decode_all(self, packets: Iterable[bytes]) -> Decoded:
        """The packets are one device's, in the order that they came."""
        sound, codes, damaged = [], [], []
        for index, packet in enumerate(packets):
            try:
                codes.append(self._read(packet))
                sound.append(packet)
            except DamagedPacket:
                damaged.append(index)
        runs = runs_of(sound)
        order = [index for run in runs for index in run.in_order]
        # A log can begin anywhere, but a restart begins at 0.
        sent = sum(run.top + 1 - min(*run.first, 0 if at else run.top) for at, run in enumerate(runs))
        return Decoded(
            self._restore([codes[index] for index in order]),
            [sequence_of(sound[index]) for index in order],
            damaged,
            restarts=[count for count, run in enumerate(runs) for _ in run.first],
            missing=sent - len(order),
            repeated=len(sound) - len(order),
            reordered=sum(run.late for run in runs),
        )

    def _read(self, packet: bytes) -> Array:
        wire = self._wire
        if not FRAMING_BYTES < len(packet) <= wire.most_bytes or crc_hqx(packet, wire.fields["crc_seed"]):
            raise DamagedPacket("the packet fails its check: it is damaged, or was made under another spec")
        payload = packet[2:-2]
        bits = format(int.from_bytes(payload), f"0{8 * len(payload)}b")
        spec, codes, used = wire.spec, [], 0
        try:
            for _ in range(spec.channels):
                channel = [int(bits[used : used + spec.bits], 2)]
                used = _READERS[spec.coding](bits, used + spec.bits, spec, channel)
                codes += channel
        except ValueError:  # a field was past the end
            used = len(bits) + 1
        if not len(bits) - 8 < used <= len(bits) or min(codes) < 0 or max(codes) >> spec.bits:
            raise DamagedPacket("the packet does not hold one window of this spec")
        return np.array(codes, np.uint32)

    def _restore(self, codes: list[Array]) -> Array:
        spec = self._wire.spec
        kept = self._wire.real(
            np.array(codes, np.uint32).reshape(-1, spec.channels, spec.kept).transpose(0, 2, 1)
        )
        return interpolate(kept, spec)


def decode_stream(spec: StreamSource, packets: Iterable[bytes]) -> Decoded:
    return Decoder(spec).decode_all(packets)


def interpolate(kept: Array, spec: StreamSpec) -> Array:
    """Whole windows from the samples that were kept. After the last of those, its value holds."""
    if spec.decimation == 1:
        return kept
    places = np.minimum(np.arange(spec.window) / spec.decimation, spec.kept - 1)
    if spec.restore == "cubic" and spec.kept > 2 and len(kept):
        from scipy.interpolate import CubicSpline

        return np.asarray(np.clip(CubicSpline(np.arange(spec.kept), kept, axis=1)(places), *spec.ends.T))
    before, after = kept[:, np.floor(places).astype(int)], kept[:, np.ceil(places).astype(int)]
    return np.asarray(before + (after - before) * (places % 1)[:, None])


# Each reader takes the payload as a string of 0 and 1 and a place in it. It appends the rest of a channel to
# `codes`, which holds the first, and gives the place that it reached.


def _read_plain(bits: str, at: int, spec: StreamSpec, codes: list[int]) -> int:
    width, end = spec.bits, at + (spec.kept - 1) * spec.bits
    codes += [int(bits[start : start + width], 2) for start in range(at, end, width)]
    return end


def _read_deltas(bits: str, at: int, spec: StreamSpec, codes: list[int]) -> int:
    width = spec.delta_bits or 0
    sign = 1 << (width - 1)
    escape = sign if spec.coding == "delta" else None
    for _ in range(spec.kept - 1):
        field = int(bits[at : at + width], 2)
        at += width
        if field == escape:
            codes.append(int(bits[at : at + spec.bits], 2))
            at += spec.bits
        else:
            codes.append(codes[-1] + (field ^ sign) - sign)
    return at


def _read_rice(bits: str, at: int, spec: StreamSpec, codes: list[int]) -> int:
    width, quarters = spec.bits, 4 * max(spec.bits - 5, 0)
    for _ in range(spec.kept - 1):
        stop = bits.find("1", at, at + RICE_ESCAPE)
        if stop < 0:
            high, at = RICE_ESCAPE, at + RICE_ESCAPE + width
            codes.append(int(bits[at - width : at], 2))
        else:
            low_bits, high = quarters >> 2, stop - at
            at = stop + 1 + low_bits
            folded = int(bits[stop:at], 2) + ((high - 1) << low_bits)
            codes.append((codes[-1] + (folded >> 1 ^ -(folded & 1))) & 0xFFFF_FFFF)
        if high > 1:
            quarters += high
        elif high == 0 and quarters:
            quarters -= 1
    return at


_READERS = {"none": _read_plain, "delta": _read_deltas, "lossy-delta": _read_deltas, "rice": _read_rice}
