"""Lowers bilinear resizing."""

import numpy as np

from crumbc.compiler.lower.program import Call, Table, Value
from crumbc.compiler.lower.site import Site
from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.ops import IntResize

_TAP = np.dtype([(field, "<u2") for field in ("before", "after", "weight")])


def lower(site: Site) -> list[Call] | None:
    op, source = site.node.op, site.inputs[0]
    if not isinstance(op, IntResize):
        return None
    fields: dict[str, Value] = {
        "rows": _taps(op.rows),
        "columns": _taps(op.columns),
        "in": source.buffer.at(),
        "out": site.output.buffer.at(),
        "in_w": source.shape[-2],
        "out_h": len(op.rows),
        "out_w": len(op.columns),
        "channels": source.shape[-1],
    }
    return [site.call(f"crumb_resize_{source.encoding.bits}", "crumb_resize_layer", fields)]


def _taps(taps: Array) -> Table:
    return Table(np.array([tuple(tap) for tap in taps.tolist()], _TAP), ctype="crumb_resize_tap")
