"""Runs a chain of layers a band of rows at a time, so that the tensors between them never exist whole.

It needs no kernels of its own: a band is an ordinary call, with less height and other padding.
"""

from crumbc.compiler.lower.bands.calls import band_calls, cycles_per_band
from crumbc.compiler.lower.bands.schedule import Chain, Link

__all__ = ["Chain", "Link", "band_calls", "cycles_per_band"]
