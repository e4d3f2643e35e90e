"""What a user asks of a compiled model."""

from dataclasses import dataclass
from math import isfinite

from crumbc.compiler.errors import InputError
from crumbc.targets import Target

DEFAULT_MAX_DROP, DEFAULT_MAX_ERROR = 1.0, 0.02


@dataclass(frozen=True)
class Limits:
    """None is a limit that was not stated."""

    max_drop: float | None = None
    """Points of top-1 accuracy that a classifier may lose."""
    max_error: float | None = None
    """The RMS error of the outputs, over their own RMS."""
    flash: int | None = None
    ram: int | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None and not (isfinite(value) and value > 0):
                raise InputError(f"--{name.replace('_', '-')} is {value}; give a number above 0")

    @property
    def states_accuracy(self) -> bool:
        return self.max_drop is not None or self.max_error is not None

    def budgets(self, target: Target) -> tuple[int | None, int | None]:
        """Flash and RAM: the tighter of what was asked for and what the board has to spare."""
        flash, ram = (
            min((size for size in sizes if size is not None), default=None)
            for sizes in ((self.flash, target.flash_budget), (self.ram, target.ram_budget))
        )
        return flash, ram
