"""The ways to shrink a model's input stream, and what each does to its windows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from crumbc.compiler.errors import InputError
from crumbc.compiler.graph import FloatGraph
from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.quantizers.registry import quantizer_of
from crumbc.compiler.quantizers.settings import QuantizerSettings, canonical
from crumbc.sim.stream import Decoder, StreamSpec, load_stream_spec
from crumbc.sim.stream.decoder import interpolate
from crumbc.sim.stream.encoder import encode_counts
from crumbc.sim.stream.fitting import fit_stream
from crumbc.sim.stream.spec import LINEAR, StreamSource
from crumbc.sim.stream.wire import Wire

DECIMATIONS = (1, 2, 3, 4)
WIDTHS = (2, 3, 4, 5, 6, 7, 8, 12, 16)
QUANTIZERS = (LINEAR, "mu-law", "kmeans")
_LOSSY_STEPS, _MOST_LOSSY_BITS, _MOST_TABLE_BITS = (2, 3), 8, 8
_SENSOR_KEYS = {"channels", "window", "range", "scale", "mu", "a", "es"}


@dataclass(frozen=True)
class Sensor:
    """A model's input as a stream."""

    name: str
    spec: StreamSpec
    """With no reduction chosen."""
    channels_first: bool

    @staticmethod
    def of(graph: FloatGraph, inputs: dict[str, Array], given: StreamSource | None) -> "Sensor":
        """Unless a stream's spec says otherwise, time is the longer of the input's two axes."""
        (name, shape), *others = graph.inputs.items()
        sizes = [size for size in shape if size != 1] or [1]
        if given is not None:
            keys = load_stream_spec(given).model_dump(include=_SENSOR_KEYS)
        else:
            keys = {"window": max(sizes), "channels": min(sizes) if len(sizes) > 1 else 1}
        pair = [keys["window"], keys["channels"]]
        if others or sorted(sizes) not in (sorted(pair), [pair[0] * pair[1]]):
            raise InputError(
                f"the model's input {shape} is not one window of {pair[0]} samples of {pair[1]} channels. "
                "This study takes a model with one input, of samples by channels; --stream can describe it."
            )
        sensor = Sensor(name, load_stream_spec(keys), len(sizes) == 2 and sizes != pair)
        return Sensor(name, fit_stream(sensor.spec, sensor.windows(inputs)), sensor.channels_first)

    def windows(self, inputs: dict[str, Array]) -> Array:
        window, channels = self.spec.window, self.spec.channels
        if self.channels_first:
            return inputs[self.name].reshape(-1, channels, window).transpose(0, 2, 1)
        return inputs[self.name].reshape(-1, window, channels)

    def received(self, spec: StreamSpec, inputs: dict[str, Array]) -> tuple[dict[str, Array], float]:
        """The inputs as the server restores them from the C encoder's packets, and a packet's mean bytes."""
        wire = Wire.of(spec)
        sent = encode_counts(wire, wire.counts(self.windows(inputs)))
        return self._as_inputs(Decoder(spec).decode_all(sent.packets).windows, inputs), sent.mean_bytes

    def restored(self, spec: StreamSpec, received: dict[str, Array]) -> dict[str, Array]:
        """Inputs that were received, with their gaps filled again as `spec` says."""
        return self._as_inputs(interpolate(self.windows(received)[:, :: spec.decimation], spec), received)

    def _as_inputs(self, windows: Array, like: dict[str, Array]) -> dict[str, Array]:
        ordered = windows.transpose(0, 2, 1) if self.channels_first else windows
        return {self.name: ordered.reshape(like[self.name].shape).astype(np.float32)}


def lossy_specs(
    sensor: Sensor,
    windows: Array,
    decimations: Sequence[int],
    widths: Sequence[int],
    quantizers: Sequence[str],
) -> Iterator[tuple[str, StreamSpec]]:
    """Every combination of the stages that lose something, with the quantizer's name before it was fitted."""
    for name, bits in product(map(canonical, quantizers or QUANTIZERS), widths or WIDTHS):
        if name != LINEAR and (
            bits not in quantizer_of(QuantizerSettings(quantizer=name)).widths or bits > _MOST_TABLE_BITS
        ):
            continue
        precise = fit_stream(sensor.spec.changed(quantizer=name, bits=bits), windows)
        for decimation in decimations or DECIMATIONS:
            yield name, precise.changed(decimation=decimation)
            for step in _LOSSY_STEPS:
                if step < bits <= _MOST_LOSSY_BITS:
                    yield name, precise.changed(decimation=decimation, coding="lossy-delta", delta_bits=step)


def lossless_sizes(spec: StreamSpec, windows: Array) -> dict[StreamSpec, float]:
    """A packet's mean bytes under `spec` and each coding that loses no more. Deltas take their best width."""
    counts = Wire.of(spec).counts(windows)

    def size(variant: StreamSpec) -> float:
        return encode_counts(Wire.of(variant), counts).mean_bytes

    if spec.coding != "none":
        return {spec: size(spec)}
    deltas = [spec.changed(coding="delta", delta_bits=step) for step in range(1, min(spec.bits, 25))]
    variants = [spec, spec.changed(coding="rice"), *([min(deltas, key=size)] if deltas else [])]
    return {variant: size(variant) for variant in variants}
