"""What the convolutions on strips of eight pixels share: the fields of a `crumb_strip_layer`."""

from dataclasses import dataclass
from functools import cached_property
from math import ceil, prod

import numpy as np

from crumbc.compiler.lower.packing import even_split, pad_axis, round_up, short_channels
from crumbc.compiler.lower.program import Buffer, Call, Overlap, Symbol, Table, Value
from crumbc.compiler.lower.site import Site
from crumbc.compiler.lower.windows import geometry, inner_size, window_lead
from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.numerics.window import Window, as_image
from crumbc.compiler.ops import IntConv
from crumbc.runtime_c import constant

PIXELS = constant("CRUMB_STRIP_PIXELS")
NARROW_ROW_BYTES, WIDE_ROW_BYTES = constant("CRUMB_NARROW_ROW_BYTES"), constant("CRUMB_WIDE_ROW_BYTES")
BLOCKS = (128, 48)  # the most channels that are computed together; each block packs the inputs again

_UINT16_MAX = 65535


@dataclass(frozen=True)
class Strips:
    site: Site
    op: IntConv

    @staticmethod
    def of(site: Site, op: IntConv) -> "Strips | None":
        if op.source.bits != 8:
            return None
        strips = Strips(site, op)
        fits = strips.quads <= _UINT16_MAX and (strips.depth % 4 == 0 or strips.taps.max() <= _UINT16_MAX)
        return strips if fits else None

    @property
    def depth(self) -> int:
        return self.op.in_channels // self.op.groups

    @property
    def quads(self) -> int:
        return round_up(self.op.matrix.codes.shape[1], 4) // 4

    def _padding_bytes(self) -> int:
        """How far the windows would reach past either end of the input, if they were read as they lie."""
        _, width, channels = as_image(self.site.inputs[0].shape)
        rows, columns = self.op.window.padding
        return (max(rows) * width + max(columns)) * channels

    @cached_property
    def taps(self) -> Array:
        """Where each input lies from its window's corner, filled up to whole quads."""
        _, width, channels = as_image(self.site.inputs[0].shape)
        ky, kx, channel = np.indices((*self.op.window.kernel, self.depth)).reshape(3, -1)
        down, across = self.op.window.dilation
        places = (ky * down * width + kx * across) * channels + channel
        return pad_axis(places, 0, 4)

    @cached_property
    def _channels(self) -> dict[str, Value]:
        return short_channels(self.op.matrix.scale, self.op.matrix.offset, self.op.matrix.bias)

    @cached_property
    def _lead(self) -> int:
        lead, pixels = window_lead(self.site, self.op.window, PIXELS, gathered=True), self.site.pixels
        if pixels > PIXELS and pixels % PIXELS:  # the first strip writes more than its share
            return max(lead, PIXELS * self.site.output.size // pixels)
        return lead

    @property
    def _im2col(self) -> str:
        are_pixels = self.op.window == Window() and self.site.pixels >= PIXELS
        return "patches" if self.depth % 4 else "pixels" if are_pixels else "windows"

    def blocks(self, most: int, row_bytes: int) -> list[slice]:
        """The channels that are computed together, when each takes this much scratch."""
        channels = self.op.out_channels
        size = channels // self.op.groups
        if self.op.groups == 1:
            even = even_split(channels, most)
            # With several blocks the output cannot overwrite the input. All its bands must choose alike.
            size = even if (channels - even) * row_bytes > self.site.whole_input_bytes else channels
        return [slice(first, first + size) for first in range(0, channels, size)]

    def fields(
        self, blocks: list[slice], wide: bool, chunk_quads: int, packed_bytes: int, scratch: Buffer
    ) -> dict[str, Value]:
        """All but `weights`, `excess` and `origin`, which are the method's."""
        site, op, matrix = self.site, self.op, self.op.matrix
        patched, block_channels = self.depth % 4 != 0, blocks[0].stop
        residual_bits = site.inputs[1].encoding.bits if len(site.inputs) > 1 else 0
        return {
            "shape": geometry(site, op.window),
            "block_channels": block_channels,
            "depth": self.depth,
            "quads": self.quads,
            "chunk_quads": chunk_quads,
            "in_zero": op.source.zero,
            "shift": matrix.shift,
            "out_bits": op.result.bits,
            "residual_bits": residual_bits,
            "channels": self._channels,
            "taps": Table(self.taps.astype(np.uint16)) if patched else 0,
            "im2col": Symbol(f"crumb_strip_im2col_{self._im2col}"),
            "epilogue": self._epilogue(wide, residual_bits),
            "residual_scale": op.residual_scale,
            **site.places,
            "residual": site.inputs[-1].buffer.at(),
            "rows": scratch.extend(block_channels * (WIDE_ROW_BYTES if wide else NARROW_ROW_BYTES)),
            "spare": scratch.extend(PIXELS * 4 * self.quads if patched else self.depth),
            "packed": scratch.extend(packed_bytes),
        }

    def _epilogue(self, wide: bool, residual_bits: int) -> Value:
        kind = {(8, 0): "", (8, 8): "_add", (16, 0): "_16"}.get((self.op.result.bits, residual_bits))
        if kind is None or self.site.pixels < PIXELS:
            return 0
        return Symbol(f"crumb_strip_epilogue_{'wide' if wide else 'narrow'}{kind}")

    def call(
        self,
        function: str,
        fields: dict[str, Value],
        blocks: list[slice],
        chunks: int,
        each_row: dict[str, float],
    ) -> Call:
        """`each_row` counts the method's steps for one channel of one strip."""
        site, op, im2col = self.site, self.op, self._im2col
        (source, *residuals), output = site.inputs, site.output
        overlaps = [
            Overlap(output.buffer, it.buffer, exact=True) for it in residuals if it.size == output.size
        ]
        overlaps += [Overlap(output.buffer, source.buffer, self._lead)] if len(blocks) == 1 else []

        strips, taps = ceil(site.pixels / PIXELS), prod(op.window.kernel)
        edges = site.pixels - prod(inner_size(site, op.window))
        each_block: dict[str, float] = {"blocks": 1, "chunks": strips * chunks, f"{im2col}_strips": strips}
        each_block |= {f"{im2col}_quads": strips * self.quads, f"{im2col}_edges": edges}
        if im2col == "windows":
            each_block |= {"runs": strips * op.window.kernel[0], "edge_taps": min(edges, strips) * taps}
        steps = {name: len(blocks) * count for name, count in each_block.items()}
        steps |= {name: strips * op.out_channels * count for name, count in each_row.items()}
        steps |= {"channels": op.out_channels, "residuals": len(residuals) * output.count}
        is_quick = self._epilogue(True, residuals[0].encoding.bits if residuals else 0)
        steps[f"outputs_{op.result.bits if is_quick else 'any'}"] = output.count
        margin = self._padding_bytes() if self.depth % 4 else 0
        return site.call(function, f"{function}_layer", fields, steps, tuple(overlaps), margin)
