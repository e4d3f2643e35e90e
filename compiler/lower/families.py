"""The one list of kernel families. A core's profile names its family."""

from crumbc.compiler.lower import dual, layers, lut, small, vector
from crumbc.compiler.lower.shared import conv_general
from crumbc.compiler.lower.site import Kernel

FAMILIES = {"dual": dual.FAMILY, "lut": lut.FAMILY, "small": small.FAMILY, "vector": vector.FAMILY}


def kernels_of(family: str) -> tuple[Kernel, ...]:
    """A family's own kernels, then those that every core shares."""
    return (*FAMILIES[family].kernels, *layers.KERNELS, conv_general.lower)
