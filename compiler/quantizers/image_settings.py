"""The spec's [input] section: a camera's image at fewer than 8 bits a channel."""

from typing import Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, field_validator

from crumbc.compiler.quantizers.settings import canonical

ImageMethod: TypeAlias = Literal["linear", "lloyd-max", "floyd-steinberg"]


class InputSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    bits: int = Field(ge=1, le=7)
    method: ImageMethod = "lloyd-max"
    black: float | tuple[float, ...] | None = None
    """The model's real input for a pixel of 0, or one for each channel. By default the data tells."""
    white: float | tuple[float, ...] | None = None
    """Likewise for a pixel of 255."""
    shape: tuple[PositiveInt, PositiveInt, PositiveInt] | None = None
    """Height, width and channels, for a model whose input is flat."""

    @field_validator("method", mode="before")
    @classmethod
    def _any_case(cls, value: object) -> object:
        return canonical(value) if isinstance(value, str) else value
