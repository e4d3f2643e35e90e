"""Lowerings of the operators other than convolution. Every core shares them."""

from crumbc.compiler.lower.site import Kernel

KERNELS: tuple[Kernel, ...] = ()
