"""The studies' computed values, to the digits that they give."""

import numpy as np
import pytest
from scipy.integrate import quad

from crumbc.compiler.numerics.fixed_point import with_integer_levels
from crumbc.compiler.numerics.weights import CodedWeights
from crumbc.compiler.quantizers import QuantizerSettings, make_design
from crumbc.compiler.quantizers.builtin.formats import decode_posit
from crumbc.compiler.quantizers.distributions import Laplacian


def design(quantizer, bits, support=None, **keys):
    return make_design(QuantizerSettings(quantizer=quantizer, support=support, **keys), bits)


def published(value):
    return pytest.approx(value, abs=0.5001e-4)


@pytest.mark.parametrize(
    ("rule", "bits", "support"),
    [
        ("hui", 2, 1.9605),
        ("hui", 3, 2.9408),
        ("coverage", 5, 6.5127),
        *zip(
            ["jayant"] * 7, range(2, 9), [2.1748, 2.9237, 3.6880, 4.4798, 5.3018, 6.1503, 7.0201], strict=True
        ),
    ],
)
def test_supports(rule, bits, support):
    assert design("uniform", bits, rule).support == published(support)


@pytest.mark.parametrize(
    ("quantizer", "bits", "support", "sqnr"),
    [
        ("uniform", 2, 1.9605, 6.9787),
        ("uniform", 2, 2.1748, 7.0707),
        ("uniform", 2, 2.5512, 6.8237),
        ("uniform", 2, 4.8371024, 1.9360),
        ("uniform", 2, 7.063787, -2.0066),
        ("uniform", 3, 2.9236, 11.4419),
        ("uniform", 3, 2.9408, 11.4414),
        ("uniform", 3, 4.8371024, 8.6901),
        ("uniform", 3, 7.063787, 5.1273),
        ("uniform", 3, 8.372064, 3.4347),
        ("sptq", 2, 1.9605, 6.5437),
        ("sptq", 2, 2.1748, 6.8086),
        ("sptq", 2, 4.8371024, 4.4438),
        ("msptq", 2, 2.5512, 7.4890),
        ("msptq", 2, 4.8371024, 5.0581),
        ("msptq", 2, 7.063787, 1.9158),
        ("scq", 2, None, 5.6039),
        ("scq", 3, None, 11.5801),
        ("scq", 4, None, 17.5763),
        ("sqq", 2, None, 7.1865),
        ("sqq", 3, None, 12.3501),
        ("sqq", 4, None, 17.9558),
        ("sqq", 5, None, 23.7725),
        ("sqq", 8, None, 41.6577),
        ("lloyd-max", 2, None, 7.5401),
        ("lloyd-max", 3, None, 12.6379),
    ],
)
def test_theoretical_sqnr(quantizer, bits, support, sqnr):
    assert design(quantizer, bits, support).sqnr() == published(sqnr)


@pytest.mark.parametrize(("quantizer", "step", "sqnr"), [("sptq", 0.8504, 6.9790), ("msptq", 0.9021, 7.5165)])
def test_power_of_two_optima_and_integer_codebook(quantizer, step, sqnr):
    best = design(quantizer, 2, "theoretical-sqnr")
    assert (best.notes["step"], best.sqnr()) == (published(step), published(sqnr))
    coded = CodedWeights(2, np.zeros((1, 1), np.uint8), best.levels, np.ones(1), np.zeros(1))
    assert with_integer_levels(coded).levels.tolist() == [-4, -1, 1, 4]


@pytest.mark.parametrize(
    ("bits", "support", "psi", "granular", "total"),
    [
        (5, 4.4800, 0.3095, 24.1089, 22.0575),
        (5, 6.5127, 0.2675, 22.1220, 21.9682),
        (6, 5.3024, 0.2906, 29.1938, 27.3053),
        (8, 6.5127, 0.2675, 40.1838, 36.9619),
    ],
)
def test_piecewise_uniform(bits, support, psi, granular, total):
    found = design("pwuq", bits, support)
    assert [found.notes["psi"], found.notes["granular_sqnr"], found.sqnr()] == published(
        [psi, granular, total]
    )


@pytest.mark.parametrize("levels", [[0.4198, 1.8340], [0.2334, 0.8330, 1.6725, 3.0867]])
def test_lloyd_max_levels(levels):
    assert design("lloyd-max", len(levels).bit_length()).levels[len(levels) :] == published(levels)


def test_lloyd_max_meets_both_conditions_at_8_bits():
    found = design("lloyd-max", 8)
    assert found.thresholds == pytest.approx((found.levels[1:] + found.levels[:-1]) / 2)
    assert found.levels == pytest.approx(Laplacian().centroids(found.thresholds, found.levels * 0))


@pytest.mark.parametrize(
    ("mu", "supports"),
    [(255, [6.1699, 8.1230, 10.0763]), (100, [5.7363, 7.6790, 9.6222]), (10, [4.7272, 6.5843, 8.4541])],
)
def test_mu_law_supports(mu, supports):
    found = [design("mu-law", bits, 1, mu=mu).notes["asymptotic_best_support"] for bits in (4, 6, 8)]
    assert found == published(supports)


def test_mu_law_follows_its_approximate_distortion():
    support, c = 10.0763, np.log(256) ** 2 / (3 * 256**2)
    distortion = c * (support**2 / 255**2 + 2**0.5 * support / 255 + 1) + np.exp(-(2**0.5) * support)
    assert design("mu-law", 8, support).sqnr() == pytest.approx(-10 * np.log10(distortion), abs=0.01)


def test_logarithmic_levels_compress_to_even_ones():
    even = (np.arange(16) + 0.5) / 16
    u = design("mu-law", 5, 4, mu=100).levels[16:] / 4
    assert np.log1p(100 * u) / np.log(101) == pytest.approx(even)
    u = design("a-law", 5, 4).levels[16:] / 4
    assert np.where(u < 1 / 87.6, 87.6 * u, 1 + np.log(87.6 * u)) / (1 + np.log(87.6)) == pytest.approx(even)


def test_sqnr_under_variance_mismatch_matches_numerical_integration():
    found, source = design("a-law", 3, 5), Laplacian(2.5)
    edges = [-np.inf, *found.thresholds, np.inf]
    cells = zip(found.levels, edges, edges[1:], strict=False)
    noise = sum(quad(lambda x, y: (x - y) ** 2 * source.density(x), a, b, args=(y,))[0] for y, a, b in cells)
    assert found.sqnr(source) == pytest.approx(10 * np.log10(2.5**2 / noise))


def test_the_posit_example():
    assert decode_posit(0b0101010001111011, 16, 1) == 2 * (1 + 1147 / 4096)


@pytest.mark.parametrize("es", [0, 1, 2])
@pytest.mark.parametrize("bits", range(2, 9))
def test_every_posit_matches_softposit(bits, es):
    """A posit keeps its value when zeros are appended, so SoftPosit's three types cover every width."""
    softposit = pytest.importorskip("softposit")
    kind, width = [(softposit.posit8, 8), (softposit.posit16, 16), (softposit.posit32, 32)][es]
    for code in range(2**bits):
        reference, ours = kind(bits=code << (width - bits)), decode_posit(code, bits, es)
        assert np.isnan(ours) if reference.isNaR() else ours == float(reference)


def test_formats_span_minus_one_to_one_without_normalisation():
    assert design("posit", 3, normalisation="none").levels.tolist() == [-1, -0.5, -0.25, 0, 0.25, 0.5, 1]
    assert design("fixed-point", 2, normalisation="none").levels.tolist() == [-1, -0.5, 0, 0.5]
