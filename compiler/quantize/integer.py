"""The integer graph of a quantized float graph."""

from dataclasses import replace

from crumbc.compiler.errors import InputError
from crumbc.compiler.graph import FloatGraph, Graph, IntGraph, Node, State
from crumbc.compiler.ops import Rearrange


def to_integer(graph: FloatGraph) -> IntGraph:
    """`graph` must have every tensor's encoding."""
    graph = _with_states_converted(graph)
    encodings, nodes = graph.encodings, []
    for node in graph.nodes:
        inputs = [encodings[name] for name in node.inputs]
        try:
            op = node.op.to_integer(inputs, encodings[node.name], graph.input_shapes(node))
        except ValueError as error:
            raise InputError(f"layer {node.name!r} has no integer form: {error}") from error
        nodes.append(Node(node.name, op, node.inputs))
    states = {name: State(encodings[name].encode(it.initial), it.update) for name, it in graph.states.items()}
    return Graph(graph.inputs, tuple(nodes), graph.outputs, states, encodings)


def _with_states_converted(graph: FloatGraph) -> FloatGraph:
    """A state takes its update's stored values as they are, so another encoding needs a copy between them."""
    nodes, states, encodings = list(graph.nodes), dict(graph.states), dict(graph.encodings)
    for name, state in graph.states.items():
        if encodings[state.update] != encodings[name]:
            (positions,) = Rearrange.positions(graph.shapes[name])
            nodes.append(Node(f"{name}/converted", Rearrange(positions), (state.update,)))
            states[name], encodings[nodes[-1].name] = State(state.initial, nodes[-1].name), encodings[name]
    return replace(graph, nodes=tuple(nodes), states=states, encodings=encodings)
