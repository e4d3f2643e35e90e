"""Each operator's integer form against its float meaning."""

import numpy as np
import pytest

from crumbc.compiler.numerics.encoding import ChannelScales, Encoding
from crumbc.compiler.ops import (
    Add,
    Affine,
    ChannelMap,
    IntReshape,
    Map,
    Multiply,
    Pool,
    Rearrange,
    Recurrence,
    Softmax,
    X,
    call,
)
from tests.support.random_layers import GROUPS, LayerNet, layer_net


def errors(net):
    """Each node's worst error as a share of its output's range, given inputs that are rounded to the step."""
    for node in net.nodes:
        stored = [net.encodings[name].encode(net.values[name]) for name in node.inputs]
        result = net.encodings[node.name]
        error = np.abs(result.decode(node.op.run(*stored)) - net.values[node.name]).max()
        yield node, error / result.scale / 2**result.bits


@pytest.mark.parametrize("group", [group for group in GROUPS if group != "loops"])
def test_errors_stay_within_a_step_at_8_bits_and_a_thousandth_at_16(group):
    net = layer_net([group])
    for node, error in errors(net):
        assert error <= (1.05 / 256 if net.encodings[node.name].bits == 8 else 0.001), node.name


def test_loops_stay_close_to_float():
    for node, error in errors(layer_net(["loops"], [(16, 16), (16, 8)])):
        assert error < 0.02, node.name


def test_a_long_sequence_keeps_a_large_cell():
    net, always = LayerNet(), np.repeat(np.float32([8, 12, 3, 0]), 2)
    net.add(
        Recurrence(np.zeros((8, 2), np.float32), always, sequence=False, with_cell=True),
        net.input((100, 8), 16, 0.1),
    )
    ((node, error),) = errors(net)
    assert net.values[node.name].max() > 95
    assert error < 0.02


def test_a_change_of_scale_costs_nothing():
    source = Encoding(0.1, 7)
    result = Map(X * 3).encoding([source], (-1, 20), 8)
    assert isinstance(Map(X * 3).to_integer([source], result, [(4,)]), IntReshape)
    assert result.decode(np.array(17)) == pytest.approx(3)


def test_a_function_is_continued_past_its_domain():
    source, result = Encoding(0.1, 100), Encoding(0.01)
    table = Map(call("sqrt", X) + 1).to_integer([source], result, [(1,)])
    assert table.run(np.uint8([0, 100, 110])).tolist() == [100, 100, 200]


def test_movement_keeps_an_encoding_that_serves():
    narrow, wide, index = Encoding(0.1, 10), Encoding(0.2, 20), np.arange(2)
    assert Rearrange(index).encoding([narrow], (0, 1), 8) == narrow
    assert Rearrange(index).encoding([narrow, wide], (-1, 30), 8) == wide
    assert Rearrange(index, np.array([-9.0])).encoding([narrow], (-9, 1), 8).range[0] < -8.9
    assert Rearrange(index).encoding([Encoding(0.1, 0, 16)], (0, 1), 8).bits == 8


@pytest.mark.parametrize("ratio", [1e-12, 1e-4, 1e4])
@pytest.mark.parametrize("bits", [8, 16])
def test_extreme_scales_saturate_or_vanish(ratio, bits):
    source, result = Encoding(1.0, 3, bits), Encoding(1 / ratio, 100, bits)
    x = source.saturate(np.array([[-99999, 2, 3, 4, 99999]]))
    real, ones = source.decode(x).astype(np.float64), source.encode(np.ones((1, 5)))
    cases = [
        (Add(), (x, x), 2 * real),
        (Multiply(), (x, ones), real),
        (Affine(np.array(-1.0), np.array(0.0)), (x,), -real),
        (Pool.over((1, 1, 5)), (x,), real),
    ]
    for op, inputs, expected in cases:
        integer = op.to_integer([source] * len(inputs), result, [(5,)] * len(inputs))
        wanted = result.saturate(np.rint(expected * ratio) + 100)
        np.testing.assert_allclose(integer.run(*inputs), wanted, rtol=1e-3, atol=1, err_msg=op.kind)


def test_a_gain_beyond_32_bits_still_saturates():
    source, result = Encoding(1.0, 3), Encoding(1e-12, 100)
    op = Add((1, -1)).to_integer([source, source], result, [(3,), (3,)])
    assert op.run(np.uint8([[8, 9, 10]]), np.uint8([[9, 9, 9]])).tolist() == [[0, 100, 255]]


