"""The training loop: the quantized network learns to give what the float one does."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
import tensorflow as tf

from crumbc.compiler.graph import FloatGraph
from crumbc.compiler.graph.execute import Tensors
from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.ops import Op, Pool, Reshape, Weighted
from crumbc.compiler.progress import track
from crumbc.compiler.quantize.calibration import Calibration
from crumbc.compiler.quantize.distil.arrays import TensorFlowArrays
from crumbc.compiler.quantize.distil.student import Student
from crumbc.compiler.quantize.layerwise import Solution
from crumbc.compiler.quantize.samples import Samples, vary
from crumbc.compiler.quantize.sensitivity import logits_of

_TF = TensorFlowArrays()
_NO_LABEL = -1


@dataclass(frozen=True)
class Recipe:
    steps: int
    batch: int = 16
    code_rate: float = 0.005  # in steps between levels
    channel_rate: float = 0.002
    pull: float = 0.3  # toward the nearest level, by the end, against a gradient normalised to 1
    frozen_share: float = 0.1  # of the steps, at the end, in which codes rest
    temperature: float = 2
    feature_weight: float = 1
    label_weight: float = 0.1
    mixed_share: float = 0.5  # of the samples, blended with another


def train(calibration: Calibration, solution: Solution, recipe: Recipe, seed: int) -> FloatGraph:
    """Adam with straight-through gradients and a cosine decay."""
    source, student = calibration.graph, Student(solution, calibration.graph)
    vector = tf.Variable(student.start)
    mean, power = (tf.Variable(tf.zeros_like(vector)) for _ in range(2))
    step_sizes = student.per_code(lambda levels: levels.step)
    # Wide codes move as far, in weight, as 3-bit ones.
    code_rates = recipe.code_rate * student.per_code(lambda it: max(it.step, (it.high - it.low) / 7))
    lowest, highest = student.per_code(lambda it: it.low), student.per_code(lambda it: it.high)
    objective = _Objective(source, recipe)

    def update(clean: Tensors, seen: Tensors, labels: Any, done: Any) -> None:
        teacher = _run(source, {node.name: node.op for node in source.nodes}, clean)
        with tf.GradientTape() as tape:
            loss = objective.loss(teacher, _run(source, student.operators(vector), seen), labels)
        gradient = tape.gradient(loss, vector)
        gradient = tf.where(tf.math.is_finite(gradient), gradient, 0)
        mean.assign_add(0.1 * (gradient - mean))
        power.assign_add(0.01 * (gradient**2 - power))
        move = mean / (1 - 0.9**done) / (tf.sqrt(power / (1 - 0.99**done)) + 1e-12)

        share = done / recipe.steps
        warmth = tf.minimum(share * 50, 1)
        codes, channels = vector[: student.codes], vector[student.codes :]
        code_share = tf.minimum(share / (1 - recipe.frozen_share), 1)
        pull = recipe.pull * code_share * (codes - student.nearest(vector)) / step_sizes
        codes -= warmth * _cosine(code_share) * code_rates * (move[: student.codes] + pull)
        codes = tf.clip_by_value(codes, lowest - step_sizes / 2, highest + step_sizes / 2)
        channels -= warmth * _cosine(share) * recipe.channel_rate * move[student.codes :]
        vector.assign(tf.concat([codes, channels], 0))

    step = tf.function(update, autograph=False)
    batches = _batches(calibration.available, recipe, np.random.default_rng(seed), not source.states)
    for done, batch in zip(track(range(1, recipe.steps + 1), "distilling"), batches, strict=False):
        step(batch.clean, batch.seen, batch.labels, np.array(done, np.float32))
    return student.graph(vector)


def _cosine(share: Any) -> Any:
    return (1 + tf.cos(np.pi * share)) / 2


def _run(graph: FloatGraph, ops: dict[str, Op], inputs: Tensors) -> dict[str, Any]:
    tensors = dict(inputs)
    for node in graph.nodes:
        tensors[node.name] = ops[node.name].run(_TF, *(tensors[name] for name in node.inputs))
    return tensors


class _Objective:
    """The outputs' divergence from the float model's, plus the error of the last feature maps and states."""

    def __init__(self, graph: FloatGraph, recipe: Recipe) -> None:
        self.graph, self.recipe, self.logits = graph, recipe, logits_of(graph)
        self.features = [state.update for state in graph.states.values()]
        for tensor, softened in self.logits.items():
            if softened and (head := graph.writers.get(tensor)) and isinstance(head.op, Weighted):
                tensor = head.inputs[0]
                while (node := graph.writers.get(tensor)) and isinstance(node.op, Pool | Reshape):
                    tensor = node.inputs[0]
                self.features.append(tensor)

    def loss(self, teacher: dict[str, Any], student: dict[str, Any], labels: Any) -> Any:
        recipe, total = self.recipe, 0.0
        for index, (name, softened) in enumerate(self.logits.items()):
            if not softened:
                total += _relative_error(teacher[name], student[name])
                continue
            aim = tf.nn.softmax(teacher[name] / recipe.temperature)
            guess = tf.nn.log_softmax(student[name] / recipe.temperature)
            total -= recipe.temperature**2 * tf.reduce_mean(tf.reduce_sum(aim * guess, -1))
            classes = self.graph.shapes[name][-1]
            if index == 0 and prod(self.graph.shapes[name]) == classes:
                guess = tf.nn.log_softmax(_TF.reshape(student[name], (classes,)))
                total -= recipe.label_weight * tf.reduce_mean(
                    tf.reduce_sum(tf.one_hot(labels, classes) * guess, 1)
                )
        errors = [_relative_error(teacher[name], student[name]) for name in self.features]
        return total + recipe.feature_weight * sum(errors) / max(len(errors), 1)


def _relative_error(aim: Any, guess: Any) -> Any:
    return tf.reduce_mean(tf.square(guess - aim)) / (tf.reduce_mean(tf.square(aim)) + 1e-20)


def _batches(
    samples: Samples, recipe: Recipe, rng: np.random.Generator, may_shift: bool
) -> Iterator[Samples]:
    """Endless. Shifts and blends stretch a small set of samples; a blend has no label."""
    while True:
        batch = samples.take(rng.integers(len(samples), size=recipe.batch))
        batch = vary(batch, rng, first=recipe.batch // 4) if may_shift else batch
        weights = (
            rng.uniform(0, 0.5, recipe.batch) * (rng.random(recipe.batch) < recipe.mixed_share)
        ).astype("f")

        def blend(name: str, x: Array, weights: Array = weights) -> Array:
            return np.asarray(x + weights.reshape(-1, *[1] * (x.ndim - 1)) * (np.roll(x, 1, 0) - x))

        blended = batch.changed(blend)
        labels = np.where(weights > 0, _NO_LABEL, _NO_LABEL if batch.labels is None else batch.labels)
        yield Samples(blended.clean, blended.degraded, labels)
