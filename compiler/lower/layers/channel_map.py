"""Lowers a function between scaled channels to the kernels of `crumb_channel_map.h`."""

from crumbc.compiler.lower.program import Buffer, Call, Overlap, Table, Value
from crumbc.compiler.lower.site import Site
from crumbc.compiler.ops import IntChannelMap

_TABULATED_FROM = 512  # pixels: a table costs 256 results, and a look-up a quarter of one


def lower(site: Site) -> list[Call] | None:
    op, source, output = site.node.op, site.inputs[0], site.output
    if not isinstance(op, IntChannelMap):
        return None
    pixels, widths = output.count // len(op.channels), {source.encoding.bits, output.encoding.bits}
    fields: dict[str, Value] = {
        "channels": Table(op.channels, ctype="crumb_map_channel"),
        "curves": Table(op.curves.ravel()),
        "in": source.buffer.at(),
        "out": output.buffer.at(),
        "pixels": pixels,
        "channel_count": len(op.channels),
        "in_bits": source.encoding.bits,
        "out_bits": output.encoding.bits,
    }
    function = "crumb_channel_map_8" if widths == {8} else "crumb_channel_map"
    if widths == {8} and pixels >= _TABULATED_FROM and not site.frugal:
        function, fields["table"] = "crumb_channel_map_tabulated", Buffer(256).at()
    overlaps = (Overlap(output.buffer, source.buffer, exact=True),) if len(widths) == 1 else ()
    return [site.call(function, "crumb_channel_map_layer", fields, overlaps)]
