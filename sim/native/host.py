"""Runs a model's emitted C on this computer."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from crumbc.compiler.emit.ports import ports_of
from crumbc.compiler.graph import IntGraph
from crumbc.compiler.numerics.arrays import Array
from crumbc.sim.guards import GuardedArena
from crumbc.sim.harness import render_harness
from crumbc.sim.inputs import real_outputs, stored_inputs
from crumbc.sim.native.library import Library
from crumbc.sim.native.toolchain import Files, Toolchain, host_toolchain
from crumbc.sim.parallel import core_count, parallel_map

_DECLARATIONS = """
size_t simulator_arena_bytes(void);
void simulator_reset(void *arena);
void simulator_run(void *arena, size_t count, char **batches);
"""
_CHUNK_MACS = 1 << 30  # a fraction of a second's work, so that progress shows and Ctrl-C is heard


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

    def predict(self, inputs: Mapping[str, Array], label: str | None = None) -> dict[str, Array]:
        """From real inputs to real outputs, by the names that callers see."""
        return real_outputs(self.graph, self.run(stored_inputs(self.graph, inputs), label))

    def run(
        self, inputs: Mapping[str, Array], label: str | None = None, threads: int | None = None
    ) -> dict[str, Array]:
        """From stored values to stored values. With a label, progress is reported."""
        count, threads = len(next(iter(inputs.values()))), threads or core_count()
        batches = [
            np.ascontiguousarray(inputs[port.label], port.encoding.dtype).reshape(count, *port.shape)
            if port.side == "input"
            else np.empty((count, *port.shape), port.encoding.dtype)
            for port in self._ports
        ]
        macs = 1 + sum(map(self.graph.macs, self.graph.nodes))
        size = max(1, count if self.graph.states else min(-(-count // threads), _CHUNK_MACS // macs))
        chunks = [[batch[start : start + size] for batch in batches] for start in range(0, count, size)]
        parallel_map(self._run_chunk, chunks, label, threads)
        return {p.label: batch for p, batch in zip(self._ports, batches, strict=True) if p.side == "output"}

    def _run_chunk(self, batches: list[Array]) -> None:
        pointer, functions = self._library.ffi.from_buffer, self._library.functions
        arena = GuardedArena(self.arena_bytes)
        functions.simulator_reset(pointer(arena.bytes))
        functions.simulator_run(pointer(arena.bytes), len(batches[0]), [pointer(batch) for batch in batches])
        arena.check()
