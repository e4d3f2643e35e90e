"""The keys of a spec that choose and tune a quantizer."""

from itertools import pairwise
from math import isfinite
from typing import Annotated, Literal, TypeAlias, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator

SupportRule: TypeAlias = Literal[
    "max", "min", "hui", "jayant", "coverage", "theoretical-sqnr", "experimental-sqnr", "accuracy"
]
Normalisation: TypeAlias = Literal["model", "layer", "channel", "none"]

Mu: TypeAlias = Annotated[float, Field(ge=0.01, le=1e6)]
A: TypeAlias = Annotated[float, Field(ge=1, le=1e6)]
ExponentBits: TypeAlias = Annotated[int, Field(ge=0, le=2)]  # of a posit

AUTO = "auto"
ANY_CASE = BeforeValidator(lambda choice: canonical(choice) if isinstance(choice, str) else choice)


class Settings(BaseModel):
    """A table of a spec."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class QuantizerSettings(Settings):
    """Every key is optional, so that the levels of a spec can be merged."""

    quantizer: Annotated[str, ANY_CASE] | None = None
    support: SupportRule | float | None = None
    """Where the outer cells end, in standard deviations, or the rule that decides it."""
    normalisation: Annotated[Normalisation, ANY_CASE] | None = None
    """Which weights share a mean and a standard deviation."""
    codebook: tuple[float, ...] | None = None
    """The levels of the quantizer `codebook`."""
    coverage: float | None = Field(default=None, gt=0, lt=1)
    """The share of a Laplacian that the support `coverage` holds."""
    mu: Mu | None = None
    a: A | None = None
    es: ExponentBits | None = None

    @property
    def is_auto(self) -> bool:
        """No quantizer is named and no codebook is written."""
        return self.quantizer == AUTO or (self.quantizer is None and self.codebook is None)

    @field_validator("support", mode="before")
    @classmethod
    def _rule_or_positive(cls, value: object) -> object:
        if value is None:
            return None
        if canonical(str(value)) in get_args(SupportRule):
            return canonical(str(value))
        try:
            if 0 < (number := float(str(value))) <= 1000:
                return number
        except ValueError:
            pass
        raise ValueError(
            f"{value!r} is not a support: use a positive number of standard deviations, up to 1000, "
            f"or one of {', '.join(get_args(SupportRule))}"
        )

    @field_validator("codebook")
    @classmethod
    def _distinct_levels(cls, levels: tuple[float, ...] | None) -> tuple[float, ...] | None:
        if levels is None:
            return None
        ordered = tuple(sorted(levels))
        if not 2 <= len(ordered) <= 256 or not all(isfinite(b - a) and a < b for a, b in pairwise(ordered)):
            raise ValueError("a codebook is a list of 2 to 256 different numbers")
        return ordered


def canonical(name: str) -> str:
    """A name as the tables spell it, however it was typed."""
    return name.strip().lower().replace("_", "-").replace(" ", "-")
