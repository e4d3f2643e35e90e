"""Kernels for cores with SMLAD. docs/kernels.md describes them."""

from functools import partial

from crumbc.compiler.lower.channel_padding import pad_channels
from crumbc.compiler.lower.dual import conv, dense, depthwise
from crumbc.compiler.lower.shared import conv_16bit
from crumbc.compiler.lower.shared import depthwise as portable_depthwise
from crumbc.compiler.lower.site import Family

FAMILY = Family(
    (depthwise.lower, portable_depthwise.lower, dense.lower, conv.lower, conv_16bit.lower),
    prepare=partial(pad_channels, unit=4),
)
