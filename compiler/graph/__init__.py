"""The graph that flows through the pipeline, first of float operators and then of integer ones."""

from crumbc.compiler.graph.execute import evaluate, evaluate_integer, predict
from crumbc.compiler.graph.structure import FloatGraph, Graph, IntGraph, Node, State

__all__ = ["FloatGraph", "Graph", "IntGraph", "Node", "State", "evaluate", "evaluate_integer", "predict"]
