"""Memory planning: gives every buffer of a program its place in one arena."""

from crumbc.compiler.memory.arena import Arena, plan_memory

__all__ = ["Arena", "plan_memory"]
