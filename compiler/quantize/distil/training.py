"""The training loop: the quantized network learns to give what the float one does."""

from math import prod
from typing import Any

import numpy as np
import tensorflow as tf

from crumbc.compiler.graph import FloatGraph, evaluate
from crumbc.compiler.graph.execute import Tensors
from crumbc.compiler.ops import Op, Pool, Reshape, Weighted
from crumbc.compiler.progress import track
from crumbc.compiler.quantize.distil.arrays import TensorFlowArrays
from crumbc.compiler.quantize.distil.blocks import Block
from crumbc.compiler.quantize.distil.student import Student
from crumbc.compiler.quantize.fidelity import judged_tensors
from crumbc.compiler.quantize.samples import training_batches

_TF = TensorFlowArrays()
_BATCH = 16
_CODE_RATE, _CHANNEL_RATE = 0.012, 0.001  # the first is in steps between levels
_RESTING_SHARE = 0.25  # of the steps, at the end, in which only scales and biases still move
_TEMPERATURE, _FEATURE_WEIGHT, _LABEL_WEIGHT = 3, 40, 0.1
_MANY_CLASSES, _FEATURE_WEIGHT_FOR_MANY = 100, 5
_MEANS, _PIXELS_IN_A_MEAN = 12, 5


def train(block: Block, steps: int, seed: int) -> FloatGraph:
    """Adam with straight-through gradients and a cosine decay."""
    source, student = block.source, Student(block.start, block.source)
    vector = tf.Variable(student.start)
    mean, power = (tf.Variable(tf.zeros_like(vector)) for _ in range(2))
    step_sizes = student.per_code(lambda levels: levels.step)
    # Wide codes move as far, in weight, as 3-bit ones.
    code_rates = _CODE_RATE * student.per_code(lambda it: max(it.step, (it.high - it.low) / 7))
    lowest, highest = student.per_code(lambda it: it.low), student.per_code(lambda it: it.high)
    objective = _Objective(source, block.supply.take(block.usable[:_BATCH]).clean, block.head_mean)

    def update(clean: Tensors, seen: Tensors, labels: Any, mixes: Any, done: Any) -> None:
        means = {block.head_mean: mixes} if block.head_mean else {}
        teacher = _run(source, {node.name: node.op for node in source.nodes}, clean, means)
        with tf.GradientTape() as tape:
            loss = objective.loss(teacher, _run(source, student.operators(vector), seen, means), labels)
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
    rng = np.random.default_rng(seed)
    batches = training_batches(block.supply, block.usable, _BATCH, block.axes, rng)
    pixels = prod(source.shapes[source.writers[block.head_mean].inputs[0]][:-1]) if block.head_mean else 1
    for done, batch in zip(track(range(1, steps + 1), "distilling"), batches, strict=False):
        mixes = rng.dirichlet(np.full(pixels, _PIXELS_IN_A_MEAN / pixels), (_BATCH, _MEANS)).astype(
            np.float32
        )
        mixes[:, 0] = 1 / pixels
        step(batch.clean, batch.seen, batch.labels, mixes, np.array(done, np.float32))
    return student.graph(vector)


def _cosine(share: Any) -> Any:
    return (1 + tf.cos(np.pi * share)) / 2


def _run(graph: FloatGraph, ops: dict[str, Op], inputs: Tensors, means: dict[str, Any]) -> dict[str, Any]:
    """`means` weighs an average's pixels in several ways. Each makes a sample for the layers after it."""
    tensors = dict(inputs)
    for node in graph.nodes:
        given = [tensors[name] for name in node.inputs]
        if node.name in means:
            mixed = tf.matmul(means[node.name], tf.reshape(given[0], (_BATCH, -1, given[0].shape[-1])))
            tensors[node.name] = _TF.reshape(mixed, graph.shapes[node.name])
        else:
            tensors[node.name] = ops[node.name].run(_TF, *given)
    return tensors


class _Objective:
    """The outputs' divergence from the float model's, plus the error of the last feature maps and states."""

    def __init__(self, graph: FloatGraph, inputs: Tensors, head_mean: str | None) -> None:
        self.graph, self.logits, self.takes_labels = graph, judged_tensors(graph), head_mean is None
        # Of many classes only the leading ones count, and the features must be free to suit their weights.
        many = [
            name for name, ranks in self.logits.items() if ranks and graph.shapes[name][-1] >= _MANY_CLASSES
        ]
        self.temperatures = {name: float(x.std()) / 2 for name, x in evaluate(graph, inputs, many).items()}
        self.feature_weight = _FEATURE_WEIGHT_FOR_MANY if many else _FEATURE_WEIGHT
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
            temperature = self.temperatures.get(name) or _TEMPERATURE
            aim = tf.nn.softmax(teacher[name] / temperature)
            guess = tf.nn.log_softmax(student[name] / temperature)
            total -= _TEMPERATURE**2 * tf.reduce_mean(tf.reduce_sum(aim * guess, -1))
            classes = self.graph.shapes[name][-1]
            if index == 0 and self.takes_labels and prod(self.graph.shapes[name]) == classes:
                guess = tf.nn.log_softmax(_TF.reshape(student[name], (classes,)))
                total -= _LABEL_WEIGHT * tf.reduce_mean(tf.reduce_sum(tf.one_hot(labels, classes) * guess, 1))
        errors = [_relative_error(teacher[name], student[name]) for name in self.features]
        return total + self.feature_weight * sum(errors) / max(len(errors), 1)


def _relative_error(aim: Any, guess: Any) -> Any:
    return tf.reduce_mean(tf.square(guess - aim)) / (tf.reduce_mean(tf.square(aim)) + 1e-20)
