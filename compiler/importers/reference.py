"""Checks an imported graph against the interpreter of its own format.

A quantized file's interpreter rounds at every layer, so a fixed tolerance would be too tight for one model
and blind for another. The graph is therefore run twice with the same kind of rounding, dithered differently.
How far those two runs lie apart says how far the interpreter may lie from them. A quantized .tflite file is
compared layer by layer, each from the interpreter's own inputs, so that the noise does not build up.
"""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from crumbc.compiler.errors import InputError
from crumbc.compiler.graph import FloatGraph, predict
from crumbc.compiler.graph.execute import Tensors
from crumbc.compiler.importers.formats import Format, identify
from crumbc.compiler.importers.workers import WorkerFailed, run_worker
from crumbc.compiler.numerics.arrays import NUMPY, Array, Arrays
from crumbc.compiler.numerics.encoding import Encoding
from crumbc.compiler.numerics.window import Shape
from crumbc.compiler.ops import ArgMax, Map, Rearrange, Recurrence, Reshape

_SPREADS = (1, 1, 0.3, 1, 0.1, 3, 0.5, 30)  # of each sample; any of them may be the one that a model expects
_SECONDS = 60
_FLOAT_BITS = 20  # that survive a layer of float32 sums
_LOOP_LOSS = 2  # bits, to the rounding inside a recurrence
_SIGMOID_STEP = 2.0**-22  # interpreters add a half to an odd function, so a result near 0 is no more exact
_MARGIN = 30  # times the power of the rounding noise
_MOST_OUTLIERS = 3  # a sample can sit on a step, such as a tie between two classes


@dataclass(frozen=True)
class _Interpreter:
    name: str
    module: str
    worker: str


@dataclass(frozen=True)
class SourceRun:
    inputs: Tensors  # as the file's types hold them
    outputs: Tensors
    inner: Tensors


_INTERPRETERS = {
    Format.TFLITE: _Interpreter("LiteRT", "ai_edge_litert", "litert"),
    Format.ONNX: _Interpreter("ONNX Runtime", "onnxruntime", "ort"),
}


def check_against_source(source: object, graph: FloatGraph) -> str | None:
    """A note for the report, or None for a format with no interpreter. Raises InputError on a mismatch.

    `graph` is what `import_model` gave for `source`.
    """
    if not isinstance(source, str | os.PathLike) or (kind := identify(Path(source))) not in _INTERPRETERS:
        return None
    interpreter = _INTERPRETERS[kind]
    name, path = interpreter.name, Path(source)
    if not find_spec(interpreter.module):
        return f"The import is unchecked: {name} is not installed (pip install {interpreter.module})."
    bits, literal, inner = _what_to_compare(kind, path.read_bytes(), graph)
    try:
        run = run_source(path, literal, random_inputs(graph), inner)
    except WorkerFailed as reason:
        return f"The import is unchecked: {name} cannot run this file ({reason})."
    with np.errstate(all="ignore"):
        wrong = next(_mismatches(literal, run, bits), None)
        if not wrong and literal is not graph:
            untidied = SourceRun(run.inputs, predict(literal, run.inputs), {})
            wrong = next(_mismatches(graph, untidied, _FLOAT_BITS), None)
    if wrong:
        raise InputError(
            f"{source}: Crumb and {name} compute different values at {wrong!r}, so it is not compiled. "
            "Export the model in another format, and please report this file as a fault in Crumb"
        )
    # LiteRT was reset between runs, which someone who relies on its hidden state needs to be told.
    is_reset = (
        kind is Format.TFLITE
        and not graph.states
        and any(isinstance(node.op, Recurrence) for node in graph.nodes)
    )
    remark = " Its recurrent layers start from zero on each run." if is_reset else ""
    return f"The import matches {name} on {len(_SPREADS)} random inputs.{remark}"


def random_inputs(graph: FloatGraph) -> dict[str, Array]:
    """Noise of several sizes, within its range for an input that has one."""
    random = np.random.default_rng(0)

    def samples(shape: Shape, encoding: Encoding | None) -> Array:
        noise = np.stack([random.normal(0, spread, shape) for spread in _SPREADS])
        noise[1::2] = np.abs(noise[1::2])  # as images and spectra are
        if encoding is None:
            return noise.astype(np.float32)
        low, high = encoding.range
        return encoding.rounded(noise * (high - low) / 8 + (low + high) / 2)

    return {name: samples(shape, graph.encodings.get(name)) for name, shape in graph.inputs.items()}


def run_source(
    path: Path, graph: FloatGraph, inputs: Tensors, inner: Mapping[str, int] | None = None
) -> SourceRun:
    """Runs a file in its own interpreter. `inner` numbers the tensors of a .tflite file to fetch as well."""
    inner = inner or {}
    request = {"path": str(path), "keeps_state": bool(graph.states), "inner": list(inner.values())}
    worker = _INTERPRETERS[identify(path)].worker
    arrays = iter(run_worker(worker, request, list(inputs.values()), _SECONDS).arrays)
    return SourceRun(*({name: next(arrays) for name in names} for names in (inputs, graph.outputs, inner)))


