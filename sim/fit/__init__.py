"""Fitting a model to a device: the build that best meets limits on accuracy, flash, RAM and time."""

from crumbc.sim.fit.builder import Build, Builder
from crumbc.sim.fit.frontier import frontier
from crumbc.sim.fit.limits import Budgets, Limits
from crumbc.sim.fit.promise import Promise
from crumbc.sim.fit.search import Fit, search

__all__ = ["Budgets", "Build", "Builder", "Fit", "Limits", "Promise", "frontier", "search"]
