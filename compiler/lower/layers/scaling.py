"""The record that changes a value's encoding."""

from crumbc.compiler.lower.program import Value
from crumbc.compiler.ops.rescale import Rescale


def scaling(rescale: Rescale | None) -> dict[str, Value]:
    """The fields of a `crumb_scaling`. None changes nothing."""
    if rescale is None:
        return {"multiplier": 1}
    return {"multiplier": rescale.multiplier, "bias": rescale.bias, "shift": rescale.shift}
