"""How a tensor of activations is held in integers."""

from dataclasses import dataclass, field

import numpy as np

from crumbc.compiler.numerics.arrays import Array

Range = tuple[float, float]
UNBOUNDED: Range = (-np.inf, np.inf)

_SMALLEST_SPAN = 1e-33  # keeps the scale of an all-zero tensor a normal float32


@dataclass(frozen=True)
class Encoding:
    """real = scale * (value - zero). 8-bit values are unsigned; 16-bit ones are signed."""

    scale: float
    zero: int = 0
    bits: int = 8
    typical: int = field(default=0, compare=False)
    """The median value on calibration data. Kernels may use it for speed; it never changes a result."""
    spread: int = field(default=0, compare=False)
    """Likewise the mean distance from `typical`; 0 if unknown."""

    @staticmethod
    def covering(observed: Range, bits: int = 8, clamp: Range = UNBOUNDED) -> "Encoding":
        """The finest encoding that holds zero and `observed`, and whose saturation applies `clamp`."""
        low, high = max(min(observed[0], 0.0), clamp[0]), min(max(observed[1], 0.0), clamp[1])
        if bits == 16 and clamp == UNBOUNDED:
            return Encoding(float(np.float32(max(-low, high, _SMALLEST_SPAN) / 32767)), 0, 16)
        scale = float(np.float32(max(high - low, _SMALLEST_SPAN) / (2**bits - 1)))
        return Encoding(scale, round(-low / scale) - (32768 if bits == 16 else 0), bits)

    @property
    def dtype(self) -> np.dtype[np.uint8] | np.dtype[np.int16]:
        return np.dtype(np.uint8) if self.bits == 8 else np.dtype(np.int16)

    @property
    def limits(self) -> tuple[int, int]:
        return (0, 255) if self.bits == 8 else (-32768, 32767)

    @property
    def range(self) -> Range:
        low, high = self.limits
        return self.scale * (low - self.zero), self.scale * (high - self.zero)

    def saturate(self, values: Array) -> Array:
        return np.asarray(np.clip(values, *self.limits).astype(self.dtype))

    def encode(self, real: Array) -> Array:
        with np.errstate(over="ignore"):  # it saturates all the same
            return self.saturate(np.rint(real / np.float32(self.scale)) + self.zero)

    def decode(self, values: Array) -> Array:
        return np.asarray((values.astype(np.float32) - self.zero) * np.float32(self.scale))

    def rounded(self, real: Array) -> Array:
        """The nearest real numbers that it can hold."""
        return self.decode(self.encode(real))
