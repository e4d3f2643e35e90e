"""Layers that were trained onto a grid of a few levels keep it, since rounding them again could only harm."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from crumbc.compiler.graph import FloatGraph
from crumbc.compiler.numerics.weights import CodedWeights, even_levels
from crumbc.compiler.ops import Weighted
from crumbc.compiler.quantize.sharing import weight_groups
from crumbc.compiler.spec import Rule


def kept_widths(
    layers: Mapping[str, Weighted], rules: Mapping[str, Rule], ceiling: float | None, narrowest: int
) -> dict[str, int]:
    """The widths of the free layers that keep their grids. Others can have as few bits as `narrowest`."""
    free = {name: op for name, op in layers.items() if rules[name].bits is None and _may_keep(rules[name])}
    widths = {name: op.grid.bits for name, op in free.items() if op.grid}
    sizes = {name: op.weights.size for name, op in layers.items()}
    least = sum(size * (widths.get(name) or rules[name].bits or narrowest) for name, size in sizes.items())
    has_room = ceiling is None or least <= (ceiling + 1e-9) * sum(sizes.values())
    return {name: bits for name, bits in widths.items() if has_room or bits <= narrowest}


def kept_codes(op: Weighted, rule: Rule) -> CodedWeights | None:
    """The layer's own grid, if its rule has room for it. At 8 bits, plain rounding suits kernels better."""
    bits = int(rule.bits or 8)
    if _may_keep(rule) and bits < 8 and op.grid and op.grid.bits <= bits:
        # Each row is spread over the codes, since unused levels too must fit the kernels' integers.
        stride = (2**bits - 1) // op.grid.codes.max(1, initial=1)
        codes, scale = op.grid.codes * stride[:, None], op.grid.scale / stride
        return replace(op.grid, bits=bits, codes=codes, levels=even_levels(bits), scale=scale)
    return None


def _may_keep(rule: Rule) -> bool:
    return rule.is_auto and not rule.rounding


def grid_notes(source: FloatGraph, rules: Mapping[str, Rule]) -> list[str]:
    counts: Counter[bool] = Counter()
    for first, *_ in (groups := weight_groups(source)):
        if first.op.grid and (rules[first.name].bits or 8) < 8:
            counts[kept_codes(first.op, rules[first.name]) is not None] += 1
    phrases = {
        True: "Weights that already lay on a grid of a few levels keep it",
        False: "Weights that already lay on a grid were rounded again, as --bits or the spec asks",
    }
    return [f"{phrases[is_kept]}, in {count} of {len(groups)} layers." for is_kept, count in counts.items()]
