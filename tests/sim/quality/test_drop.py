import numpy as np
import pytest
from scipy.special import softmax

from crumbc.sim.quality.drop import Ranking

HELD_OUT = np.arange(200)


def logits_and_labels(rng, count):
    """A perfectly calibrated model: labels are drawn from its probabilities."""
    logits = rng.standard_normal((count, 8)) * 6
    return logits, (softmax(logits, 1).cumsum(1) < rng.random((count, 1))).sum(1)


@pytest.mark.parametrize("noise", [0.3, 1])
def test_the_bound_covers_the_true_drop_and_stays_of_its_order(noise):
    rng = np.random.default_rng(0)
    logits, labels = logits_and_labels(rng, 400_000)
    errors = noise * rng.standard_normal(logits.shape)
    theirs, ours = logits.argmax(1), (logits + errors).argmax(1)
    true = np.mean(theirs == labels) - np.mean(ours == labels)
    bounds = [
        Ranking(logits[i : i + 600]).bound(errors[i : i + 200], HELD_OUT) for i in range(0, 24_000, 600)
    ]
    assert np.mean(np.array(bounds) >= true) >= 0.95
    assert np.mean(bounds) < 1.5 * np.mean(ours != theirs)


@pytest.mark.parametrize("factor", [0.01, 100])
def test_the_scale_of_the_logits_changes_nothing(factor):
    rng = np.random.default_rng(1)
    (logits, labels), errors = logits_and_labels(rng, 600), rng.standard_normal((200, 8))
    for given in None, labels:
        plain = Ranking(logits, given).bound(errors, HELD_OUT)
        assert Ranking(logits * factor, given).bound(errors * factor, HELD_OUT) == pytest.approx(plain)


def test_labels_show_when_every_changed_answer_is_a_loss():
    rng = np.random.default_rng(2)
    logits, errors = rng.standard_normal((2, 100_000, 8)) * np.array([6, 0.3])[:, None, None]
    true = np.mean(logits.argmax(1) != (logits + errors).argmax(1))
    assert Ranking(logits[:600], logits[:600].argmax(1)).bound(errors[:200], HELD_OUT) > true


def test_a_rare_class_counts_as_much_as_a_common_one():
    rng = np.random.default_rng(3)
    is_rare = rng.random(600) < 0.05
    leads = np.where(is_rare, rng.uniform(0, 8, 600), -rng.uniform(6, 10, 600))
    logits, errors = np.stack([0 * leads, leads], 1), rng.standard_normal((200, 2))
    rare = rng.uniform(0, 8, 100_000)
    is_lost = rare + np.sqrt(2) * rng.standard_normal(len(rare)) < 0
    true_if_even = np.mean(is_lost * np.tanh(rare / 2)) / 2
    assert Ranking(logits).bound(errors, HELD_OUT) > true_if_even


def test_classes_are_absent_only_if_chance_would_have_shown_them():
    rng = np.random.default_rng(4)

    def ranking(classes, shown):
        return Ranking(8 * np.eye(classes)[rng.integers(shown, size=300)] + rng.normal(size=(300, classes)))

    assert ranking(1000, 1000).absent_share < 0.1
    assert ranking(1000, 20).absent_share > 0.9
    assert ranking(10, 8).absent == (8, 9)
    assert ranking(2, 1).bound(np.zeros((200, 2)), HELD_OUT) == 0.5
