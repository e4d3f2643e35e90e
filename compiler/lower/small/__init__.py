"""The one kernel for the smallest parts: 8-bit cores, and those without a multiplier."""

from crumbc.compiler.lower.site import Family
from crumbc.compiler.lower.small import conv

FAMILY = Family((conv.lower,))
