import numpy as np
import pytest
from pydantic import ValidationError
from sklearn.cluster import KMeans

from crumbc.compiler.errors import InputError
from crumbc.compiler.quantizers import (
    Design,
    LayerToCode,
    QuantizerSettings,
    check_request,
    code_layers,
    default_bits,
    quantizer_names,
    register_quantizer,
    registry,
)


def layer(bits=2, spread=1.0, seed=0, **keys):
    rng = np.random.default_rng(seed)
    rows = (rng.laplace(0.1, spread, (12, 200)) * rng.uniform(0.5, 2, (12, 1))).astype(np.float32)
    return LayerToCode(rows, rng.normal(0, spread, 12).astype(np.float32), bits, QuantizerSettings(**keys))


def code(one, score=None):
    return code_layers({"a": one}, score)["a"]


def error(one):
    return np.mean((code(one).weights.values() - one.rows) ** 2)


def midrise(x, support, levels):
    step = 2 * support / levels
    return (np.clip(np.floor(x / step), -levels // 2, levels // 2 - 1) + 0.5) * step


@pytest.mark.parametrize("name", [name for name in quantizer_names() if name != "codebook"])
def test_every_width_fits_its_bits_and_wider_is_finer(name):
    widths = [bits for bits in registry.quantizer_of(QuantizerSettings(quantizer=name)).widths if bits <= 8]
    errors = []
    for bits in widths:
        one = layer(bits, quantizer=name)
        weights = code(one).weights
        assert weights.codes.dtype == np.uint8 and weights.codes.max() < len(weights.levels) <= 2**bits
        errors.append(np.mean((weights.values() - one.rows) ** 2) / one.rows.var())
    assert errors == sorted(errors, reverse=True) and errors[-1] < 0.25


def test_the_thesis_procedure_pools_weights_and_biases():
    keys = {"quantizer": "uniform", "support": "max", "normalisation": "model"}
    layers = {"a": layer(3, **keys), "b": layer(3, 0.3, 1, **keys)}
    pooled = np.concatenate([part.ravel() for it in layers.values() for part in (it.rows, it.bias)])
    mean, deviation = pooled.mean(), pooled.std()
    support = (pooled.max() - mean) / deviation
    for name, coded in code_layers(layers).items():
        assert coded.support == pytest.approx(support)
        for ours, real in (coded.weights.values(), layers[name].rows), (coded.bias, layers[name].bias):
            expected = midrise((real - mean) / deviation, support, 8) * deviation + mean
            assert ours == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("normalisation", "axis"), [("layer", None), ("channel", 1)])
def test_normalising_a_layer_or_a_channel(normalisation, axis):
    one = layer(quantizer="uniform", support="min", normalisation=normalisation)
    mean, deviation = one.rows.mean(axis, keepdims=True), one.rows.std(axis, keepdims=True)
    x, coded = (one.rows - mean) / deviation, code(one)
    assert coded.weights.values() == pytest.approx(midrise(x, -x.min(), 4) * deviation + mean, abs=1e-4)
    assert coded.bias is one.bias


def test_sptq_rounds_by_its_threshold_and_not_to_the_nearest_level():
    rows = np.array([[-1.1, -0.9, 1.1, 1.3]])
    for name, codes in ("sptq", [0, 1, 3, 3]), ("msptq", [1, 1, 2, 3]):
        settings = QuantizerSettings(quantizer=name, support=3, normalisation="none")
        assert code(LayerToCode(rows, np.zeros(1), 2, settings)).weights.codes.tolist() == [codes]


def test_the_experimental_search_beats_every_fixed_support():
    keys = {"quantizer": "uniform", "normalisation": "layer"}
    best = error(layer(support="experimental-sqnr", **keys))
    assert all(best <= error(layer(support=support, **keys)) for support in np.linspace(1, 5, 41))


def test_the_accuracy_search_follows_the_score():
    one = layer(quantizer="uniform", support="accuracy")
    assert code(one, lambda coded: -abs(coded["a"].support - 4)).support == pytest.approx(4, rel=0.05)
    with pytest.raises(InputError, match="labelled calibration data"):
        code(one)


def test_kmeans_is_as_good_as_scikit_learn_and_symmetric_at_2_bits():
    one = layer(3, quantizer="kmeans", normalisation="layer")
    assert (
        error(one) <= 1.01 * KMeans(8, random_state=0).fit(one.rows.reshape(-1, 1)).inertia_ / one.rows.size
    )
    levels = code(layer(2, quantizer="kmeans")).weights.levels
    assert levels.tolist() == (-levels[::-1]).tolist()


def test_a_written_codebook_is_stretched_unless_nothing_is_normalised():
    levels = code(layer(codebook=[4, -1, -4, 1])).weights.levels
    assert levels / levels[2] == pytest.approx([-4, -1, 1, 4])
    assert code(layer(codebook=[-2, 0, 3], normalisation="none")).weights.levels.tolist() == [-2, 0, 3]
    assert default_bits(QuantizerSettings(codebook=range(5))) == 3


@pytest.mark.parametrize("name", ["uniform", "kmeans", "pwuq", "posit"])
@pytest.mark.parametrize("bits", [2, 5])
def test_constant_channels_come_back_exactly(name, bits):
    rows = np.array([[0.0] * 4, [0.5] * 4], np.float32)
    coded = code(LayerToCode(rows, np.zeros(2), bits, QuantizerSettings(quantizer=name)))
    assert coded.weights.values().tolist() == rows.tolist()


def test_a_registered_quantizer_is_used_and_checked(monkeypatch):
    known = dict(registry._quantizers())
    monkeypatch.setattr(registry, "_registered", known)
    monkeypatch.setattr(registry, "_quantizers", lambda: known)
    register_quantizer("Ternary")(lambda request: Design.nearest([-request.support, 0, request.support]))
    assert code(layer(quantizer="ternary", support=1.5)).weights.levels.tolist() == [-1.5, 0, 1.5]
    with pytest.raises(InputError, match="gave 3 levels"):
        code(layer(1, quantizer="ternary"))
    with pytest.raises(InputError, match="built-in"):
        register_quantizer("uniform")(lambda request: Design.nearest([0, 1]))


@pytest.mark.parametrize(
    ("keys", "bits", "message"),
    [
        ({"quantizer": "sptq"}, 3, "defined for 2 bits, not for 3"),
        ({"quantizer": "uniform"}, 2.5, "1 to 8 whole bits"),
        ({"quantizer": "posit"}, 9, "2 to 8 whole bits"),
        ({"codebook": [1, 2, 3, 4, 5]}, 2, "at most 4 levels, or 3 bits"),
        ({"quantizer": "codebook"}, 2, "needs its levels"),
        ({"quantizer": "mulaw"}, 2, "Did you mean 'mu-law'"),
    ],
)
def test_impossible_requests_say_what_is_allowed(keys, bits, message):
    with pytest.raises(InputError, match=message):
        check_request(QuantizerSettings(**keys), bits)


@pytest.mark.parametrize("support", [-1, 0, "widest", float("nan"), True])
def test_a_bad_support_says_what_is_allowed(support):
    with pytest.raises(ValidationError, match=r"positive number .* max, min, hui"):
        QuantizerSettings(support=support)
