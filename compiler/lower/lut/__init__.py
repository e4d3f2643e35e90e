"""Kernels for 32-bit cores without SMLAD. docs/kernels.md describes them."""

from crumbc.compiler.lower.channel_padding import pad_channels
from crumbc.compiler.lower.lut import conv_lookup, conv_multiply
from crumbc.compiler.lower.shared import conv_16bit, dense, depthwise
from crumbc.compiler.lower.site import Family

FAMILY = Family(
    (depthwise.lower, dense.lower, conv_lookup.lower, conv_multiply.lower, conv_16bit.lower),
    prepare=lambda graph: pad_channels(graph, 4),
)
