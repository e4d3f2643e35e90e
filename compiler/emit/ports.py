"""A model's inputs and outputs, as its callers see them."""

import re
from dataclasses import dataclass
from math import prod
from typing import Literal

import numpy as np

from crumbc.compiler.graph import IntGraph
from crumbc.compiler.numerics.encoding import ChannelEncoding, ChannelScales, Encoding
from crumbc.compiler.numerics.window import Shape

Side = Literal["input", "output"]

# What the header puts after a port's name.
_SUFFIXES = (
    "",
    "_t",
    "_size",
    "_scale",
    "_zero_point",
    "_rank",
    "_shape",
    "_channel",
    "_channels",
    "_scales",
    "_offsets",
)


@dataclass(frozen=True)
class Port:
    side: Side
    name: str
    """In C, after the model's name: `input`, or `output_boxes` for a further one."""
    label: str
    """In the source model."""
    tensor: str
    shape: Shape
    encoding: Encoding | ChannelEncoding

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def bytes(self) -> int:
        return self.size * self.encoding.dtype.itemsize

    @property
    def tables(self) -> "Tables | None":
        """None if one scale and zero point serve all its values."""
        if isinstance(self.encoding, Encoding):
            return None
        return Tables.of(self.encoding.channels, self.shape)


@dataclass(frozen=True)
class Tables:
    """Value `index` of a tensor has entry `index / run % count` of each."""

    scales: list[float]
    offsets: list[float]
    run: int

    @staticmethod
    def of(channels: ChannelScales, shape: Shape) -> "Tables":
        varying = [axis for axis, size in enumerate(channels.scale.shape) if size > 1] or [0]
        first, stop = varying[0], varying[-1] + 1
        spanned = (1,) * first + shape[first:stop] + (1,) * (len(shape) - stop)
        scales, offsets = (np.broadcast_to(it, spanned).ravel() for it in (channels.scale, channels.offset))
        return Tables(scales.tolist(), offsets.tolist(), prod(shape[stop:]))


def ports_of(graph: IntGraph) -> list[Port]:
    """The inputs and then the outputs, each in the source model's order."""
    sides: dict[Side, dict[str, str]] = {"input": {n: n for n in graph.inputs}, "output": graph.outputs}
    ports: list[Port] = []
    taken: set[str] = set()
    for side, tensors in sides.items():
        for index, (label, tensor) in enumerate(tensors.items()):
            words = re.findall(r"[a-z0-9]+", label.lower()) or [str(index)]
            name = "_".join([side, *words]) if index else side
            while any(name + suffix in taken for suffix in _SUFFIXES):
                name += f"_{index}"
            taken |= {name + suffix for suffix in _SUFFIXES}
            ports.append(Port(side, name, label, tensor, graph.shapes[tensor], graph.codec(tensor)))
    return ports