@pytest.mark.parametrize(("bits", "area"), [(16, 8), (16, 1000), (8, 1 << 18)])
def test_a_mean_that_is_small_beside_its_values_is_precise(bits, area):
    source, rng = Encoding.covering((-1, 1), bits), np.random.default_rng(0)
    x = source.encode(rng.uniform(-1, 1, (20, area // 2, 1)))
    x = np.hstack([x, source.encode(source.scale * rng.integers(-3, 4, x.shape) - source.decode(x))])
    means = source.decode(x).mean((1, 2), np.float64)
    result = Encoding.covering((means.min(), means.max()), 8)
    op = Pool.over((area, 1)).to_integer([source], result, [(area, 1)])
    np.testing.assert_allclose(result.decode(op.run(x)).ravel(), means, atol=result.scale)


def test_a_mask_of_minus_a_billion_leaves_the_other_values_precise():
    encoding = Encoding(0.1, 128)
    op = Affine(np.array(0.5), np.array([0, -1e9])).to_integer([encoding], encoding, [(2,)])
    assert op.run(np.uint8([[228, 255]])).tolist() == [[178, 0]]


def test_softmax_never_reverses_two_scores():
    op = Softmax().to_integer([Encoding(2e-4, 0, 16)], Encoding.covering((0, 1), 16), [(2,)])
    gaps = np.arange(-32768, 32767, dtype=np.int16)
    result = op.run(np.stack([gaps, np.full_like(gaps, 32767)], 1))
    assert (result[:, 0] <= result[:, 1]).all()
    assert np.abs(result.astype(int).sum(1) - 32767).max() <= 2


@pytest.mark.parametrize("length", [51, 85, 200])
def test_a_long_flat_row_of_softmax_gets_its_nearest_step(length):
    op = Softmax().to_integer([Encoding(0.1)], Encoding.covering((0, 1), 8), [(length,)])
    row = np.append(np.full(length - 1, 100), 107)
    powers = np.exp(0.1 * row)
    assert np.array_equal(op.run(row[None])[0], np.rint(255 * powers / powers.sum()))


def test_a_channel_too_steep_for_32_bits_leaves_the_others_and_its_own_middle_alone():
    source, result = Encoding(0.5, 7), Encoding(2.0**-15, 0, 16)
    op = Affine(np.array([1e4, 2.0**-7, -1e6, 0]), np.array([0.25 - 1e4, 0.125, 0.5, 1e9]))
    stored = np.arange(256, dtype=np.uint8).reshape(-1, 1, 1).repeat(4, 2)
    meant = np.clip(source.decode(stored) * op.scale + op.shift, *result.range)
    found = op.to_integer([source], result, [(1, 4)]).run(stored)
    np.testing.assert_allclose(result.decode(found), meant, 0, result.scale)


def test_a_steep_channel_of_16_bits_leaves_the_others_precise():
    source, result = Encoding(1e-4, 0, 16), Encoding(2.0**-15, 0, 16)
    op = Affine(np.array([7000, 0.73, -1.2]), np.array([-4900, -0.9, 0.4]))
    stored = np.arange(-32768, 32768, 7).reshape(-1, 1).repeat(3, 1).astype(np.int16)
    meant = np.clip(stored * source.scale * op.scale + op.shift, *result.range)
    found = op.to_integer([source], result, [(3,)]).run(stored)
    np.testing.assert_allclose(result.decode(found)[:, 1:], meant[:, 1:], 0, 3 * result.scale)


def test_one_step_between_16_bit_terms_saturates_a_far_finer_sum():
    source, result = Encoding(1.0, 0, 16), Encoding(1e-9, 0, 16)
    op = Add((1, -1)).to_integer([source, source], result, [(3,), (3,)])
    np.testing.assert_allclose(
        op.run(np.int16([[8, 9, 10]]), np.int16([[9] * 3])), [[-32767, 0, 32767]], 1e-3
    )


def test_a_function_that_is_nowhere_flat_needs_its_whole_range():
    assert Map(call("expm1", X)).needed_range((0, 0.25)) == (0, 0.25)


def test_a_small_channel_keeps_its_bend_beside_a_large_one_that_shares_its_input_scale():
    source, result = Encoding(300 / 32767, 0, 16), Encoding.covering((-1, 1), 16)
    plain, sizes = (ChannelScales(np.float32(it), np.zeros(2, np.float32)) for it in ([1, 1], [300, 0.5]))
    op = ChannelMap(Map(X * call("sigmoid", X)), plain, sizes, source.range)
    stored = np.arange(-2000, 2000).reshape(-1, 1).repeat(2, 1).astype(np.int16)
    real = stored * source.scale
    meant = np.clip(real / (1 + np.exp(-real)) / sizes.scale, -1, 1)
    np.testing.assert_allclose(
        result.decode(op.to_integer([source], result, [(2,)]).run(stored)), meant, 0, 0.01
    )


@pytest.mark.parametrize("bits", [8, 16])
def test_a_logarithm_is_right_down_to_the_smallest_inputs(bits):
    source, result = Encoding(0.02, 0, 16), Encoding.covering((np.log(0.01), 6.5), bits)
    stored = np.arange(32768, dtype=np.int16)[None]
    found = Map(call("log", X + 0.01)).to_integer([source], result, [(32768,)]).run(stored)
    np.testing.assert_allclose(result.decode(found), np.log(stored * 0.02 + 0.01), 0, result.scale + 0.01)
