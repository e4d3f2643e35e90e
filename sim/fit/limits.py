"""What a user asks of a compiled model."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import inf, isfinite

from crumbc.compiler.errors import InputError
from crumbc.sim.quality import Loss
from crumbc.targets import Target


@dataclass(frozen=True)
class Limits:
    """None is a limit that was not stated."""

    max_drop: float | None = None
    """Points of top-1 accuracy that a classifier may lose."""
    max_error: float | None = None
    """The RMS error of any channel of an output, over its spread, and the share of detections changed."""
    flash: int | None = None
    ram: int | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None and not (isfinite(value) and value > 0):
                raise InputError(f"--{name.replace('_', '-')} is {value}; give a number above 0")

    @property
    def states_accuracy(self) -> bool:
        return self.max_drop is not None or self.max_error is not None

    def stated_for(self, loss: Loss) -> float | None:
        """As a fraction."""
        if loss.measure == "drop":
            return None if self.max_drop is None else self.max_drop / 100
        return self.max_error

    def limit_for(self, loss: Loss, with_defaults: bool) -> float | None:
        """--max-error covers every output, so with it no default is needed."""
        stated = self.stated_for(loss)
        return loss.default if stated is None and with_defaults and self.max_error is None else stated

    def excess(self, losses: Iterable[Loss], with_defaults: bool) -> float:
        """The largest loss over its limit. Up to 1, all are met; if infinite, no build can meet them."""
        pairs = (
            (inf if loss.lacks_classes else loss.bound, self.limit_for(loss, with_defaults))
            for loss in losses
        )
        return max((bound / limit for bound, limit in pairs if limit), default=0)

    def budgets(self, target: Target) -> tuple[int | None, int | None]:
        """Flash and RAM: the tighter of what was asked for and what the board has to spare."""
        flash, ram = (
            min((size for size in sizes if size is not None), default=None)
            for sizes in ((self.flash, target.flash_budget), (self.ram, target.ram_budget))
        )
        return flash, ram
