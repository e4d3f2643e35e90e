"""Fitting a RAM budget."""

import pytest

from crumbc.compiler.lower import FAMILIES
from crumbc.compiler.memory import fit_memory
from crumbc.compiler.ops import Pool
from tests.support.differential import check_program
from tests.support.random_layers import LayerNet

LARGEST_MAP = 48 * 24 * 32


def residual_net():
    net = LayerNet(samples=1)
    x = net.conv(net.input((48, 24, 1)), 16, (3, 3))
    wide = net.conv(net.conv(x, 32), 32, (3, 3), groups=32)
    x = net.conv(net.conv(wide, 16, residual=[x]), 16, (3, 3), (2, 2))
    net.conv(net.add(Pool.over(net.shape(x)), x), 4)
    return net.graph()


@pytest.mark.parametrize("family", FAMILIES)
def test_a_budget_below_the_largest_tensor_is_met(family):
    graph = residual_net()
    program, arena = fit_memory(graph, family, LARGEST_MAP // 2)
    assert arena.size <= LARGEST_MAP // 2
    check_program(graph, program)


def test_a_looser_budget_needs_fewer_calls_and_none_needs_fewest():
    graph = residual_net()
    plain, roomy = (fit_memory(graph, "vector", budget)[0] for budget in (None, 10**6))
    loose, tight = (fit_memory(graph, "vector", budget)[0] for budget in (LARGEST_MAP, LARGEST_MAP // 3))
    assert len(plain.calls) == len(roomy.calls) < len(loose.calls) < len(tight.calls)


def test_an_impossible_budget_gives_the_smallest_arena():
    graph = residual_net()
    assert (
        100
        < fit_memory(graph, "vector", 100)[1].size
        <= fit_memory(graph, "vector", LARGEST_MAP // 3)[1].size
    )
