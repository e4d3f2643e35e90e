"""Lowers the widening of a packed image."""

from crumbc.compiler.lower.program import Call, Table, Value
from crumbc.compiler.lower.site import Site
from crumbc.compiler.numerics.window import as_image
from crumbc.compiler.ops.unpack import IntUnpack


def lower(site: Site) -> list[Call] | None:
    op = site.node.op
    if not isinstance(op, IntUnpack):
        return None
    tables = op.values[:1] if (op.values == op.values[0]).all() else op.values
    fields: dict[str, Value] = {
        "values": Table(tables.ravel()),
        "in": site.inputs[0].buffer.at(),
        "out": site.output.buffer.at(),
        "row_values": op.packing.row_values,
        "rows": as_image(site.output.shape)[0],
        "bits": op.packing.bits,
        "tables": len(tables),
    }
    return [site.call("crumb_image_unpack", "crumb_image_unpack_layer", fields)]
