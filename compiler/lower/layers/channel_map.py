"""Lowers a function between scaled channels to the kernels of `crumb_channel_map.h`."""

from crumbc.compiler.lower.program import Buffer, Overlap, Table, Value
from crumbc.compiler.lower.site import Plans, Site
from crumbc.compiler.ops import IntChannelMap
from crumbc.runtime_c import constant


def plans(site: Site, op: IntChannelMap) -> Plans:
    source, output = site.inputs[0], site.output
    assert op.curves.shape[-1] == (2**16 >> constant("CRUMB_CHANNEL_SEGMENT_BITS")) + 1
    pixels, widths = output.count // len(op.channels), {source.encoding.bits, output.encoding.bits}
    fields: dict[str, Value] = {
        "channels": Table(op.channels, ctype="crumb_map_channel"),
        "curves": Table(op.curves.ravel()),
        **site.places,
        "pixels": pixels,
        "channel_count": len(op.channels),
        "in_bits": source.encoding.bits,
        "out_bits": output.encoding.bits,
    }
    overlaps = (Overlap(output.buffer, source.buffer, exact=True),) if len(widths) == 1 else ()
    steps = {"channels": len(op.channels), "elements": output.count}
    function = "crumb_channel_map_8" if widths == {8} else "crumb_channel_map"
    yield [site.call(function, "crumb_channel_map_layer", fields, steps, overlaps)]
    if widths == {8}:
        fields = fields | {"table": Buffer(256).at()}
        yield [site.call("crumb_channel_map_tabulated", "crumb_channel_map_layer", fields, steps, overlaps)]
