"""Memory planning: gives every buffer of a program its place in one arena."""

from crumbc.compiler.memory.arena import Arena, Block, plan_memory
from crumbc.compiler.memory.budget import fit_memory

__all__ = ["Arena", "Block", "fit_memory", "plan_memory"]
