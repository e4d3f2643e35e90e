import numpy as np
import pytest
from sklearn.metrics import confusion_matrix, roc_auc_score

from crumbc.compiler.data import Dataset
from crumbc.compiler.errors import InputError
from crumbc.compiler.graph import Graph, Node
from crumbc.compiler.ops import Conv
from crumbc.sim.quality import Evaluator, metrics, refuse_near_chance


def linear(matrix):
    op = Conv.from_matrix(np.float32(matrix), np.zeros(len(matrix), np.float32))
    return Graph({"x": (matrix.shape[1],)}, (Node("y", op, ("x",)),), {"y": "y"})


def evaluator_of(matrix, x, labels=None, groups=None):
    return Evaluator(linear(matrix), Dataset({"x": np.float32(x)}, labels, groups, source="test.npz"))


def test_a_classifier_against_scikit_learn():
    rng = np.random.default_rng(0)
    x, labels = rng.normal(size=(200, 6)), rng.integers(4, size=200)
    ours = x[:, :4] + rng.normal(0, 0.5, (200, 4))
    quality = evaluator_of(np.eye(4, 6), x, labels).assess({"y": ours})
    assert quality.accuracy == np.mean(ours.argmax(1) == labels)
    assert quality.float_accuracy == np.mean(x[:, :4].argmax(1) == labels)
    assert quality.agreement == np.mean(ours.argmax(1) == x[:, :4].argmax(1))
    assert quality.confusion == confusion_matrix(labels, ours.argmax(1)).tolist()
    assert quality.output_error == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize(("x", "threshold"), [([0.1, 0.4, 0.6, 0.9], 0.5), ([-2, -0.1, 0.3, 4], 0)])
def test_one_output_is_a_probability_or_a_logit(x, threshold):
    evaluator = evaluator_of(np.eye(1), np.reshape(x, (4, 1)), np.int64(np.greater(x, threshold)))
    assert evaluator.assess(evaluator.reference).accuracy == 1


def test_an_autoencoder_is_scored_by_clip():
    rng = np.random.default_rng(0)
    groups = rng.permutation(np.repeat(np.arange(40), 3))
    x = rng.normal(size=(120, 8)) * (1 + 0.2 * (groups % 2))[:, None]
    quality = evaluator_of(np.eye(8) / 2, x, groups % 2, groups).assess({"y": x / 3})
    scores = [np.mean(x[groups == clip] ** 2) for clip in range(40)]
    assert (quality.task, quality.clips, quality.accuracy) == ("autoencoder", 40, None)
    assert quality.auc == pytest.approx(roc_auc_score(np.arange(40) % 2, scores))


def test_names_make_a_classifier_only_if_there_is_one_for_each_score():
    x = {"x": np.ones((5, 40), np.float32)}
    tasks = [
        Evaluator(linear(np.eye(size, 40)), Dataset(x, class_names=("a", "b"))).task for size in (2, 3, 40)
    ]
    assert tasks == ["classifier", "other", "autoencoder"]


def test_a_regression_has_only_an_error():
    quality = evaluator_of(np.eye(1, 3), np.ones((5, 3)), np.arange(5)).assess({"y": np.full((5, 1), 1.1)})
    assert (quality.task, quality.accuracy, quality.agreement) == ("other", None, None)
    assert quality.output_error == pytest.approx(0.1)


def test_the_intervals_hold_the_truth_95_times_in_100():
    rng, positive = np.random.default_rng(0), np.arange(200) < 100
    accuracy_hits = auc_hits = 0
    for _ in range(1000):
        luck = rng.random(300)
        low, high = metrics.accuracy_interval(luck > 0.06, (luck < 0.06) | (luck > 0.1))
        accuracy_hits += low <= -0.02 <= high
        shared, (ours, reference) = rng.normal(size=200) + positive, rng.normal(0, 0.5, (2, 200))
        low, high = metrics.auc_interval(shared + ours, shared + reference, positive)
        auc_hits += low <= 0 <= high
    assert 930 < accuracy_hits < 975
    assert 930 < auc_hits < 975


def test_ties_count_half_in_an_auc():
    scores, positive = np.array([1, 1, 2, 2, 3.0]), np.array([0, 1, 0, 1, 1], bool)
    assert metrics.roc_auc(scores, positive) == pytest.approx(roc_auc_score(positive, scores))


@pytest.mark.parametrize("shares", [(0.25, 0.25, 0.25, 0.25), (0.91, 0.03, 0.03, 0.03)])
def test_chance_allows_for_uneven_classes(shares):
    rng = np.random.default_rng(0)
    labels = rng.choice(4, 600, p=shares)
    refuse_near_chance(
        evaluator_of(np.eye(4, 6), np.eye(6)[labels] + rng.normal(0, 0.3, (600, 6)), labels), 1
    )
    with pytest.raises(InputError, match=r"test\.npz.*--input-scale"):
        refuse_near_chance(evaluator_of(np.eye(4, 6), np.eye(6)[np.zeros(600, int)], labels), 1)
