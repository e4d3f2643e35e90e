"""Turns a graph into calls, following a plan that says where to trade time for RAM."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from crumbc.compiler.graph import IntGraph
from crumbc.compiler.lower.bands import Chain, band_calls
from crumbc.compiler.lower.bands.lines import Reach, reaches
from crumbc.compiler.lower.families import FAMILIES, kernels_of
from crumbc.compiler.lower.layers.rearrange import view_offset
from crumbc.compiler.lower.layers.recurrence import fuse_projections
from crumbc.compiler.lower.program import Buffer, Call, Program
from crumbc.compiler.lower.site import Operand, Site
from crumbc.compiler.lower.states import reset_calls, update_calls
from crumbc.compiler.ops import IntReshape

_TRANSIENT_ROUNDS = 8


@dataclass(frozen=True)
class Stretch:
    """How to run the sites from `start` to `stop`. A plan is a list of these that covers every site."""

    start: int
    stop: int
    frugal: Collection[int] = ()  # the sites whose kernels should prefer a small scratch
    height: int = 0  # of the last layer's bands, in lines; 0 runs each layer whole


@dataclass(frozen=True, eq=False)
class Lowering:
    graph: IntGraph
    operands: dict[str, Operand]
    sites: list[Site]
    """The nodes that need calls. The others only give a new name to bytes that are already there."""

    @staticmethod
    def of(graph: IntGraph, family: str) -> "Lowering":
        graph, kernels = FAMILIES[family].prepare(fuse_projections(graph)), kernels_of(family)
        operands = {name: Operand.new(shape, graph.encodings[name]) for name, shape in graph.shapes.items()}
        sites = []
        for node in graph.nodes:
            inputs, output = tuple(operands[name] for name in node.inputs), operands[node.name]
            if isinstance(node.op, IntReshape):
                operands[node.name] = replace(output, buffer=inputs[0].buffer)
            elif (offset := view_offset(node.op, inputs)) is not None:
                operands[node.name] = replace(output, buffer=inputs[0].buffer.view(offset, output.size))
            else:
                sites.append(Site(graph, node, inputs, output, kernels=kernels))
        return Lowering(graph, operands, sites)

    @cached_property
    def last_reads(self) -> dict[Buffer, int]:
        """The last site that needs each buffer. For those that outlive a run, it is past the end."""
        results = [self.operands[name] for name in self.graph.results]
        readings = [*(site.inputs for site in self.sites), results]
        return {it.buffer.home.buffer: index for index, read in enumerate(readings) for it in read}

    @cached_property
    def _reaches(self) -> list[list[Reach] | None]:
        return [reaches(site) for site in self.sites]

    def _sites(self, start: int, stop: int, frugal: Collection[int]) -> list[Site]:
        return [replace(self.sites[index], frugal=index in frugal) for index in range(start, stop)]

    def chain(self, start: int, stop: int, frugal: Collection[int] = ()) -> Chain | None:
        """These sites as a chain, if they can run in bands."""
        found = [its_reaches for its_reaches in self._reaches[start:stop] if its_reaches]
        if len(found) < stop - start:
            return None
        sites = self._sites(start, stop, frugal)
        kept = {site.output.buffer for site in sites if self.last_reads.get(site.output.buffer, 0) >= stop}
        return Chain.of(sites, found, kept)

    def plain_plan(self, frugal: bool = False) -> list[Stretch]:
        """Runs every layer whole, unless it is transient."""
        plan: list[Stretch] = []
        sparing = range(len(self.sites) if frugal else 0)
        while (start := plan[-1].stop if plan else 0) < len(self.sites):
            stop = self._transient_stop(start)
            chain = self.chain(start, stop) if stop > start + 1 else None
            if chain:
                plan.append(Stretch(start, stop, sparing, -(-chain.length // _TRANSIENT_ROUNDS)))
            else:
                plan.append(Stretch(start, start + 1, sparing))
        return plan

    def _transient_stop(self, start: int) -> int:
        """Past the last reader of a transient tensor, and of any that holds the same pixels."""
        stop, index = start + 1, start
        while self.sites[start].node.op.transient and index < min(stop, len(self.sites)):
            if self.sites[index].node.op.rowwise:
                stop = max(stop, self.last_reads.get(self.sites[index].output.buffer, index) + 1)
            index += 1
        return stop

    def calls(self, stretch: Stretch) -> list[Call]:
        if not stretch.height:
            sites = self._sites(stretch.start, stretch.stop, stretch.frugal)
            return [call for site in sites for call in site.lower()]
        chain = self.chain(stretch.start, stretch.stop, stretch.frugal)
        assert chain
        return band_calls(chain, stretch.height)

    def program(self, plan: Sequence[Stretch]) -> Program:
        """Kernels may enlarge the buffers that they are given, so make each program from a new `Lowering`."""
        graph, operands = self.graph, self.operands
        calls = [call for stretch in plan for call in self.calls(stretch)]
        updates, moved = update_calls(graph, operands)
        states = [operands[name].buffer for name in graph.states]
        present = {buffer.home.buffer for call in (*calls, *updates) for buffer in call.buffers}
        present |= {operands[name].buffer for name in graph.inputs}
        tensors = {
            name: it.buffer for name, it in (operands | moved).items() if it.buffer.home.buffer in present
        }
        return Program(graph, calls + updates, tensors, reset_calls(graph, operands), states)
