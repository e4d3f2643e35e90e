"""Models and data at any size, to show how the tools' time and memory grow."""

from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from benchmarks.common import Model


@dataclass
class _Network:
    """ONNX's text syntax, with random weights. Each layer gives the name of its output."""

    text: str = ""
    weights: tuple[onnx.TensorProto, ...] = ()

    def layer(self, call: str, *shape: int) -> str:
        name = f"t{self.text.count(chr(10))}"
        self.text += f"{name} = {call.replace('#', name + '_w')}\n"
        if shape:
            values = np.random.default_rng(len(self.text)).laplace(0, np.prod(shape[1:]) ** -0.5, shape)
            self.weights += (numpy_helper.from_array(np.float32(values), f"{name}_w"),)
        return name

    def constant(self, *values: float) -> str:
        kind = "floats" if isinstance(values[0], float) else "ints"
        return self.layer(f"Constant<value_{kind} = {list(values)}>()")

    def conv(self, x: str, inputs: int, outputs: int, size: int = 3, stride: int = 1) -> str:
        keys = f'auto_pad = "SAME_UPPER", strides = [{stride}, {stride}]'
        return self.layer(f"Conv<{keys}>({x}, #)", outputs, inputs, size, size)

    def dense(self, x: str, inputs: int, outputs: int) -> str:
        return self.layer(f"Gemm<transB = 1>({x}, #)", outputs, inputs)

    def save(self, path: Path, shape: str, output: str, kind: str = "float") -> None:
        graph = f"network (float[{shape}] x) => ({kind}[] {output}) {{ {self.text} }}"
        model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 17]> {graph}')
        model.graph.initializer.extend(self.weights)
        onnx.save(model, path)


def wide_resnet(path: Path) -> None:
    """ic's ResNet-8, with ten times its weights."""
    net, depth = _Network(), 52
    x = net.layer(f"Relu({net.conv(net.layer('Transpose<perm = [0, 3, 1, 2]>(x)'), 3, depth)})")
    for stride in (1, 2, 2):
        inner = net.layer(f"Relu({net.conv(x, depth, depth * stride, stride=stride)})")
        skip = x if stride == 1 else net.conv(x, depth, depth * stride, 1, stride)
        depth *= stride
        x = net.layer(f"Relu({net.layer(f'Add({net.conv(inner, depth, depth)}, {skip})')})")
    features = net.layer(f"Flatten({net.layer(f'GlobalAveragePool({x})')})")
    net.save(path, "1, 32, 32, 3", net.layer(f"Softmax({net.dense(features, depth, 10)})"))


def wide_autoencoder(path: Path) -> None:
    """ad's ten dense layers, with ten times their weights."""
    net, x, sizes = _Network(), "x", [640, *[568] * 4, 8, *[568] * 4]
    for inputs, outputs in pairwise(sizes):
        x = net.layer(f"Relu({net.dense(x, inputs, outputs)})")
    net.save(path, "1, 640", net.dense(x, sizes[-1], 640))


def deep_chain(path: Path, layers: int) -> None:
    """Small dense layers, one after another."""
    net, x = _Network(), "x"
    for _ in range(layers):
        x = net.layer(f"Tanh({net.dense(x, 32, 32)})")
    net.save(path, "1, 32", x)


def attention(path: Path, tokens: int) -> None:
    """One head of 16, and a classifier on the mean token."""
    net = _Network()
    query, key, value = (net.layer("MatMul(x, #)", 16, 16) for _ in range(3))
    scores = net.layer(f"MatMul({query}, {net.layer(f'Transpose<perm = [0, 2, 1]>({key})')})")
    odds = net.layer(f"Softmax({net.layer(f'Mul({scores}, {net.constant(0.125)})')})")
    mixed = net.layer(f"LayerNormalization({net.layer(f'MatMul({odds}, {value})')}, #)", 16)
    mean = net.layer(f"ReduceMean<axes = [1], keepdims = 0>({mixed})")
    net.save(path, f"1, {tokens}, 16", net.dense(mean, 16, 4))


def detector(path: Path, anchors: int) -> None:
    """A box and three scores for each anchor, and the ten best boxes of each class."""
    net = _Network()
    boxes = net.layer("MatMul(x, #)", 16, 4)
    scores = net.layer(f"Transpose<perm = [0, 2, 1]>({net.layer('MatMul(x, #)', 16, 3)})")
    picks = net.layer(f"NonMaxSuppression({boxes}, {scores}, {net.constant(10)}, {net.constant(0.5)})")
    net.save(path, f"1, {anchors}, 16", picks, "int64")


def with_data(
    model: Model, folder: Path, times: int = 1, count: int | None = None, labelled: bool = True
) -> Model:
    """With both sets of samples repeated so many `times`, or repeated or cut to `count`."""
    folder.mkdir()
    for source in (model.calib, model.test):
        with np.load(source) as data:
            chosen = np.arange(count or len(data["x"]) * times) % len(data["x"])
            kept = [key for key in ("x", "y", "clip") if key in data][: None if labelled else 1]
            np.savez_compressed(folder / source.name, **{key: data[key][chosen] for key in kept})
    return replace(model, data=str(folder))
