"""State that a model takes as an input and gives back as an output."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import prod

import numpy as np

from crumbc.compiler.errors import InputError
from crumbc.compiler.graph.structure import FloatGraph, Graph, Node, State
from crumbc.compiler.ops import Operator, Rearrange, Reshape


def with_state(graph: FloatGraph, pairs: Mapping[str, str]) -> FloatGraph:
    """Makes each of these inputs a state, which starts at zero and takes that output after each run."""
    nodes, states = list(graph.nodes), dict(graph.states)
    for name, label in pairs.items():
        for given, side, known in ((name, "input", graph.inputs), (label, "output", graph.outputs)):
            if given not in known:
                raise InputError(
                    f"--state names the {side} {given!r}, and the model's {side}s are "
                    f"{', '.join(map(repr, known))}. Write it as INPUT=OUTPUT."
                )
        shape, update = graph.inputs[name], graph.outputs[label]
        if prod(shape) != prod(graph.shapes[update]):
            raise InputError(
                f"--state pairs the input {name!r} of shape {shape} with the output {label!r} of shape "
                f"{graph.shapes[update]}. Pair it with an output of its own size."
            )
        if shape != graph.shapes[update]:
            nodes.append(Node(f"{name}/next", Reshape(shape), (update,)))
            update = nodes[-1].name
        states[name] = State(np.zeros(shape, np.float32), update)
    inputs = {name: shape for name, shape in graph.inputs.items() if name not in pairs}
    if not inputs:
        raise InputError("--state names every input of the model. Leave the one that carries the signal.")
    # A model whose only result is its state, such as a bare recurrent cell, goes on giving it.
    outputs = {label: it for label, it in graph.outputs.items() if label not in pairs.values()}
    return replace(graph, inputs=inputs, nodes=tuple(nodes), outputs=outputs or graph.outputs, states=states)


def fed_back(graph: Graph[Operator]) -> list[list[str]]:
    """Inputs and outputs among which a caller may copy state, in groups of one shape.

    No file says which output feeds which input, so a group holds all that could be meant.
    """
    groups: dict[tuple[int, ...], dict[str, None]] = {}
    for name, shape in graph.inputs.items() if len(graph.inputs) > 1 else ():
        sizes = _squeezed(shape)
        outputs = [it for it in graph.outputs.values() if _squeezed(graph.shapes[it]) == sizes]
        if outputs:
            groups.setdefault(sizes, {}).update(dict.fromkeys([name, *outputs]))
    # With one output, two inputs of its shape are more likely two signals than a signal and a state.
    return [list(group) for group in groups.values() if len(graph.outputs) > 1 or len(group) == 2]


def closed_loop(graph: FloatGraph, groups: Sequence[Sequence[str]]) -> FloatGraph:
    """A guess at how a caller feeds these groups back: the last input from the last output, and so on."""
    pairs: dict[str, str] = {}
    for group in groups:
        inputs = [name for name in graph.inputs if name in group]
        labels = [label for label, tensor in graph.outputs.items() if tensor in group]
        pairs |= zip(reversed(inputs), reversed(labels), strict=False)
    if len(pairs) == len(graph.inputs):
        del pairs[next(iter(graph.inputs))]
    return with_state(graph, pairs)


def on_feedback_loops(graph: FloatGraph) -> set[str]:
    """The tensors through which a state's old values change its new ones. Their rounding builds up."""
    loops: set[str] = set()
    for name, state in graph.states.items():
        between = graph.downstream_of({name}) & graph.upstream_of({state.update})
        # A queue of past frames only copies.
        if any(not isinstance(graph.writers[it].op, Rearrange | Reshape) for it in between - {name}):
            loops |= between
    return loops


def _squeezed(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(size for size in shape if size != 1)
