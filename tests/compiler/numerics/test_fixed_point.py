import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crumbc.compiler.numerics.encoding import Encoding
from crumbc.compiler.numerics.fixed_point import FixedPoint, with_integer_levels
from crumbc.compiler.numerics.weights import CodedWeights, even_levels
from tests.support.model_files import sqnr


def random_codes(rng, bits, levels, size, fan_in=40):
    codes = rng.integers(0, len(levels), (6, fan_in)).astype(np.uint8)
    scale = size * rng.uniform(0.5, 1, 6) / np.ptp(levels)
    return CodedWeights(bits, codes, np.array(levels), scale, -scale * np.mean(levels) * (bits < 8))


@pytest.mark.parametrize(
    ("bits", "levels", "whole"),
    [
        (2, [-1.8, -0.45, 0.45, 1.8], [-4, -1, 1, 4]),
        (2, [-1.5, -0.5, 0.5, 1.5], [0, 1, 2, 3]),
        (2, [-0.7, 0, 0.7], [-1, 0, 1]),
        (1, [-0.3, 0.3], [0, 1]),
    ],
)
def test_levels_in_whole_ratios_stay_exact(bits, levels, whole):
    coded = random_codes(np.random.default_rng(0), bits, levels, 1)
    assert with_integer_levels(coded).levels.tolist() == whole
    np.testing.assert_allclose(with_integer_levels(coded).values(), coded.values(), atol=1e-12)


@given(
    seed=st.integers(0, 999),
    bits=st.sampled_from([1, 2, 3, 4, 8]),
    magnitude=st.integers(-30, 30),
    gain=st.floats(-4, 1),
    bias=st.sampled_from([0, 1, 1e9]),
    fan_in=st.sampled_from([1, 9, 5000]),
    widths=st.sampled_from([(8, 8), (8, 16), (16, 8), (16, 16)]),
)
def test_integers_follow_the_reals_and_no_input_overflows(seed, bits, magnitude, gain, bias, fan_in, widths):
    rng, size = np.random.default_rng(seed), 10.0**magnitude
    source, result = Encoding.covering((-1, 3), widths[0]), Encoding.covering((-size, size), widths[1])
    coded = random_codes(rng, bits, even_levels(bits), size * 10**gain / fan_in**0.5, fan_in)
    biases = rng.standard_normal(6) * size * bias / 4
    matrix, _ = FixedPoint(source, result).convert(coded, biases)

    low, high = source.limits
    corners = [np.where(sign * matrix.values() > 0, high, low) for sign in (1, -1)]
    inputs = np.vstack([*corners, rng.integers(low, high, (20, fan_in))])
    totals = inputs.astype(object) @ matrix.values().T.astype(object) + matrix.bias.astype(object)
    assert np.abs(totals).max() < (2**31 if widths[0] == 8 else 2**63)

    real = source.scale * (inputs - source.zero)
    expected = np.clip((real @ coded.values().T + biases) / result.scale + result.zero, *result.limits)
    found = np.clip((totals >> matrix.shift).astype(float), *result.limits)
    largest_sum = np.abs(real) @ np.abs(coded.values()).T / result.scale
    # Where 32 bits allow no finer shift, a scale can be half a unit off, however few units it has.
    coarseness = 0.5 / max(matrix.scale.min(), 0.5) if matrix.shift >= 22 else 0
    assert (np.abs(found - expected) <= 0.7 + max(0.05, 2 * coarseness) * largest_sum).all()


def test_scales_on_the_grid_convert_exactly_at_the_fast_shift():
    arithmetic = FixedPoint(Encoding(0.02), Encoding(0.05))
    coded = random_codes(np.random.default_rng(0), 2, even_levels(2), 0.2)
    unit = arithmetic.unit(coded, np.zeros(6))
    scale, offset = (np.rint(part / unit) * unit for part in (coded.scale, coded.offset))
    snapped = CodedWeights(2, coded.codes, coded.levels, scale, offset)
    matrix, _ = arithmetic.convert(snapped, np.zeros(6))
    assert matrix.shift == 12
    np.testing.assert_allclose(matrix.values() * 0.05 / 0.02 / 4096, snapped.values(), atol=1e-12)


def test_a_wide_uneven_codebook_shares_the_bits_with_its_scales():
    coded = random_codes(np.random.default_rng(0), 8, np.geomspace(1, 9, 256), 0.02, fan_in=2000)
    matrix, _ = FixedPoint(Encoding(1), Encoding(1)).convert(coded, np.zeros(6))
    assert sqnr(coded.values(), matrix.values() / 2**matrix.shift) > 36  # 15 with the finest levels
