"""The spec of a stream: what the sensor gives, and how it is reduced."""

import os
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, TypeAlias

import numpy as np
import tomli_w
from pydantic import Field, PositiveFloat, model_validator

from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.quantizers.settings import ANY_CASE, A, ExponentBits, Mu, QuantizerSettings, Settings
from crumbc.compiler.settings_files import load_settings

FORMAT = 1
LINEAR = "linear"

Coding: TypeAlias = Literal["none", "delta", "lossy-delta", "rice"]
Restoring: TypeAlias = Literal["linear", "cubic"]
Ends: TypeAlias = tuple[float, float]


class StreamSpec(Settings):
    format: int = Field(default=FORMAT, ge=1)
    channels: int = Field(ge=1, le=255)
    window: int = Field(ge=1, le=4096)
    """The samples that a packet stands for."""
    range: Ends | tuple[Ends, ...] | None = None
    """The lowest and highest real value, or those of each channel. Sample data can fill it in."""
    scale: PositiveFloat | tuple[PositiveFloat, ...] | None = None
    """The real value of one of the sensor's counts."""
    decimation: int = Field(default=1, ge=1, le=255)
    restore: Annotated[Restoring, ANY_CASE] = "linear"
    bits: int = Field(default=16, ge=1, le=32)
    quantizer: Annotated[str, ANY_CASE] = LINEAR
    codebook: tuple[float, ...] | None = None
    """Levels from -1, the low end of the range, to 1."""
    mu: Mu | None = None
    a: A | None = None
    es: ExponentBits | None = None
    coding: Annotated[Coding, ANY_CASE] = "none"
    delta_bits: int | None = Field(default=None, ge=1, le=24)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.format > FORMAT:
            raise ValueError(f"this release reads formats up to {FORMAT}: upgrade crumbc")
        for key, given, one in (("range", self.range, 2), ("scale", self.scale, 1)):
            if given is not None and np.size(given) not in (one, one * self.channels):
                raise ValueError(f"give one {key}, or one for each of the {self.channels} channels")
        if self.range is not None and (self.ends[:, 0] >= self.ends[:, 1]).any():
            raise ValueError("a range is its lowest value and then its highest")
        if (self.codebook is None) == (self.quantizer == "codebook"):
            raise ValueError('a codebook goes with quantizer = "codebook", and that needs one')
        if self.codebook is not None and not 2 <= sum(-1 <= x <= 1 for x in set(self.codebook)) == len(
            self.codebook
        ):
            raise ValueError("a codebook is two or more different levels from -1 to 1, the ends of the range")
        fewest = {"delta": 1, "lossy-delta": 2}.get(self.coding)
        if fewest is None and self.delta_bits is not None:
            raise ValueError('delta_bits goes with coding = "delta" or "lossy-delta"')
        if fewest is not None and not fewest <= (self.delta_bits or 0) < self.bits:
            raise ValueError(f"{self.coding} needs delta_bits, of at least {fewest} and fewer than bits")
        return self

    @property
    def ends(self) -> Array:
        """The range as [channel][low, high]."""
        return np.broadcast_to(np.array(self.range, np.float64), (self.channels, 2))

    @property
    def kept(self) -> int:
        """The samples of a window that are sent."""
        return -(-self.window // self.decimation)

    @property
    def quantizer_settings(self) -> QuantizerSettings:
        return QuantizerSettings(**self.model_dump(include={"quantizer", "codebook", "mu", "a", "es"}))

    def changed(self, **keys: Any) -> "StreamSpec":
        return load_stream_spec(self.model_dump() | keys)

    def describe(self) -> str:
        rate = (
            f"1 in {self.decimation}{' cubic' * (self.restore == 'cubic')}, " if self.decimation > 1 else ""
        )
        coding = {"none": "", "rice": ", Rice"}.get(self.coding, f", {self.delta_bits}-bit {self.coding}")
        return f"{rate}{self.bits} bits {self.quantizer}{coding}"

    def to_toml(self) -> str:
        return tomli_w.dumps(self.model_dump(exclude_none=True))


StreamSource: TypeAlias = StreamSpec | Mapping[str, Any] | str | os.PathLike[str]


def load_stream_spec(source: StreamSource) -> StreamSpec:
    """From a TOML file, or a dict of the same keys."""
    return load_settings(StreamSpec, source)
