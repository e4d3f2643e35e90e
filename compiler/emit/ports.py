"""A model's inputs and outputs, as its callers see them."""

import re
from dataclasses import dataclass
from math import prod
from typing import Literal

from crumbc.compiler.graph import IntGraph
from crumbc.compiler.numerics.encoding import Encoding
from crumbc.compiler.numerics.window import Shape

Side = Literal["input", "output"]

# What the header puts after a port's name.
_SUFFIXES = ("", "_t", "_size", "_scale", "_zero_point", "_rank", "_shape")


@dataclass(frozen=True)
class Port:
    side: Side
    name: str
    """In C, after the model's name: `input`, or `output_boxes` for a further one."""
    label: str
    """In the source model."""
    tensor: str
    shape: Shape
    encoding: Encoding

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def bytes(self) -> int:
        return self.size * self.encoding.dtype.itemsize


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
            ports.append(Port(side, name, label, tensor, graph.shapes[tensor], graph.encodings[tensor]))
    return ports
