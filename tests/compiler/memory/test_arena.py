"""The planner on programs written by hand, where the least size can be worked out."""

from dataclasses import replace
from itertools import pairwise, product

import pytest

from crumbc.compiler.graph import Graph, Node
from crumbc.compiler.lower.program import Buffer, Call, Overlap, Program, Record
from crumbc.compiler.memory import fit_memory, plan_memory
from crumbc.compiler.ops import IntReshape, Map, X
from tests.support.random_layers import LayerNet

ONE_IN_ONE_OUT = Graph({"in": (1,)}, (Node("out", IntReshape((1,)), ("in",)),), {"out": "out"})


def step(output, *inputs, overlaps=(), scratch=()):
    fields = {"buffers": [buffer.at() for buffer in (output, *inputs, *scratch)]}
    return Call("layer", "f", Record("r", fields), tuple(overlaps), (output, *inputs), (output, *scratch))


def plan(source, result, *calls):
    return plan_memory(Program(ONE_IN_ONE_OUT, list(calls), {"in": source, "out": result}))


def chain(sizes, lead=None, exact=False):
    buffers = [Buffer(size) for size in sizes]
    calls = [
        step(b, a, overlaps=[] if lead is None else [Overlap(b, a, lead, exact)])
        for a, b in pairwise(buffers)
    ]
    return plan(buffers[0], buffers[-1], *calls)


@pytest.mark.parametrize(
    ("sizes", "lead", "exact", "least"),
    [
        ([100, 200, 100, 200, 100], None, False, 300),
        ([60, 40, 60, 40, 40, 60], None, False, 100),
        ([100] * 5, 0, False, 100),
        ([100] * 5, 10, False, 148),  # leads round up to words, and add up
        ([100] * 40, 12, False, 200),  # until starting afresh is better
        ([100, 100], 8, True, 108),
        ([100, 100], 6, True, 200),
        ([400, 40, 400], -360, False, 400),
    ],
)
def test_chains_get_their_least_size(sizes, lead, exact, least):
    assert chain(sizes, lead, exact).size == least


def test_an_input_that_is_needed_later_is_not_overwritten():
    x, y, z = Buffer(100), Buffer(100), Buffer(100)
    arena = plan(
        x, z, step(y, x, overlaps=[Overlap(y, x)]), step(z, x, y, overlaps=[Overlap(z, x), Overlap(z, y)])
    )
    assert arena.size == 200
    assert arena.occupancy == [200, 200]


def test_scratch_and_margins_get_room():
    x, y, scratch = Buffer(100), Buffer(100), Buffer(50)
    arena = plan(x, y, replace(step(y, x, overlaps=[Overlap(y, x)], scratch=[scratch]), margins=((x, 6),)))
    assert 6 <= arena.offsets[x] <= arena.size - 106
    assert arena.occupancy[0] >= 152
    assert arena.size <= 168


def test_a_result_takes_the_room_of_an_input_band_by_band():
    x, y = Buffer(400), Buffer(400)
    arena = plan(x, y, *(step(y.view(start, 100), x.view(start, 100)) for start in range(0, 400, 100)))
    assert (arena.size, arena.offsets[y], arena.offsets[x]) == (500, 0, 100)


def test_state_that_the_caller_copies_lies_apart_from_the_inputs():
    net = LayerNet()
    x, hidden, cell = (net.input(shape) for shape in ((8,), (64,), (64,)))
    graph = net.graph(*(net.add(Map(X * X), it) for it in (x, cell, hidden)))
    program, arena = fit_memory(graph, "vector", None)
    starts = {name: arena.offsets[buffer] for name, buffer in program.tensors.items()}
    for output, source in product(graph.outputs, graph.inputs):
        ends = [starts[it] + graph.shapes[it][0] for it in (output, source)]
        assert min(ends) <= max(starts[output], starts[source])
