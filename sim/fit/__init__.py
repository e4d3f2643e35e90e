"""Fitting a model to a device: the fewest bits that keep its accuracy, within flash and RAM."""

from crumbc.sim.fit.limits import Limits
from crumbc.sim.fit.promise import Promise
from crumbc.sim.fit.search import Fit, Search

__all__ = ["Fit", "Limits", "Promise", "Search"]
