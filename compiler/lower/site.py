"""What a kernel's lowering is given."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from crumbc.compiler.graph import IntGraph, Node
from crumbc.compiler.lower.program import Buffer, Call, Overlap, Record, Value
from crumbc.compiler.numerics.encoding import Encoding
from crumbc.compiler.numerics.window import Shape
from crumbc.compiler.ops import IntOp


@dataclass(frozen=True)
class Operand:
    """A tensor, stored densely in row-major order."""

    shape: Shape
    encoding: Encoding
    buffer: Buffer


@dataclass(frozen=True)
class Site:
    """One node of the integer graph, with its tensors."""

    graph: IntGraph
    node: Node[IntOp]
    inputs: tuple[Operand, ...]
    output: Operand
    frugal: bool = False
    """RAM is short: prefer a small scratch to speed."""

    def call(
        self, function: str, ctype: str, fields: dict[str, Value], overlaps: tuple[Overlap, ...] = ()
    ) -> Call:
        return Call(self.node.name, function, Record(ctype, fields), overlaps)


Kernel: TypeAlias = Callable[[Site], list[Call] | None]
"""Gives the calls that compute a site, or None if the site is not one that this kernel takes."""


@dataclass(frozen=True)
class Family:
    """The convolution kernels that suit one kind of core. The first that takes a layer runs it."""

    kernels: tuple[Kernel, ...]
    prepare: Callable[[IntGraph], IntGraph] = lambda graph: graph
    """Reshapes inner tensors to suit the kernels. The outputs stay the same, byte for byte."""
