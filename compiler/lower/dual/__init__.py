"""Kernels for cores with SMLAD."""

from crumbc.compiler.lower.site import Family

FAMILY = Family(())
