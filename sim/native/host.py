"""Runs a model's emitted C on this computer."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np

from crumbc.compiler.emit.ports import ports_of
from crumbc.compiler.graph import IntGraph
from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.numerics.series import Mapped, Series, count_of, slices
from crumbc.compiler.parallel import core_count, parallel_map
from crumbc.sim.guards import GuardedArena
from crumbc.sim.harness import render_harness
from crumbc.sim.native.library import Library
from crumbc.sim.native.toolchain import Files, Toolchain, host_toolchain
from crumbc.sim.native.values import real_outputs, stored_input

_DECLARATIONS = """
size_t simulator_arena_bytes(void);
void simulator_reset(void *arena);
void simulator_run(void *arena, size_t count, char **batches);
"""
_CHUNK_MACS = 1 << 30  # a fraction of a second's work, so that progress shows and Ctrl-C is heard
_CHUNK_BYTES = 1 << 20  # of stored inputs


class HostModel:
    """The C of `files`, which was emitted from `graph` under `name`, built and loaded.

    In a model with state, each call starts from a reset and consecutive samples are consecutive runs.
    """

    def __init__(self, name: str, graph: IntGraph, files: Files, toolchain: Toolchain | None = None) -> None:
        self.graph, self._ports = graph, ports_of(graph)
        batch = render_harness(Path(__file__).with_name("batch.c.j2"), name, graph)
        sources = {**files, "simulator-batch.c": batch}
        self._library = Library(sources, _DECLARATIONS, toolchain or host_toolchain())
        self.arena_bytes = int(self._library.functions.simulator_arena_bytes())
        self.runner = self._library.functions.simulator_run  # for other C to call

    def predict(self, inputs: Mapping[str, Series], label: str | None = None) -> dict[str, Array]:
        """From real inputs to real outputs, by the names that callers see."""
        graph = self.graph
        stored = {name: Mapped(inputs[name], partial(stored_input, graph, name)) for name in graph.inputs}
        return real_outputs(graph, self.run(stored, label))

    def run(
        self, inputs: Mapping[str, Series], label: str | None = None, threads: int | None = None
    ) -> dict[str, Array]:
        """From stored values to stored values. With a label, progress is reported."""
        count, threads = count_of(inputs), 1 if self.graph.states else threads or core_count()
        given = [port for port in self._ports if port.side == "input"]
        outputs = {
            port.label: np.empty((count, *port.shape), port.encoding.dtype)
            for port in self._ports[len(given) :]
        }
        carried = self.new_arena() if self.graph.states else None

        def run_chunk(part: slice) -> None:
            pointer, size = self._library.ffi.from_buffer, part.stop - part.start
            arena = carried or self.new_arena()
            batches = [
                np.ascontiguousarray(inputs[port.label][part], port.encoding.dtype).reshape(size, port.size)
                for port in given
            ]
            batches += [values[part] for values in outputs.values()]
            self._library.functions.simulator_run(pointer(arena.bytes), size, list(map(pointer, batches)))
            arena.check()

        macs, sample_bytes = sum(map(self.graph.macs, self.graph.nodes)), sum(port.bytes for port in given)
        size = min(-(-count // threads), _CHUNK_MACS // (1 + macs), _CHUNK_BYTES // sample_bytes)
        parallel_map(run_chunk, slices(count, max(size, 1)), label, threads)
        return outputs

    def new_arena(self) -> GuardedArena:
        arena = GuardedArena(self.arena_bytes)
        self._library.functions.simulator_reset(self._library.ffi.from_buffer(arena.bytes))
        return arena
