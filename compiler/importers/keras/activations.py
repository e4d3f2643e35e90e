"""Keras's activations, whether a layer, or a layer's argument, names them."""

from math import inf
from typing import Any

from crumbc.compiler.importers.build import elementwise, functions, layers
from crumbc.compiler.importers.build.builder import Builder
from crumbc.compiler.importers.build.values import Unsupported, Value
from crumbc.compiler.importers.keras.files import Saved, is_builtin
from crumbc.compiler.importers.keras.walk import Layer, call_layer
from crumbc.compiler.ops import Expression, X, call, clip

NAMED = {
    "linear": X,
    "relu": functions.RELU,
    "relu6": functions.RELU6,
    "leaky_relu": functions.leaky_relu(0.2),
    "elu": functions.elu(),
    "selu": functions.selu(),
    "celu": functions.celu(),
    "gelu": functions.gelu(),
    "sigmoid": functions.SIGMOID,
    "hard_sigmoid": functions.hard_sigmoid(),
    "log_sigmoid": -functions.SOFTPLUS.of(-X),
    "tanh": functions.TANH,
    "hard_tanh": clip(X, -1, 1),
    "softplus": functions.SOFTPLUS,
    "softsign": functions.SOFTSIGN,
    "swish": functions.swish(),
    "silu": functions.swish(),
    "hard_swish": functions.HARD_SWISH,
    "hard_silu": functions.HARD_SWISH,
    "mish": functions.MISH,
    "exponential": call("exp", X),
}


def _name(setting: Any) -> str:
    if (
        isinstance(setting, dict)
        and setting["class_name"] == "function"
        and is_builtin(setting.get("module"))
    ):
        return str(setting["config"]).removesuffix("_v2")
    if isinstance(setting, dict):
        raise Unsupported("with an activation of its author's own")
    return str(setting or "linear").removesuffix("_v2")


def expression(layer: Layer, key: str) -> Expression:
    name = _name(layer.get(key))
    if name == "hard_sigmoid" and not layer.saved.is_keras_3:
        return functions.hard_sigmoid(0.2)
    if name not in NAMED:
        raise Unsupported(f"with the activation {name!r}")
    return NAMED[name]


def activate(b: Builder, layer: Layer, x: Value) -> Value:
    """Applies the layer's `activation` argument."""
    setting = layer.get("activation")
    if isinstance(setting, dict) and setting["class_name"] != "function":
        return call_inner(b, Layer(Saved.parse(setting, layer.saved.is_keras_3), [x]))[0]
    across = {"softmax": layers.softmax, "log_softmax": layers.log_softmax}.get(_name(setting))
    return across(b, x) if across else elementwise.apply(b, expression(layer, "activation"), x)


def call_inner(b: Builder, layer: Layer, suffix: str = "") -> list[Value]:
    """Calls a layer that another wraps, under the wrapper's name."""
    name = b.layer
    outputs = call_layer(b, layer, name + suffix)
    b.layer = name
    return [value for value in outputs if value is not None]


def relu(slope: float, top: float | None, threshold: float) -> Expression:
    above = functions.thresholded_relu(threshold) if threshold else functions.RELU
    above = above if top is None else clip(above, 0 if threshold else -inf, top)
    return above + call("minimum", X - threshold, 0) * slope if slope else above
