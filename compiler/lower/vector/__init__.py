"""Kernels for the host and other cores whose C compiler vectorises."""

from crumbc.compiler.lower.site import Family
from crumbc.compiler.lower.vector import conv

FAMILY = Family((conv.lower,))
