"""Index maps as strided blocks."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crumbc.compiler.lower import lower
from crumbc.compiler.lower.layers.blocks import find_blocks
from tests.support.random_layers import LayerNet


def pairs_of(blocks):
    return sorted(
        pair for block in blocks for pair in zip(block.positions("out"), block.positions("a"), strict=True)
    )


@given(st.dictionaries(st.integers(0, 40), st.integers(0, 6), min_size=1))
def test_blocks_visit_each_pair_once(mapping):
    pairs = sorted(mapping.items())
    assert pairs_of(find_blocks(*np.transpose(pairs))) == pairs


@pytest.mark.parametrize(
    ("move", "most"),
    [
        (lambda x: x.transpose(2, 0, 1), 1),
        (lambda x: x[3:-2:2, ::-1, 1:4], 1),
        (lambda x: x.reshape(30, 40, 2, 2, 3).transpose(0, 2, 1, 3, 4), 3),
        (lambda x: x.repeat(2, 0).repeat(2, 1), 6),
        (lambda x: x[..., :1].repeat(3, 0).repeat(3, 1), 6),
        (lambda x: np.pad(x, [(2, 2), (2, 2), (0, 0)], "reflect"), 12),
    ],
)
def test_regular_maps_need_few_blocks(move, most):
    index = move(np.arange(30 * 40 * 12).reshape(30, 40, 12)).ravel()
    blocks = find_blocks(np.arange(index.size), index)
    assert pairs_of(blocks) == list(enumerate(index))
    assert len(blocks) <= most


def test_an_aligned_slice_needs_no_call():
    net = LayerNet()
    net.move(lambda x: x[2:5], net.input((8, 6)))
    assert not lower(net.graph(), "vector").calls
