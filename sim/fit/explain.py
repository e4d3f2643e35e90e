"""Says why a budget was missed."""

from collections import Counter

from crumbc.compiler.emit import Code
from crumbc.sim.measure import Measurement

_NAMED = 3


def what_takes_the_room(code: Code, size: Measurement, is_smallest: bool) -> str:
    by_role, by_layer = Counter[str](), Counter[str]()
    for layer, table in code.program.tables():
        by_role[table.role] += table.values.nbytes
        by_layer[layer] += table.values.nbytes
    largest = ", ".join(f"{layer} ({count:,})" for layer, count in by_layer.most_common(_NAMED))
    code_bytes = "" if size.flash_bytes is None else f", and code {size.flash_bytes - by_role.total():,}"
    peak = max(range(len(code.program.calls)), key=code.arena.occupancy.__getitem__, default=None)
    fullest = "" if peak is None else f", fullest during {code.program.calls[peak].layer}"
    build = "the smallest build" if is_smallest else "this build"
    return (
        f"In {build}, weights take {by_role['weights']:,} bytes of flash, "
        f"their scales and biases {by_role['parameters']:,}{code_bytes}; the largest layers are {largest}. "
        f"Its arena takes {size.arena_bytes:,} bytes of RAM{fullest}."
    )
