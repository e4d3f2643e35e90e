"""The front end for .tflite files."""

from typing import Any

from crumbc.compiler.errors import InputError
from crumbc.compiler.graph import FloatGraph
from crumbc.compiler.importers.build.builder import Builder
from crumbc.compiler.importers.build.inputs import InputShapes, OpenShape, fix_shapes
from crumbc.compiler.importers.tflite import movement, operators, schema, stateful
from crumbc.compiler.importers.tflite.walk import TABLE, Walk
from crumbc.compiler.numerics.encoding import Encoding

__all__ = ["TABLE", "movement", "operators", "read", "stateful"]

_RAW_INTEGERS = {"uint8": Encoding(1.0), "int8": Encoding(1.0, 128), "int16": Encoding(1.0, 0, 16)}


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


def read(data: bytes, input_shape: InputShapes) -> FloatGraph:
    model, b = schema.parse(data), Builder()
    main = model.subgraphs[0]
    tensors = dict(
        zip(schema.interface_names(model, "inputs"), (main.tensors[i] for i in main.inputs), strict=True)
    )
    declared = {name: _open_shape(tensor, input_shape is not None) for name, tensor in tensors.items()}
    inputs = []
    for name, shape in fix_shapes(declared, input_shape).items():
        kind = schema.type_of(tensors[name])
        if not kind.startswith(("float", "int", "uint")):
            raise InputError(
                f"input {name!r} has the type {kind}. Export the model with numbers as its inputs"
            )
        inputs.append(b.input(name, shape))
        if encoding := schema.encoding_of(tensors[name]) or _RAW_INTEGERS.get(kind):
            b.record_encoding(inputs[-1], encoding)
    walk = Walk(b, model, data)
    outputs = walk.run(0, inputs)
    b.raise_refusals()
    for variable in walk.variables.values():
        if variable.state is not None and variable.value is not None:
            b.update(variable.state, variable.value)
    return b.finish(dict(zip(schema.interface_names(model, "outputs"), outputs, strict=True)))
