"""Lowers the widening of a packed image."""

from crumbc.compiler.lower.program import Table, Value
from crumbc.compiler.lower.site import Plans, Site
from crumbc.compiler.numerics.window import as_image
from crumbc.compiler.ops.unpack import IntUnpack


def plans(site: Site, op: IntUnpack) -> Plans:
    tables = op.values[:1] if (op.values == op.values[0]).all() else op.values
    fields: dict[str, Value] = {
        "values": Table(tables.ravel()),
        **site.places,
        "row_values": op.packing.row_values,
        "rows": as_image(site.output.shape)[0],
        "bits": op.packing.bits,
        "tables": len(tables),
    }
    yield [
        site.call("crumb_image_unpack", "crumb_image_unpack_layer", fields, {"elements": site.output.count})
    ]
