"""Lowers functions of one value to the tables of `crumb_map.h`."""

from crumbc.compiler.lower.program import Call, Table, Value
from crumbc.compiler.lower.site import Site
from crumbc.compiler.ops import IntCurve, IntMap
from crumbc.compiler.ops.map import segment_bits


def lower(site: Site) -> list[Call] | None:
    op, output = site.node.op, site.output
    if not isinstance(op, IntMap | IntCurve):
        return None
    fields: dict[str, Value] = {
        "in": site.inputs[0].buffer.at(),
        "out": output.buffer.at(),
        "count": output.count,
    }
    if isinstance(op, IntCurve):
        function, record = "crumb_curve", "crumb_curve_layer"
        fields |= {
            "points": Table(op.points),
            "segment_bits": segment_bits(op.points),
            "out_bits": output.encoding.bits,
        }
    elif output.encoding.bits == 16:
        function, record = "crumb_map_widening", "crumb_curve_layer"
        fields["points"] = Table(op.table)
    else:
        function, record = "crumb_map", "crumb_map_layer"
        fields["table"] = Table(op.table)
    return [site.call(function, record, fields, (site.in_order(),))]
