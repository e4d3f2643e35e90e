"""Lowers bilinear resizing."""

import numpy as np

from crumbc.compiler.lower.program import Table, Value
from crumbc.compiler.lower.site import Plans, Site
from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.ops import IntResize

_TAP = np.dtype([(field, "<u2") for field in ("before", "after", "weight")])


def plans(site: Site, op: IntResize) -> Plans:
    source = site.inputs[0]
    fields: dict[str, Value] = {
        "rows": _taps(op.rows),
        "columns": _taps(op.columns),
        **site.places,
        "in_w": source.shape[-2],
        "out_h": len(op.rows),
        "out_w": len(op.columns),
        "channels": source.shape[-1],
    }
    steps = {"pixels": site.pixels, "elements": site.output.count}
    yield [site.call(f"crumb_resize_{source.encoding.bits}", "crumb_resize_layer", fields, steps)]


def _taps(taps: Array) -> Table:
    return Table(np.array([tuple(tap) for tap in taps.tolist()], _TAP), ctype="crumb_resize_tap")
