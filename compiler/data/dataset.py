"""Samples that are ready for a model."""

from dataclasses import dataclass, replace

from crumbc.compiler.errors import InputError
from crumbc.compiler.numerics.arrays import Array

MAX_VALUES = 500_000_000  # 2 GB as float32


@dataclass(frozen=True, eq=False)
class Dataset:
    inputs: dict[str, Array]
    """By the graph's input names: finite float32, scaled, as [sample] and then the input's shape."""
    labels: Array | None = None
    """Class numbers, int64."""
    groups: Array | None = None
    """Samples with the same number are scored together, like the windows of one recording."""
    class_names: tuple[str, ...] | None = None
    source: str = "the data"
    """What messages call it."""

    def __len__(self) -> int:
        return len(next(iter(self.inputs.values())))

    def take(self, which: Array | slice) -> "Dataset":
        return replace(
            self,
            inputs={name: values[which] for name, values in self.inputs.items()},
            labels=None if self.labels is None else self.labels[which],
            groups=None if self.groups is None else self.groups[which],
        )


def check_size(values: int, source: str) -> None:
    if values > MAX_VALUES:
        raise InputError(
            f"{source} holds {values:,} values and the limit is {MAX_VALUES:,}. Use fewer samples: "
            "a thousand are enough to calibrate."
        )
