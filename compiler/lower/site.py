"""What a kernel is, and what it is given."""

from collections.abc import Callable, Iterator, Mapping, Set
from dataclasses import dataclass, replace
from math import prod
from types import UnionType
from typing import Any, TypeAlias

from crumbc.compiler.graph import Node
from crumbc.compiler.lower.plan import Plan
from crumbc.compiler.lower.program import Buffer, Call, Overlap, Record, Value
from crumbc.compiler.lower.widening import WIDTHS, widened
from crumbc.compiler.numerics.encoding import Encoding
from crumbc.compiler.numerics.window import Shape
from crumbc.compiler.ops import IntOp
from crumbc.targets.costs import Costs, Work

_SLIGHT_BYTES = 192  # of scratch or of code, which a band may add in order to be faster

Plans: TypeAlias = Iterator[list[Call]]


@dataclass(frozen=True)
class Kernel:
    name: str
    operators: type | UnionType
    plans: "Callable[[Site, Any], Plans]"
    """The calls of each way to compute a site, however slow. Those with more scratch come first."""
    needs: Set[str] = frozenset()
    """Of a core's features."""


@dataclass(frozen=True)
class Family:
    """What lowering knows of a core, or of a family of cores."""

    kernels: tuple[Kernel, ...]
    costs: Costs
    channel_unit: int  # inner tensors are padded to a multiple of this many channels


def work_of(function: str, steps: Mapping[str, float]) -> Work:
    """One call of `function`, with the counts of its steps. A benchmark fits a price to each name."""
    return {(function, step): count for step, count in {"call": 1, **steps}.items() if count}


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

    node: Node[IntOp]
    inputs: tuple[Operand, ...]
    output: Operand
    family: Family
    whole_input_bytes: int = 0
    """Of the layer's first input, of which a band has only a part."""

    def call(
        self,
        function: str,
        ctype: str,
        fields: dict[str, Value],
        steps: Mapping[str, float],
        overlaps: tuple[Overlap, ...] = (),
        margin: int = 0,
    ) -> Call:
        """`margin` is how many bytes it may read, and ignore, on either side of its first input."""
        margins = ((self.inputs[0].buffer, margin),) if margin else ()
        record, work = Record(ctype, fields), work_of(function, steps)
        return Call(self.node.name, function, record, overlaps, work=work, margins=margins)

    @property
    def places(self) -> dict[str, Value]:
        """The fields `in` and `out`, which most records have."""
        return {"in": self.inputs[0].buffer.at(), "out": self.output.buffer.at()}

    @property
    def pixels(self) -> int:
        return prod(self.output.shape[:-1])

    def with_op(self, op: IntOp, inputs: tuple[Operand, ...], output: Operand) -> "Site":
        return replace(self, node=replace(self.node, op=op), inputs=inputs, output=output)

    def plans(self, like: Plan | None = None) -> list[Plan]:
        """Those of every kernel, or only those with the kernel and the width of `like`."""
        found = []
        for bits in (like.widened,) if like else (0, *WIDTHS):
            op = widened(self.node.op, bits) if bits else self.node.op
            for kernel in self.family.kernels:
                if op and isinstance(op, kernel.operators) and (not like or kernel.name == like.kernel):
                    for calls in kernel.plans(self.with_op(op, self.inputs, self.output), op):
                        found.append(Plan(kernel.name, self.annotated(calls), self.family.costs, bits))
        return found

    def plan_like(self, whole: Plan) -> Plan:
        """For a band: the plan that adds least to the scratch and the code of the whole layer's."""

        def added(plan: Plan) -> tuple[int, int, float]:
            scratch, code = plan.scratch - whole.scratch, plan.costs.code_bytes(plan.code & ~whole.code)
            return max(scratch, _SLIGHT_BYTES), max(code, _SLIGHT_BYTES), plan.cycles

        alike = self.plans(whole)
        return min(alike, key=added) if alike else min(self.plans(), key=lambda plan: plan.cycles)

    def annotated(self, calls: list[Call]) -> list[Call]:
        """Adds what the memory planner needs to know of a kernel's calls."""
        sources = [operand.buffer for operand in self.inputs]
        annotated, filled = [], set[Buffer]()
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
            annotated.append(replace(call, overlaps=overlaps, tensors=tensors, fresh=fresh))
        return annotated

    def in_order(self, position: int = 0) -> Overlap:
        """For a kernel that reads each element of this input, and then writes the same one of its output."""
        source = self.inputs[position]
        return Overlap(self.output.buffer, source.buffer, max(self.output.size - source.size, 0))