def _what_to_compare(kind: Format, data: bytes, graph: FloatGraph) -> tuple[int, FloatGraph, dict[str, int]]:
    """The bits that the interpreter works in, the graph to compare it with, and its inner tensors.

    Only the graph from before tidying has all the layers of a file.
    """
    if kind is Format.ONNX:
        from crumbc.compiler.importers import onnx

        return 8 if onnx.is_quantized(data) else 10 if onnx.has_halves(data) else _FLOAT_BITS, graph, {}
    from crumbc.compiler.importers import tflite

    return (8, *tflite.trace(data, graph.inputs)) if tflite.is_quantized(data) else (_FLOAT_BITS, graph, {})


def _rounded(x: Array, encoding: Encoding | None, bits: int, random: np.random.Generator) -> Array:
    dither = random.random(x.shape, np.float32) - np.float32(0.5)
    if encoding and bits <= 8:
        return np.asarray(np.clip(x + dither * np.float32(encoding.scale), *encoding.range))
    peaks = np.abs(x).max(tuple(range(1, x.ndim)), keepdims=True, where=np.isfinite(x), initial=0)
    return np.asarray(x + dither * (x != 0) * (peaks if bits <= 8 else x) * np.float32(2.0 ** (1 - bits)))


class _RoundingFunctions(Arrays):
    """Rounds inside a formula too, where a small result can be the difference of large terms."""

    def __init__(self, random: np.random.Generator) -> None:
        self._random = random

    def apply(self, function: str, *arguments: Array | float) -> Array:
        y = np.asarray(super().apply(function, *arguments))
        if function in ("sigmoid", "softplus"):
            return np.asarray(abs(y + (self._random.random(y.shape, np.float32) - 0.5) * _SIGMOID_STEP))
        return _rounded(y, None, _FLOAT_BITS + 3, self._random) if function in ("erf", "exp", "tanh") else y


def _run_rounded(graph: FloatGraph, run: SourceRun, bits: int, seed: int) -> Tensors:
    """The outputs and the inner tensors. After an inner one, it goes on from the interpreter's values."""
    random, arrays = np.random.default_rng(seed), _RoundingFunctions(np.random.default_rng([seed, 1]))
    states = {name: state.initial[None] for name, state in graph.states.items()}
    results: dict[str, list[Array]] = {name: [] for name in (*graph.outputs.values(), *run.inner)}
    for batch in (slice(number, number + 1) for number in range(len(_SPREADS))):
        tensors = states | {
            name: NUMPY.reshape(x[batch], graph.shapes[name]) for name, x in run.inputs.items()
        }
        own = dict(tensors)
        for node in graph.nodes:
            encoding = graph.encodings.get(node.name)
            y = node.op.run(arrays, *(tensors[name] for name in node.inputs))
            is_exact = isinstance(node.op, ArgMax | Rearrange | Reshape)
            kept_bits = bits - _LOOP_LOSS * isinstance(node.op, Recurrence)
            tensors[node.name] = own[node.name] = y if is_exact else _rounded(y, encoding, kept_bits, random)
            if node.name in run.inner:
                theirs = run.inner[node.name][batch].reshape(y.shape)
                tensors[node.name] = theirs if encoding or is_exact else _rounded(theirs, None, bits, random)
        states = {name: tensors[state.update] for name, state in graph.states.items()}
        for name, values in results.items():
            values.append(own[name])
    return {name: np.concatenate(values) for name, values in results.items()}


def _mismatches(graph: FloatGraph, run: SourceRun, bits: int) -> Iterator[str]:
    first, second = (_run_rounded(graph, run, bits, seed) for seed in (1, 2))
    for name, expected in [*run.inner.items(), *((graph.outputs[key], y) for key, y in run.outputs.items())]:
        # The interpreter rounds at each step of a formula that is one node here, which can lose any amount.
        is_merged = name in run.inner and isinstance(graph.writers[name].op, Map)
        if not is_merged and not _agrees(expected, first[name], second[name], bits):
            yield name
    for key, expected in run.outputs.items():
        if expected.shape[1:] not in (graph.shapes[graph.outputs[key]], ()):
            yield key


def _agrees(expected: Array, first: Array, second: Array, bits: int) -> bool:
    if expected.size != first.size:
        return False
    expected = expected.reshape(first.shape).astype(np.float64)
    defined = np.isfinite(expected)  # noise can lie outside a model's domain

    def power(x: Array) -> Array:
        return np.asarray(np.square(np.where(defined, x, 0)).reshape(len(x), -1).sum(1))

    noise = np.nan_to_num(power(first - second))
    floor = power(expected) * (1e-2 if bits < 16 else 1e-7) + 1e-30
    allowed = _MARGIN * np.maximum(noise, np.median(noise)) + floor
    return bool(np.sum(~(power(expected - first) <= allowed)) <= _MOST_OUTLIERS)
