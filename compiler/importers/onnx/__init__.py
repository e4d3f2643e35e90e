"""The front end for ONNX files."""

import re
from pathlib import Path

import onnx

from crumbc.compiler.errors import InputError
from crumbc.compiler.graph import FloatGraph
from crumbc.compiler.importers.build.builder import Builder
from crumbc.compiler.importers.build.inputs import InputShapes, OpenShape, add_input, fix_shapes
from crumbc.compiler.importers.build.names import printable
from crumbc.compiler.importers.onnx import arithmetic, movement, operators, quantized, recurrent, resize
from crumbc.compiler.importers.onnx.tensors import TensorReader, dtype_of
from crumbc.compiler.importers.onnx.walk import TABLE, Named, Walk

__all__ = ["TABLE", "arithmetic", "movement", "operators", "quantized", "read", "recurrent", "resize"]

OLDEST_OPSET = 7  # before it, broadcasting followed other rules


def _open_shape(value: onnx.ValueInfoProto) -> OpenShape | None:
    tensor = value.type.tensor_type
    if not tensor.HasField("shape"):
        return None
    return [axis.dim_value if axis.dim_value > 0 else None for axis in tensor.shape.dim]


def _with_open_batches(inputs: list[onnx.ValueInfoProto]) -> dict[str, OpenShape | None]:
    """The batch need not come first: a recurrent model's states have it second, under the same symbol."""
    axes = {value.name: value.type.tensor_type.shape.dim for value in inputs}
    symbols = {axis.dim_param for dims in axes.values() for axis in dims if "batch" in axis.dim_param.lower()}
    symbols = symbols or {dims[0].dim_param for dims in axes.values() if dims} - {""}
    shapes: dict[str, OpenShape | None] = {}
    for value in inputs:
        shape = _open_shape(value)
        is_batch = [place > 0 and axis.dim_param in symbols for place, axis in enumerate(axes[value.name])]
        shapes[printable(value.name)] = shape and [
            1 if one else size for size, one in zip(shape, is_batch, strict=True)
        ]
    return shapes


def read(data: bytes, input_shape: InputShapes, folder: Path) -> FloatGraph:
    """`folder` is where its external data may lie."""
    model, b = onnx.ModelProto.FromString(data), Builder()
    opset = max(entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx"))
    if opset < OLDEST_OPSET:
        raise InputError(f"it uses opset {opset}. Export it again with opset {OLDEST_OPSET} or later")
    constants = {tensor.name for tensor in model.graph.initializer}
    values = [value for value in model.graph.input if value.name not in constants]
    inputs = {}
    for value, (name, shape) in zip(
        values, fix_shapes(_with_open_batches(values), input_shape).items(), strict=True
    ):
        code = value.type.tensor_type.elem_type
        inputs[value.name] = Named(add_input(b, name, shape, dtype_of(code).name if code else "sequence"))
    functions = {(function.domain, function.name): function for function in model.functions}
    outputs = Walk(b, TensorReader(folder), opset, functions).run(model.graph, inputs, {})
    return b.finish(
        {printable(value.name): output for value, output in zip(model.graph.output, outputs, strict=True)}
    )


def is_quantized(data: bytes) -> bool:
    nodes = onnx.ModelProto.FromString(data).graph.node
    return any(re.search("Quantize|QLinear|Integer", node.op_type) for node in nodes)


def has_halves(data: bytes) -> bool:
    """Whether ONNX Runtime runs some of the file in 16-bit floats."""
    graph = onnx.ModelProto.FromString(data).graph
    types = {tensor.data_type for tensor in graph.initializer}
    types |= {value.type.tensor_type.elem_type for value in graph.input}
    types |= {item.i for node in graph.node for item in node.attribute if item.name == "to"}
    return onnx.TensorProto.FLOAT16 in types
