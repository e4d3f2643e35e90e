"""Runs a model's emitted listener on this computer."""

from math import prod
from pathlib import Path

import numpy as np

from crumbc.compiler.audio.probe import probe_sound
from crumbc.compiler.graph import IntGraph
from crumbc.compiler.lower.listener import Listener
from crumbc.compiler.numerics.arrays import Array
from crumbc.sim.guards import GuardedArena
from crumbc.sim.harness import render_harness
from crumbc.sim.native.host import HostModel
from crumbc.sim.native.library import Library
from crumbc.sim.native.toolchain import Files, Toolchain, host_toolchain

_DECLARATIONS = """
size_t simulator_arena_bytes(void);
void simulator_listen(void *arena, void *listener, void *detector, const void *samples, size_t count,
                      size_t block, void *inputs, void *detected, void *stand_in, void *stand_in_arena);
"""


class HostListener:
    """The C of `files`, built and loaded. Each call is a new stream of int16 samples, fed in blocks."""

    def __init__(self, name: str, graph: IntGraph, files: Files, toolchain: Toolchain | None = None) -> None:
        listener = Listener.of(graph)
        assert listener
        self.listener, self._audio = listener, listener.audio
        template = Path(__file__).with_name("listener.c.j2")
        harness = render_harness(template, name, graph, has_detector=bool(listener.detector_values))
        self._library = Library(
            {**files, "simulator-listener.c": harness}, _DECLARATIONS, toolchain or host_toolchain()
        )

    def inputs(self, sound: Array, block: int) -> Array:
        """The stored input of each run that falls due, flat."""
        (shape,) = self.listener.graph.inputs.values()
        inputs = np.empty((self._runs(sound), prod(shape)), self.listener.input.result.dtype)
        self._feed(sound, block, inputs, None)
        return inputs

    def detections(self, sound: Array, block: int, stand_in: HostModel | None = None) -> Array:
        """What the detector gives after each run, which another build of the model may compute."""
        detected = np.full(self._runs(sound), -1, np.int32)
        self._feed(sound, block, None, detected, stand_in)
        return detected

    def _runs(self, sound: Array) -> int:
        return max(1 + (len(sound) - self._audio.span) // (self._audio.stride * self._audio.hop), 0)

    def _feed(
        self,
        sound: Array,
        block: int,
        inputs: Array | None,
        detected: Array | None,
        stand_in: HostModel | None = None,
    ) -> None:
        ffi, functions = self._library.ffi, self._library.functions
        sizes = functions.simulator_arena_bytes(), self.listener.bytes, 2 * self.listener.detector_values
        arena, *states = memories = [GuardedArena(size) for size in sizes]
        for state in states:
            state.bytes[:] = 0
        given = [*(it.bytes for it in (arena, *states)), np.ascontiguousarray(sound, np.int16)]
        results = (ffi.NULL if it is None else ffi.from_buffer(it) for it in (inputs, detected))
        runner = ffi.NULL, ffi.NULL
        if stand_in:
            memories.append(stand_in.new_arena())
            runner = stand_in.runner, ffi.from_buffer(memories[-1].bytes)
        functions.simulator_listen(*map(ffi.from_buffer, given), len(sound), block, *results, *runner)
        for memory in memories:
            memory.check()


def hears_as_data_is_read(
    name: str, graph: IntGraph, files: Files, toolchain: Toolchain | None = None
) -> bool:
    """Whether the C of a model's listener, if it has one, gives the features that numpy does."""
    if not (audio := graph.audio):
        return True
    host, sound = (
        HostListener(name, graph, files, toolchain),
        probe_sound(audio.span + audio.stride * audio.hop),
    )
    return np.array_equal(host.inputs(sound, audio.hop), host.listener.input.store(audio.listen(sound)))
