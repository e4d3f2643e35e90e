"""Lowerings of the operators other than convolution. Every core shares them."""

from crumbc.compiler.lower.layers import (
    channel_map,
    elementwise,
    map,
    pool,
    rearrange,
    recurrence,
    resize,
    rows,
    unpack,
)
from crumbc.compiler.lower.site import Kernel

KERNELS: tuple[Kernel, ...] = (
    channel_map.lower,
    elementwise.lower,
    map.lower,
    pool.lower,
    rearrange.lower,
    recurrence.lower,
    resize.lower,
    rows.lower,
    unpack.lower,
)
