"""What a user asks of a compiled model."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import inf, isfinite

from crumbc.compiler.errors import InputError
from crumbc.sim.measure import Measurement
from crumbc.sim.quality import Loss
from crumbc.targets import Target


@dataclass(frozen=True)
class Budgets:
    """What a build may take on one target. None is no limit."""

    flash: int | None = None
    ram: int | None = None
    cycles: int | None = None
    """In the worst case."""

    def shares(self, cost: Measurement) -> dict[str, float]:
        """How much of each budget a build takes. A time that could not be measured meets none."""
        used = {"flash": cost.least_flash_bytes, "ram": cost.ram_bytes, "cycles": cost.worst_cycles or inf}
        return {name: used[name] / max(limit, 0.5) for name, limit in vars(self).items() if limit is not None}

    def exceeded(self, cost: Measurement) -> list[str]:
        return [name for name, share in self.shares(cost).items() if share > 1]


@dataclass(frozen=True)
class Limits:
    """None is a limit that was not stated."""

    max_drop: float | None = None
    """Points of top-1 accuracy that a classifier may lose."""
    max_error: float | None = None
    """The RMS error of any channel of an output, over its spread, and the share of detections changed."""
    flash: int | None = None
    ram: int | None = None
    max_ms: float | None = None
    max_cycles: int | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None and not (isfinite(value) and value > 0):
                raise InputError(f"--{name.replace('_', '-')} is {value}; give a number above 0")

    @property
    def states_accuracy(self) -> bool:
        return self.max_drop is not None or self.max_error is not None

    @property
    def states_time(self) -> bool:
        return self.max_ms is not None or self.max_cycles is not None

    @property
    def states_cost(self) -> bool:
        """Whether there is a budget that accuracy can be bought with. More RAM buys only speed."""
        return self.flash is not None or self.states_time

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

    def budgets(self, target: Target) -> Budgets:
        """Flash and RAM are the tighter of what was asked for and what the board has to spare."""
        flash, ram = (
            min((size for size in sizes if size is not None), default=None)
            for sizes in ((self.flash, target.flash_budget), (self.ram, target.ram_budget))
        )
        in_cycles = (
            None if self.max_ms is None else max(int(self.max_ms * 1000 * (target.mhz or 0) + 1e-6), 1)
        )
        return Budgets(flash, ram, self.max_cycles or in_cycles)
