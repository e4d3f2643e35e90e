"""How close a compiled model comes to the float one, and where it strays."""

from crumbc.sim.quality.bulk import simulate_graph
from crumbc.sim.quality.evaluator import Evaluator, Quality, refuse_near_chance
from crumbc.sim.quality.losses import Loss

__all__ = ["Evaluator", "Loss", "Quality", "refuse_near_chance", "simulate_graph"]
