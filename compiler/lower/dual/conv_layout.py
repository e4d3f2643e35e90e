"""How one plan runs a convolution on tiles, and how often it then takes each step."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from math import ceil, prod

from crumbc.compiler.lower.dual.conv_weights import NO_LIMIT, Weights
from crumbc.compiler.lower.site import Site
from crumbc.compiler.lower.statistics import typical_magnitude
from crumbc.compiler.lower.windows import inner_size
from crumbc.compiler.numerics.window import as_image
from crumbc.compiler.ops import IntConv
from crumbc.runtime_c import constant

PIXELS = constant("CRUMB_TILE_PIXELS")


@dataclass(frozen=True)
class Layout:
    site: Site
    op: IntConv
    weights: Weights
    im2col: str  # a function of crumb_im2col.h
    quads: int  # in a tile
    room: int  # quads in the scratch
    block: int  # channels whose sums are stored, or whose weights are unpacked, at once
    most_expanded: int
    im2col_bytes: int = 0

    @property
    def passes(self) -> int:
        """Over the image."""
        width = self.op.out_channels // self.op.groups
        return self.op.groups * (ceil(width / self.block) if self.weights.codes else 1)

    @cached_property
    def expanded(self) -> int:
        """The channels whose short records are expanded into the scratch: all or none."""
        count = len(self.weights.levels.bias)
        return count * (
            self.passes == 1 and count <= self.most_expanded and self.weights.short_channels["width"] == 3
        )

    @cached_property
    def scratch_ends(self) -> list[int]:
        """Of its parts, in bytes: expanded records, sums, quads, unpacked weights, and im2col's own."""
        sums = self.block * (18 if self.weights.has_lanes else 12)  # with lanes, also their 32-bit totals
        unpacked = 8 * self.block * self.quads if self.weights.codes else 0
        quads = self.room * constant("CRUMB_QUAD_BYTES")
        return list(accumulate([8 * self.expanded, sums, quads, unpacked, self.im2col_bytes]))

    @property
    def kernel(self) -> str:
        return (
            "columns" if self.im2col == "columns" else str(2 if self.weights.bits == 4 else self.weights.bits)
        )

    @property
    def spare_quads(self) -> int:
        return 0 if self.im2col == "columns" else self.quads - ceil(self.op.matrix.codes.shape[1] / 4)

    @cached_property
    def epilogue(self) -> str:
        """The one of crumb_epilogue.h that writes the outputs, if any can."""
        op, weights, widths = self.op, self.weights, (self.site.inputs[-1].encoding.bits, self.op.result.bits)
        if op.out_channels // op.groups % weights.group_channels or (op.residual_scale and 16 in widths):
            return ""
        if weights.has_lanes and op.matrix.shift == constant("CRUMB_FASTEST_SHIFT") and op.result.bits == 8:
            return f"{weights.bits}{'_residual' * (op.residual_scale != 0)}"
        return f"{'split' if weights.has_lanes else 'wide'}_{op.result.bits}"

    @property
    def has_short_sums(self) -> bool:
        return self.epilogue[:1].isdigit()

    @property
    def counting(self) -> str:
        """When the norms of all the quads must be counted after im2col, which does so only for words."""
        is_limited, is_long = self.weights.limit != NO_LIMIT, 4 * self.quads > constant("CRUMB_TAPS_SUMMED")
        if self.weights.centre or ("bytes" in self.im2col and (is_limited or is_long)):
            return "ALWAYS"
        return "OVER_LIMIT" if self.im2col == "pixels" and is_limited else "NEVER"

    def steps(self) -> dict[str, float]:
        site, op, weights, im2col = self.site, self.op, self.weights, self.im2col
        (rows, columns, _), (inner_rows, inner_columns) = (
            as_image(site.output.shape),
            inner_size(site, op.window),
        )
        tiles, quads, taps = ceil(site.pixels / PIXELS), float(self.quads), prod(op.window.kernel)
        batches = ceil(tiles * quads / self.room)
        if im2col == "columns":  # every row ends with a whole tile, and rows of zeros are skipped
            tiles, batches = (
                rows * ceil(columns / PIXELS),
                rows * ceil(columns / PIXELS / (self.room - quads)),
            )
            quads *= 1 - (op.source.zero == 0) * min(
                sum(op.window.padding[0]) / (rows * op.window.kernel[0]), 0.5
            )
        # Tiles that lie inside one row of the image are gathered more quickly.
        other_tiles = tiles - inner_rows * max(inner_columns - 2, 0) / PIXELS
        each_pass = {"passes": 1, "tiles": tiles, "quads": tiles * quads, "batches": batches}
        if im2col == "columns":
            each_pass["batch_quads"] = batches * quads
        if im2col != "pixels":
            each_pass |= {"rows": rows, "runs": tiles * op.window.kernel[0], "other_tiles": other_tiles}
            each_pass["listed"] = quads if "bytes" in im2col else other_tiles * taps
        if im2col in ("words", "padded_bytes"):
            edges = site.pixels - inner_rows * inner_columns
            each_pass |= {"edges": edges, "edge_quads": edges * quads}
        steps = {f"{im2col}_{name}": self.passes * count for name, count in each_pass.items()}

        groups = tiles * len(weights.levels.bias) / weights.group_channels
        steps |= {f"tile_{self.kernel}": groups * quads, "expanded": self.expanded}
        steps["unpacked"] = weights.levels.levels.size if weights.codes else 0
        return steps | self._after_products(self.passes * tiles, groups, quads)

    def _after_products(self, tiles: int, groups: float, quads: float) -> dict[str, float]:
        """Epilogues, and the chunks that keep the lanes exact."""
        op, weights, limit = self.op, self.weights, self.weights.limit
        norm = (
            op.matrix.codes.shape[1]
            * typical_magnitude(op.source, weights.centre)
            / (1 + bool(weights.centre))
        )
        over = 0 if limit == NO_LIMIT else _ramp(norm / limit)
        chunks = max(1.2 * norm / limit + 0.5, 2)
        apart = over * _ramp(chunks * constant("CRUMB_SHORTEST_CHUNK") / quads)
        chunks = min(chunks, quads / constant("CRUMB_SHORTEST_CHUNK") + 1)
        may_carry = weights.bits == 3 and self.has_short_sums and not weights.centre
        carried = over * may_carry * (1 - _ramp(norm / constant("CRUMB_CARRY_LIMIT")))
        stored = over - carried if self.epilogue else 1
        blocks = 1 if weights.codes else ceil(op.out_channels / op.groups / self.block)
        one_by_one = self.counting == "ALWAYS" or self.spare_quads or not self.epilogue
        return {
            f"epilogue_{self.epilogue}": groups * (1 - stored),
            "residuals": groups * (op.residual_scale != 0),
            "single_tiles": tiles
            if one_by_one
            else tiles * over + self.passes * (self.site.pixels % PIXELS > 0),
            "counted": tiles * quads * {"NEVER": 0, "OVER_LIMIT": over, "ALWAYS": 1}[self.counting],
            "columns_counted": tiles * quads * over * (self.im2col == "columns"),
            "carried_chunks": tiles * carried * chunks,
            "carried_groups": groups * carried * chunks,
            "stored_blocks": tiles * stored * blocks,
            f"stored_outputs_{op.result.bits}": self.site.output.count * stored,
            "stored_chunks": tiles * (over - carried) * chunks * blocks,
            "stored_groups": groups * (over - carried) * chunks,
            "apart": groups * quads * apart,
        }


def _ramp(ratio: float) -> float:
    """The share of tiles that pass a limit, when a typical one is at this ratio to it."""
    return min(max((ratio - 0.5) / 0.7, 0), 1)
