"""Lowers convolutions of 16-bit inputs to `crumb_conv_16bit`."""

from math import prod

import numpy as np

from crumbc.compiler.lower.program import Buffer, Call, Value
from crumbc.compiler.lower.shared import conv_general
from crumbc.compiler.lower.site import Site
from crumbc.compiler.ops import IntConv


def lower(site: Site) -> list[Call] | None:
    op = site.node.op
    if not isinstance(op, IntConv) or op.source.bits != 16 or not (general := conv_general.lower(site)):
        return None
    pixels = 4 if prod(site.output.shape[:-1]) > 1 and not site.frugal else 1
    largest_product = max(int(np.abs(op.matrix.codebook.astype(np.int64)).max()), 1) << 15
    fields: dict[str, Value] = {
        "general": general[0].record.fields,
        "patches": Buffer(2 * pixels * op.matrix.codes.shape[1]).at(),
        "run": (2**31 - 1) // largest_product,
        "pixels": pixels,
    }
    return [site.call("crumb_conv_16bit", "crumb_conv_16bit_layer", fields)]
