"""The spec's [input] section: a camera's image at fewer than 8 bits a channel."""

from typing import Annotated, Literal, TypeAlias

from pydantic import Field, PositiveInt

from crumbc.compiler.quantizers.settings import ANY_CASE, Settings

ImageMethod: TypeAlias = Literal["linear", "lloyd-max", "floyd-steinberg"]


class InputSettings(Settings):
    bits: int = Field(ge=1, le=7)
    method: Annotated[ImageMethod, ANY_CASE] = "lloyd-max"
    black: float | tuple[float, ...] | None = None
    """The model's real input for a pixel of 0, or one for each channel. By default the data tells."""
    white: float | tuple[float, ...] | None = None
    """Likewise for a pixel of 255."""
    shape: tuple[PositiveInt, PositiveInt, PositiveInt] | None = None
    """Height, width and channels, for a model whose input is flat."""
