"""What the convolutions on strips of eight pixels share: the fields of a `crumb_strip_layer`."""

from dataclasses import dataclass, field
from math import prod

import numpy as np

from crumbc.compiler.lower.packing import geometry, round_up, short_channels
from crumbc.compiler.lower.program import At, Buffer, Overlap, Symbol, Table, Value
from crumbc.compiler.lower.site import Site, window_lead
from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.numerics.window import Window, as_image
from crumbc.compiler.ops import IntConv

PIXELS = 8
NARROW_ROW_BYTES, WIDE_ROW_BYTES = 28, 44

_UINT16_MAX = 65535
_BLOCK_CHANNELS, _FRUGAL_BLOCK_CHANNELS = 128, 48  # each block spreads the inputs again


@dataclass(frozen=True)
class Strips:
    site: Site
    op: IntConv
    scratch: Buffer = field(default_factory=lambda: Buffer(0))

    @staticmethod
    def of(site: Site) -> "Strips | None":
        op = site.node.op
        if not isinstance(op, IntConv) or op.source.bits != 8:
            return None
        strips = Strips(site, op)
        fits = strips.quads <= _UINT16_MAX and (strips.depth % 4 == 0 or strips.taps().max() <= _UINT16_MAX)
        return strips if fits else None

    @property
    def depth(self) -> int:
        return self.op.in_channels // self.op.groups

    @property
    def quads(self) -> int:
        return round_up(self.op.matrix.codes.shape[1], 4) // 4

    @property
    def pixels(self) -> int:
        return prod(self.site.output.shape[:-1])

    def _padding_bytes(self) -> int:
        """How far the windows would reach past either end of the input, if they were read as they lie."""
        _, width, channels = as_image(self.site.inputs[0].shape)
        rows, columns = self.op.window.padding
        return (max(rows) * width + max(columns)) * channels

    def take_scratch(self, size: int) -> At:
        """One buffer for all is easier to place than several. `size` is whole words."""
        self.scratch.size += size
        return self.scratch.at(self.scratch.size - size)

    def taps(self) -> Array:
        """Where each input lies from its window's corner, filled up to whole quads."""
        _, width, channels = as_image(self.site.inputs[0].shape)
        ky, kx, channel = np.indices((*self.op.window.kernel, self.depth)).reshape(3, -1)
        down, across = self.op.window.dilation
        places = (ky * down * width + kx * across) * channels + channel
        return np.pad(places, (0, -len(places) % 4))

    def blocks(self, row_bytes: int) -> list[slice]:
        """The channels that are computed together, when each takes this much scratch."""
        channels = self.op.out_channels
        size = channels // self.op.groups
        if self.op.groups == 1:
            count = -(-channels // (_FRUGAL_BLOCK_CHANNELS if self.site.frugal else _BLOCK_CHANNELS))
            even = -(-channels // count)
            # With several blocks the output cannot overwrite the input. All its bands must choose alike.
            input_bytes = prod(self.site.graph.shapes[self.site.node.inputs[0]])
            size = even if (channels - even) * row_bytes > input_bytes else channels
        return [slice(first, first + size) for first in range(0, channels, size)]

    def fields(
        self, blocks: list[slice], wide: bool, chunk_quads: int, spread_bytes: int
    ) -> dict[str, Value]:
        """All but `weights`, `excess` and `origin`, which are the method's."""
        site, op, matrix = self.site, self.op, self.op.matrix
        patched, block_channels = self.depth % 4 != 0, blocks[0].stop
        residual_bits = site.inputs[1].encoding.bits if len(site.inputs) > 1 else 0
        are_pixels = op.window == Window() and self.pixels >= PIXELS
        feeder = "patches" if patched else "pixels" if are_pixels else "windows"
        if patched:
            source = site.inputs[0].buffer
            source.margin = max(source.margin, self._padding_bytes())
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
            "channels": short_channels(matrix.scale, matrix.offset, matrix.bias),
            "taps": Table(self.taps().astype(np.uint16)) if patched else 0,
            "im2col": Symbol(f"crumb_strip_im2col_{feeder}"),
            "epilogue": self._output_stage(wide, residual_bits),
            "residual_scale": op.residual_scale,
            "in": site.inputs[0].buffer.at(),
            "out": site.output.buffer.at(),
            "residual": site.inputs[-1].buffer.at(),
            "rows": self.take_scratch(block_channels * (WIDE_ROW_BYTES if wide else NARROW_ROW_BYTES)),
            "spare": self.take_scratch(PIXELS * 4 * self.quads if patched else self.depth),
            "packed": self.take_scratch(spread_bytes),
        }

    def _output_stage(self, wide: bool, residual_bits: int) -> Value:
        kind = {(8, 0): "", (8, 8): "_add", (16, 0): "_16"}.get((self.op.result.bits, residual_bits))
        if kind is None or self.pixels < PIXELS:
            return 0
        return Symbol(f"crumb_strip_epilogue_{'wide' if wide else 'narrow'}{kind}")

    def overlaps(self, blocks: list[slice]) -> tuple[Overlap, ...]:
        (source, *residuals), output = self.site.inputs, self.site.output
        found = [Overlap(output.buffer, it.buffer, exact=True) for it in residuals if it.size == output.size]
        if len(blocks) == 1:
            lead = window_lead(self.site, self.op.window, PIXELS, gathered=True)
            if self.pixels > PIXELS and self.pixels % PIXELS:  # the first strip writes more than its share
                lead = max(lead, PIXELS * output.size // self.pixels)
            found.append(Overlap(output.buffer, source.buffer, lead))
        return tuple(found)


def even_split(count: int, most: int) -> int:
    """The size of the fewest nearly equal parts of at most `most`."""
    return -(-count // -(-count // most))
