"""An arena as hostile as a device's: full of garbage, between guards that show a stray write."""

import numpy as np

from crumbc.compiler.numerics.arrays import Array

GUARD_BYTES = 4096


class SimulationError(RuntimeError):
    """The emitted C misbehaved. That is a fault of Crumb's or of the C compiler's, never of the input."""


def garbage(size: int, seed: int = 0) -> Array:
    return np.random.default_rng(seed).integers(0, 256, size, np.uint8)


class GuardedArena:
    def __init__(self, size: int, seed: int = 0) -> None:
        self.memory = garbage(size + 2 * GUARD_BYTES, seed)
        self.bytes = self.memory[GUARD_BYTES:-GUARD_BYTES]
        self._before = self.memory.copy()

    def check(self) -> None:
        changed = np.flatnonzero(self.memory != self._before) - GUARD_BYTES
        stray = changed[(changed < 0) | (changed >= len(self.bytes))]
        if len(stray):
            raise SimulationError(f"the model wrote to offset {stray[0]} of a {len(self.bytes)}-byte arena")
