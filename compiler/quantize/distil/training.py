"""The training loop: the quantized network learns to give what the float one does."""

from math import prod
from typing import Any

import numpy as np
import tensorflow as tf

from crumbc.compiler.graph import FloatGraph
from crumbc.compiler.graph.execute import Tensors
from crumbc.compiler.ops import Op, Pool, Reshape, Weighted
from crumbc.compiler.progress import track
from crumbc.compiler.quantize.calibration import Calibration
from crumbc.compiler.quantize.distil.arrays import TensorFlowArrays
from crumbc.compiler.quantize.distil.student import Student
from crumbc.compiler.quantize.fidelity import judged_tensors
from crumbc.compiler.quantize.layerwise import Solution
from crumbc.compiler.quantize.samples import training_batches

_TF = TensorFlowArrays()
_BATCH = 16
_CODE_RATE, _CHANNEL_RATE = 0.012, 0.001  # the first is in steps between levels
_RESTING_SHARE = 0.25  # of the steps, at the end, in which only scales and biases still move
_TEMPERATURE, _FEATURE_WEIGHT, _LABEL_WEIGHT = 3, 40, 0.1


def train(calibration: Calibration, solution: Solution, steps: int, seed: int) -> FloatGraph:
    """Adam with straight-through gradients and a cosine decay."""
    source, student = calibration.graph, Student(solution, calibration.graph)
    vector = tf.Variable(student.start)
    mean, power = (tf.Variable(tf.zeros_like(vector)) for _ in range(2))
    step_sizes = student.per_code(lambda levels: levels.step)
    # Wide codes move as far, in weight, as 3-bit ones.
    code_rates = _CODE_RATE * student.per_code(lambda it: max(it.step, (it.high - it.low) / 7))
    lowest, highest = student.per_code(lambda it: it.low), student.per_code(lambda it: it.high)
    objective = _Objective(source)

    def update(clean: Tensors, seen: Tensors, labels: Any, done: Any) -> None:
        teacher = _run(source, {node.name: node.op for node in source.nodes}, clean)
        with tf.GradientTape() as tape:
            loss = objective.loss(teacher, _run(source, student.operators(vector), seen), labels)
        gradient = tape.gradient(loss, vector)
        gradient = tf.where(tf.math.is_finite(gradient), gradient, 0)
        mean.assign_add(0.1 * (gradient - mean))
        power.assign_add(0.01 * (gradient**2 - power))
        move = mean / (1 - 0.9**done) / (tf.sqrt(power / (1 - 0.99**done)) + 1e-12)

        share = done / steps
        warmth = tf.minimum(share * 50, 1)
        codes, channels = vector[: student.codes], vector[student.codes :]
        code_share = tf.minimum(share / (1 - _RESTING_SHARE), 1)
        # Codes that hover at a border only add noise, so they are drawn to their level more and more.
        pull = code_share * (codes - student.nearest(vector)) / step_sizes
        codes -= warmth * _cosine(code_share) * code_rates * (move[: student.codes] + pull)
        codes = tf.clip_by_value(codes, lowest - step_sizes / 2, highest + step_sizes / 2)
        channels -= warmth * _cosine(share) * _CHANNEL_RATE * move[student.codes :]
        vector.assign(tf.concat([codes, channels], 0))

    step = tf.function(update, autograph=False)
    batches = training_batches(
        calibration.supply, calibration.usable, _BATCH, calibration.axes, np.random.default_rng(seed)
    )
    for done, batch in zip(track(range(1, steps + 1), "distilling"), batches, strict=False):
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

    def __init__(self, graph: FloatGraph) -> None:
        self.graph, self.logits = graph, judged_tensors(graph)
        self.features = [state.update for state in graph.states.values()]
        for tensor, softened in self.logits.items():
            if softened and (head := graph.writers.get(tensor)) and isinstance(head.op, Weighted):
                self.features.append(graph.origin(head.inputs[0], Pool, Reshape))

    def loss(self, teacher: dict[str, Any], student: dict[str, Any], labels: Any) -> Any:
        total = 0.0
        for index, (name, softened) in enumerate(self.logits.items()):
            if not softened:
                total += _relative_error(teacher[name], student[name])
                continue
            aim = tf.nn.softmax(teacher[name] / _TEMPERATURE)
            guess = tf.nn.log_softmax(student[name] / _TEMPERATURE)
            total -= _TEMPERATURE**2 * tf.reduce_mean(tf.reduce_sum(aim * guess, -1))
            classes = self.graph.shapes[name][-1]
            if index == 0 and prod(self.graph.shapes[name]) == classes:
                guess = tf.nn.log_softmax(_TF.reshape(student[name], (classes,)))
                total -= _LABEL_WEIGHT * tf.reduce_mean(tf.reduce_sum(tf.one_hot(labels, classes) * guess, 1))
        errors = [_relative_error(teacher[name], student[name]) for name in self.features]
        return total + _FEATURE_WEIGHT * sum(errors) / max(len(errors), 1)


def _relative_error(aim: Any, guess: Any) -> Any:
    return tf.reduce_mean(tf.square(guess - aim)) / (tf.reduce_mean(tf.square(aim)) + 1e-20)
