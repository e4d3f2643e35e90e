"""Kernels for cores with SMLAD."""

from functools import partial

from crumbc.compiler.lower.channel_padding import pad_channels
from crumbc.compiler.lower.dual import conv, dense, depthwise
from crumbc.compiler.lower.site import Family

FAMILY = Family((depthwise.lower, dense.lower, conv.lower), partial(pad_channels, unit=4))
