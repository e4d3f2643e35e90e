"""How close a compiled model comes to the float one, and where it strays."""

from crumbc.sim.quality.bulk import simulate_graph
from crumbc.sim.quality.judge import Judge, Quality, refuse_near_chance
from crumbc.sim.quality.losses import Loss

__all__ = ["Judge", "Loss", "Quality", "refuse_near_chance", "simulate_graph"]
