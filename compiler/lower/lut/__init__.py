"""Kernels for 32-bit cores without SMLAD."""

from crumbc.compiler.lower.site import Family

FAMILY = Family(())
