"""Each channel of each output is judged against its own spread, with no false alarms."""

import numpy as np
import pytest
from scipy.special import expit, softmax

from crumbc.compiler.data import Dataset
from crumbc.compiler.graph import Graph, Node
from crumbc.compiler.ops import Affine, Map, Rearrange, Softmax
from crumbc.compiler.ops.expression import X, call
from crumbc.sim.quality import Evaluator
from tests.support.float_graphs import RELU

SIGMOID = Map(call("sigmoid", X))


def noise(*shape, seed=0):
    return np.float32(np.random.default_rng(seed).normal(size=shape))


def evaluator_of(x, *ops):
    names = ["x", *(f"layer{n}" for n in range(len(ops)))]
    nodes = tuple(Node(name, op, (before,)) for op, before, name in zip(ops, names, names[1:], strict=False))
    return Evaluator(Graph({"x": x.shape[1:]}, nodes, {"y": names[-1]}), Dataset({"x": x}))


def test_a_small_channel_beside_a_large_one():
    evaluator = evaluator_of(noise(500, 2), Affine(np.array([50, 0.1]), np.array([101_325, 0.5])))
    wanted = evaluator.reference["y"]
    found = wanted + noise(500, 2, seed=1) * [1, 0.03]
    [loss] = evaluator.assess({"y": found}).losses
    expected = np.sqrt(np.square(found - wanted).mean(0)) / wanted.std(0)
    assert (loss.channel, loss.value) == (1, pytest.approx(expected[1], 1e-3))
    assert evaluator.assess({"y": wanted + np.array([25, 0])}).output_error == pytest.approx(0.5, 0.1)


@pytest.mark.parametrize(
    "ops",
    [
        [Affine(np.array([1, 0, 0, 1e-9]), np.array([0, 0, 3, 0]))],
        [Affine(np.ones(4), np.array([0, 0, -3, -9]), RELU)],
        [Affine(np.ones(4), np.array([0, 0, 7, -9])), Map(call("tanh", X))],
    ],
    ids=["constant", "dead", "saturated"],
)
def test_channels_that_hardly_move_raise_no_alarm_until_they_are_wrong(ops):
    evaluator = evaluator_of(noise(500, 4), *ops)
    wanted = evaluator.reference["y"]
    assert evaluator.assess({"y": wanted + 0.005}).output_error < 0.01
    assert 0.5 < evaluator.assess({"y": wanted + np.array([0, 0, 0, 1])}).output_error < 5


@pytest.mark.parametrize("count", [1, 2, 5])
def test_a_few_samples_raise_no_alarm(count):
    evaluator = evaluator_of(noise(count, 200), Affine(np.ones(200), np.zeros(200)))
    assert evaluator.assess({"y": evaluator.reference["y"] + 0.005}).output_error < 0.02


def test_an_event_that_never_occurs_is_judged_by_its_logit():
    x = noise(300, 3)
    evaluator = evaluator_of(x, Affine(np.full(3, 0.5), np.full(3, -6.0)), SIGMOID)
    for error in 0.005, 0.2:
        quality = evaluator.assess({"y": np.zeros_like(x)}, {"layer0": x / 2 - 6 + error})
        assert quality.output_error == pytest.approx(max(error / 0.5, 0.017), 0.2)


def test_a_detector_that_joins_boxes_and_scores():
    x = noise(40, 50, 2)
    boxes, scores = (
        Node("boxes", Map(call("sigmoid", X) * 320), ("x",)),
        Node("scores", SIGMOID, ("x",)),
    )
    joined = Rearrange(np.concatenate(Rearrange.positions((50, 2), (50, 2)), 1).T)
    graph = Graph({"x": (50, 2)}, (boxes, scores, Node("y", joined, ("boxes", "scores"))), {"y": "y"})
    evaluator = Evaluator(graph, Dataset({"x": x}))
    found = evaluator.reference["y"].copy()
    found[:, 2:] = expit(x - [0.5, -0.25]).transpose(0, 2, 1)
    quality = evaluator.assess({"y": found})
    error = np.sqrt(np.square(expit(x - 0.5) - expit(x))[..., 0].mean()) / expit(x[..., 0]).std()
    assert quality.output_error == pytest.approx(error, 1e-3)
    counts = quality.detections["y"]
    lost, added = np.sum((x[..., 0] > 0) & (x[..., 0] <= 0.5)), np.sum((x[..., 1] <= 0) & (x[..., 1] > -0.25))
    assert (counts.total, counts.total - counts.kept, counts.added) == ((x > 0).sum(), lost, added)


def test_the_background_of_a_softmax_in_each_cell_is_no_detection():
    x = noise(20, 6, 6, 3) * 2 + np.float32([0, 4, 0])
    evaluator = evaluator_of(x, Softmax())
    counts = evaluator.assess({"y": np.zeros_like(x) + np.array([0, 1, 0])}).detections["y"]
    assert (counts.total, counts.kept, counts.added) == ((softmax(x, -1)[..., ::2] > 0.5).sum(), 0, 0)


def test_a_states_next_value_is_judged_as_a_whole():
    nodes = (Node("y", Affine(np.array(1.0), np.array(0.0)), ("x",)), Node("next", SIGMOID, ("h",)))
    graph = Graph({"x": (2,), "h": (8,)}, nodes, {"y": "y", "next": "next"})
    state = noise(300, 8) * np.float32([1e-3, *[2] * 7])
    evaluator = Evaluator(graph, Dataset({"x": noise(300, 2), "h": state}))
    quality = evaluator.assess(evaluator.reference | {"next": expit(state) + 0.003})
    assert quality.output_error == pytest.approx(0.003 / expit(state).std(), 1e-2)
    assert not quality.detections


def test_a_regression_is_scored_against_its_targets():
    x = noise(100, 2)
    graph = evaluator_of(x, Affine(np.array(1.0), np.array(0.0))).graph
    quality = Evaluator(graph, Dataset({"x": x}, targets=x - 3.0)).assess({"y": x + 1})
    assert (quality.rmse, quality.float_rmse) == (pytest.approx(4), pytest.approx(3))
