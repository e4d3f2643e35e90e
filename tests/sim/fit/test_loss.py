import numpy as np
import pytest
from scipy.special import softmax

from crumbc.sim.fit.loss import drop_bound, error_bound


def logits_and_labels(rng, count):
    """A perfectly calibrated model: labels are drawn from its probabilities."""
    logits = rng.standard_normal((count, 8)) * 4
    return logits, (softmax(logits, 1).cumsum(1) < rng.random((count, 1))).sum(1)


@pytest.mark.parametrize("noise", [0.3, 1])
def test_the_bound_covers_the_true_drop_without_being_far_above_it(noise):
    rng = np.random.default_rng(0)
    logits, labels = logits_and_labels(rng, 400_000)
    found = logits + noise * rng.standard_normal(logits.shape)
    true = 100 * (np.mean(logits.argmax(1) == labels) - np.mean(found.argmax(1) == labels))
    bounds = np.array([drop_bound(logits[i : i + 500], found[i : i + 500]) for i in range(0, 100_000, 500)])
    assert np.mean(bounds >= true) > 0.9
    assert bounds.mean() < 1.3 * true + 0.15


def test_probabilities_and_their_logits_give_the_same_bound():
    rng = np.random.default_rng(1)
    logit = rng.standard_normal((500, 1))
    found = logit + 0.4 * rng.standard_normal(logit.shape)
    as_probabilities = drop_bound(1 / (1 + np.exp(-logit)), 1 / (1 + np.exp(-found)))
    assert as_probabilities == pytest.approx(drop_bound(logit, found))


def test_the_error_bound_lies_just_above_the_relative_rms_error():
    rng = np.random.default_rng(2)
    reference = rng.standard_normal((400, 10)) * 5
    assert 0.02 < error_bound(reference, reference + 0.1 * rng.standard_normal(reference.shape)) < 0.022
