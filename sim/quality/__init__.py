"""How close a compiled model comes to the float one, and where it strays."""

from crumbc.sim.quality.bulk import layer_errors, simulate_graph
from crumbc.sim.quality.judge import Judge, Quality, refuse_near_chance

__all__ = ["Judge", "Quality", "layer_errors", "refuse_near_chance", "simulate_graph"]
