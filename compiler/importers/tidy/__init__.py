"""The last steps of an import, which need to see the whole graph."""

from crumbc.compiler.graph import FloatGraph
from crumbc.compiler.importers.tidy.loops import find_loops
from crumbc.compiler.importers.tidy.normalisation import find_normalisations
from crumbc.compiler.importers.tidy.rebuild import rebuild, without_unused
from crumbc.compiler.importers.tidy.unread_steps import find_unread_steps


def tidy(graph: FloatGraph) -> FloatGraph:
    graph = without_unused(graph)
    for find in (find_loops, find_normalisations, find_unread_steps):
        if substitutes := find(graph):
            graph = rebuild(graph, substitutes)
    return graph
