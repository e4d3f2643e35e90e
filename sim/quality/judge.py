"""Scores outputs against the float model's and the labels, by the measure that suits the model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Literal

import numpy as np

from crumbc.compiler.data import Dataset
from crumbc.compiler.errors import InputError
from crumbc.compiler.graph import FloatGraph, predict
from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.numerics.series import batch_slices, extremes
from crumbc.compiler.ops import Reshape
from crumbc.sim.quality import metrics

Task = Literal["classifier", "autoencoder", "other"]
Outputs = Mapping[str, Array]

_MOST_CLASSES_IN_CONFUSION = 100
_FEWEST_SAMPLES_TO_REFUSE, _SAMPLES_TO_SCREEN = 10, 256


@dataclass(frozen=True)
class Quality:
    """Every score is a fraction, and None where the model or the data does not allow it."""

    task: Task
    samples: int
    output_error: float
    """Relative RMS error against the float model, of the output where that is largest."""
    agreement: float | None = None
    """How often the top class is the float model's."""
    accuracy: float | None = None
    float_accuracy: float | None = None
    auc: float | None = None
    float_auc: float | None = None
    clips: int | None = None
    """The groups that ROC AUC was taken over, if not single samples."""
    interval: metrics.Interval | None = None
    """At 95%, on the accuracy or AUC less the float model's."""
    confusion: list[list[int]] | None = None
    """Counts, by label and then by prediction."""


@dataclass(frozen=True, eq=False)
class Judge:
    """Runs the float model once, and then scores any number of rivals. Classes come from the first output."""

    graph: FloatGraph
    data: Dataset

    @cached_property
    def reference(self) -> dict[str, Array]:
        return predict(self.graph, self.data.inputs)

    @cached_property
    def task(self) -> Task:
        return task_of(self.graph, self.data.labels)

    def assess(self, outputs: Outputs) -> Quality:
        """`outputs` are real values, by the names that callers see."""
        error = max(metrics.relative_error(outputs[name], values) for name, values in self.reference.items())
        quality = Quality(self.task, len(self.data), error)
        if self.task == "classifier":
            return self._as_classifier(quality, outputs)
        if self.task == "autoencoder" and self._anomalous is not None:
            scores, reference = self._anomaly_scores(outputs), self._anomaly_scores(self.reference)
            return replace(
                quality,
                auc=metrics.roc_auc(scores, self._anomalous),
                float_auc=metrics.roc_auc(reference, self._anomalous),
                clips=None if self.data.groups is None else len(scores),
                interval=metrics.auc_interval(scores, reference, self._anomalous),
            )
        return quality

    def classes(self, outputs: Outputs) -> Array:
        scores, reference = self._first(outputs), self._first(self.reference)
        if scores.shape[1] > 1:
            return np.asarray(scores.argmax(1))
        if _last_kind(self.graph) == "argmax":
            return np.rint(scores[:, 0]).astype(np.int64)
        is_probability = reference.min() >= 0 and reference.max() <= 1
        return (scores[:, 0] > (0.5 if is_probability else 0)).astype(np.int64)

    def _first(self, outputs: Outputs) -> Array:
        return outputs[next(iter(self.graph.outputs))].reshape(len(self.data), -1)

    def _as_classifier(self, quality: Quality, outputs: Outputs) -> Quality:
        labels, found, expected = self.data.labels, self.classes(outputs), self.classes(self.reference)
        quality = replace(quality, agreement=float(np.mean(found == expected)))
        if labels is None:
            return quality
        count = max(self._first(outputs).shape[1], int(labels.max()) + 1, int(found.max()) + 1)
        confusion = None
        if count <= _MOST_CLASSES_IN_CONFUSION:
            confusion = np.bincount(labels * count + found, minlength=count**2).reshape(count, count).tolist()
        return replace(
            quality,
            accuracy=float(np.mean(found == labels)),
            float_accuracy=float(np.mean(expected == labels)),
            interval=metrics.accuracy_interval(found == labels, expected == labels),
            confusion=confusion,
        )

    def _by_group(self, values: Array) -> Array:
        if self.data.groups is None:
            return values
        groups = np.unique(self.data.groups, return_inverse=True)[1]
        return np.bincount(groups, values) / np.bincount(groups)

    def _anomaly_scores(self, outputs: Outputs) -> Array:
        inputs, found = next(iter(self.data.inputs.values())), self._first(outputs)
        errors = (found[part] - inputs[part].reshape(-1, found.shape[1]) for part in batch_slices(inputs))
        return self._by_group(np.concatenate([np.square(it, dtype=np.float64).mean(1) for it in errors]))

    @cached_property
    def _anomalous(self) -> Array | None:
        """For each group, if the labels are 0 for normal and 1 for anomalous, with two or more of each."""
        if self.data.labels is None or self.data.labels.max() > 1:
            return None
        anomalous = self._by_group(self.data.labels) > 0
        return anomalous if 2 <= anomalous.sum() <= len(anomalous) - 2 else None


