"""What a kernel's lowering is given."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import prod
from typing import TypeAlias

import numpy as np

from crumbc.compiler.graph import IntGraph, Node
from crumbc.compiler.lower.program import Buffer, Call, Overlap, Record, Value
from crumbc.compiler.numerics.encoding import Encoding
from crumbc.compiler.numerics.window import Shape, Window, as_image
from crumbc.compiler.ops import IntOp


@dataclass(frozen=True)
class Operand:
    """A tensor, stored densely in row-major order."""

    shape: Shape
    encoding: Encoding
    buffer: Buffer

    @staticmethod
    def new(shape: Shape, encoding: Encoding) -> "Operand":
        return Operand(shape, encoding, Buffer(prod(shape) * encoding.dtype.itemsize))

    @property
    def count(self) -> int:
        return prod(self.shape)

    @property
    def size(self) -> int:
        """In bytes."""
        return self.count * self.encoding.dtype.itemsize


@dataclass(frozen=True)
class Site:
    """One node of the integer graph with its tensors, or with one band of their rows."""

    graph: IntGraph
    node: Node[IntOp]
    inputs: tuple[Operand, ...]
    output: Operand
    frugal: bool = False
    """RAM is short: prefer a small scratch to speed."""
    kernels: "tuple[Kernel, ...]" = ()

    def call(
        self, function: str, ctype: str, fields: dict[str, Value], overlaps: tuple[Overlap, ...] = ()
    ) -> Call:
        return Call(self.node.name, function, Record(ctype, fields), overlaps)

    def with_node(self, node: Node[IntOp], inputs: tuple[Operand, ...], output: Operand) -> "Site":
        return replace(self, node=node, inputs=inputs, output=output)

    def lower(self) -> list[Call]:
        """The calls of the first kernel that takes this site."""
        return self.finish(next(calls for kernel in self.kernels if (calls := kernel(self)) is not None))

    def finish(self, calls: list[Call]) -> list[Call]:
        """Adds what the memory planner needs to know of a kernel's calls."""
        sources = [operand.buffer for operand in self.inputs]
        finished, filled = [], set[Buffer]()
        for call in calls:
            given = [buffer for buffer in call.buffers if any(source.holds(buffer) for source in sources)]
            fresh = tuple(buffer for buffer in call.buffers if buffer not in filled and buffer not in given)
            tensors = tuple(
                buffer for buffer in call.buffers if buffer in given or self.output.buffer.holds(buffer)
            )
            filled.update(fresh)
            # A tensor that fills several inputs may be overwritten only if each of them allows it.
            read = [source.home.buffer for source in sources]
            allowed = [overlap.source.home.buffer for overlap in call.overlaps]
            pairs = zip(call.overlaps, allowed, strict=True)
            overlaps = tuple(overlap for overlap, home in pairs if allowed.count(home) >= read.count(home))
            finished.append(replace(call, overlaps=overlaps, tensors=tensors, fresh=fresh))
        return finished

    def in_order(self, position: int = 0) -> Overlap:
        """For a kernel that reads each element of this input, and then writes the same one of its output."""
        source = self.inputs[position]
        return Overlap(self.output.buffer, source.buffer, max(self.output.size - source.size, 0))


def window_lead(site: Site, window: Window, pixels: int = 1, gathered: bool = False) -> int:
    """The `Overlap.lead` of a kernel that writes its output in order, in tiles of this many pixels.

    A tile may write any of its bytes at any time or, if `gathered`, only after it has read all its inputs.
    """
    source, result = site.inputs[0], site.output
    (_, width, depth), (rows, columns, channels) = as_image(source.shape), as_image(result.shape)
    tops, lefts = (
        np.maximum(np.arange(count) * step - before, 0)
        for count, step, (before, _) in zip((rows, columns), window.stride, window.padding, strict=True)
    )
    corners = (tops[:, None] * width + lefts).ravel() * depth * source.encoding.dtype.itemsize
    unread = np.minimum.accumulate(corners[::-1])[::-1][pixels if gathered else 0 :]
    written = (np.arange(len(unread)) + pixels) * channels * result.encoding.dtype.itemsize
    return int((written - unread).max(initial=0))


Kernel: TypeAlias = Callable[[Site], list[Call] | None]
"""Gives the calls that compute a site, or None if the site is not one that this kernel takes."""


@dataclass(frozen=True)
class Family:
    """The convolution kernels that suit one kind of core. The first that takes a layer runs it."""

    kernels: tuple[Kernel, ...]
    prepare: Callable[[IntGraph], IntGraph] = lambda graph: graph
    """Reshapes inner tensors to suit the kernels. The outputs stay the same, byte for byte."""
