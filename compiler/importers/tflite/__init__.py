"""The front end for .tflite files."""

from typing import Any

from crumbc.compiler.graph import FloatGraph
from crumbc.compiler.importers.build.builder import Builder
from crumbc.compiler.importers.build.inputs import InputShapes, OpenShape, add_input, fix_shapes
from crumbc.compiler.importers.build.values import Value
from crumbc.compiler.importers.tflite import movement, operators, schema, stateful
from crumbc.compiler.importers.tflite.walk import TABLE, Walk
from crumbc.compiler.importers.tidy.rebuild import without_unused

__all__ = ["TABLE", "movement", "operators", "read", "stateful"]


def _open_shape(tensor: Any, is_given: bool) -> OpenShape:
    """The file holds 1 for an open size, and says elsewhere which sizes those are."""
    shape = schema.shape_of(tensor)
    signature = () if tensor.shapeSignature is None else tensor.shapeSignature
    if len(signature) != len(shape):
        return shape
    return [
        None if sign < 0 and (size == 1 or is_given) else size
        for size, sign in zip(shape, signature, strict=True)
    ]


def _translate(data: bytes, input_shape: InputShapes) -> tuple[FloatGraph, Walk]:
    model = schema.parse(data)
    walk, outputs = _walk(model, data, input_shape, read_only=set())
    if read_only := {key for key, variable in walk.variables.items() if variable.is_only_read}:
        walk, outputs = _walk(model, data, input_shape, read_only)  # weights that were left in variables
    b = walk.builder
    b.raise_refusals()
    for variable in walk.variables.values():
        if variable.state is not None and variable.value is not None:
            b.update(variable.state, variable.value)
    return b.finish(dict(zip(schema.interface_names(model, "outputs"), outputs, strict=True))), walk


def _walk(
    model: Any, data: bytes, input_shape: InputShapes, read_only: set[object]
) -> tuple[Walk, list[Value | None]]:
    main, walk = model.subgraphs[0], Walk(Builder(), model, data, read_only)
    tensors = dict(
        zip(schema.interface_names(model, "inputs"), (main.tensors[i] for i in main.inputs), strict=True)
    )
    declared = {name: _open_shape(tensor, input_shape is not None) for name, tensor in tensors.items()}
    inputs = [
        add_input(walk.builder, name, shape, schema.type_of(tensors[name]), schema.encoding_of(tensors[name]))
        for name, shape in fix_shapes(declared, input_shape).items()
    ]
    return walk, walk.run(0, inputs)


def read(data: bytes, input_shape: InputShapes) -> FloatGraph:
    return _translate(data, input_shape)[0]


def trace(data: bytes, input_shape: InputShapes) -> tuple[FloatGraph, dict[str, int]]:
    """The graph with the file's own layers and, for each node that writes one of its tensors, that number."""
    graph, walk = _translate(data, input_shape)
    graph = without_unused(graph)
    return graph, {name: number for name, number in walk.numbers.items() if name in graph.writers}


def is_quantized(data: bytes) -> bool:
    """Quantized weights are enough, since LiteRT then rounds activations on the fly."""
    tensors = (tensor for graph in schema.parse(data).subgraphs for tensor in graph.tensors or [])
    return any(schema.quantization_of(tensor) for tensor in tensors)