def task_of(graph: FloatGraph, labels: Array | None = None) -> Task:
    shape, kind = graph.shapes[next(iter(graph.outputs.values()))], _last_kind(graph)
    size, highest = prod(shape), None if labels is None else int(labels.max())
    is_vector = size == max(shape, default=1)
    if is_vector and (kind == "softmax" or (kind == "argmax" and size == 1)):
        return "classifier"
    # A few inputs and as many classes are a coincidence, which the labels give away.
    if size == prod(next(iter(graph.inputs.values()))) > 2 and (size > 32 or (highest or 0) <= 1):
        return "autoencoder"
    return "classifier" if is_vector and highest is not None and highest < max(size, 2) else "other"


def _last_kind(graph: FloatGraph) -> str | None:
    node = graph.writers.get(graph.origin(next(iter(graph.outputs.values())), Reshape))
    return node.op.kind if node else None


def refuse_near_chance(judge: Judge, input_scale: float) -> None:
    """Raises InputError if the float model itself cannot tell the data's labels apart."""
    data = judge.data
    if data.labels is None or len(data) < _FEWEST_SAMPLES_TO_REFUSE or judge.task == "other":
        return
    if len(data) > _SAMPLES_TO_SCREEN and judge.task == "classifier" and not judge.graph.states:
        some = np.random.default_rng(0).choice(len(data), _SAMPLES_TO_SCREEN, replace=False)
        if _near_chance(Judge(judge.graph, data.take(some))) is None:
            return
    if (finding := _near_chance(judge)) is None:
        return
    low, high = extremes(np.array([extremes(x) for x in data.inputs.values()]))
    raise InputError(
        f"the float model itself scores {finding} on {data.source}, so nothing could be learnt from it. The "
        f"likely cause is --input-scale: it is {input_scale:g}, which gives inputs from {low:g} to {high:g}. "
        "Set it to scale them as in training (often 1/255 for images), or check the labels' order."
    )


def _near_chance(judge: Judge) -> str | None:
    own, labels = judge.assess(judge.reference), judge.data.labels
    if own.auc is not None and own.auc < 0.55:
        return f"a ROC AUC of {own.auc:.2f}, where chance is 0.50,"
    if own.accuracy is None or labels is None:
        return None
    # Chance is what the same predictions would score in any order, which allows for uneven classes.
    found, (present, counts) = judge.classes(judge.reference), np.unique(labels, return_counts=True)
    chance = sum(np.mean(found == label) * count for label, count in zip(present, counts, strict=True))
    chance /= len(labels)
    if len(present) == 1:
        return "0%" if own.accuracy == 0 else None
    if own.accuracy <= min(chance + 0.2 * (1 - chance), 2.5 * chance):
        return f"{own.accuracy:.1%}, where chance is {chance:.1%},"
    return None
