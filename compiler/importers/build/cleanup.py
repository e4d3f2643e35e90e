"""The last steps of an import, which need to see the whole graph."""

from dataclasses import replace

from crumbc.compiler.graph import FloatGraph


def clean(graph: FloatGraph) -> FloatGraph:
    return without_unused(graph)


def without_unused(graph: FloatGraph) -> FloatGraph:
    """Without the nodes and states that no output depends on."""
    needed, pending = set(graph.inputs), list(graph.outputs.values())
    while pending:
        if (name := pending.pop()) not in needed:
            needed.add(name)
            if name in graph.writers:
                pending += graph.writers[name].inputs
            elif name in graph.states:
                pending.append(graph.states[name].update)
    return replace(
        graph,
        nodes=tuple(node for node in graph.nodes if node.name in needed),
        states={name: state for name, state in graph.states.items() if name in needed},
        encodings={name: encoding for name, encoding in graph.encodings.items() if name in needed},
    )
