"""Fitting a model to a device: the fewest bits that keep its accuracy, within flash and RAM."""

from crumbc.sim.fit.limits import Limits
from crumbc.sim.fit.loss import Loss
from crumbc.sim.fit.search import Fit, Search

__all__ = ["Fit", "Limits", "Loss", "Search"]
