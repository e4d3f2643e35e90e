"""Makes an integer graph read a packed image."""

from dataclasses import replace

import numpy as np

from crumbc.compiler.errors import InputError
from crumbc.compiler.graph import IntGraph, Node
from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.numerics.encoding import Encoding
from crumbc.compiler.ops import IntOp, IntRearrange, IntReshape
from crumbc.compiler.ops.unpack import ImagePacking, IntUnpack


def with_packed_input(graph: IntGraph, packing: ImagePacking) -> IntGraph:
    """The input keeps its name, and what read it reads its widened form."""
    ((name, shape),) = graph.inputs.items()
    encoding = graph.encodings[name]
    if encoding.bits != 8:
        raise InputError(
            "this model's first layer needs 16-bit inputs, so it cannot take [input]. Remove that."
        )
    widened, image = f"{name}/unpacked", (1, packing.height, packing.width, packing.channels)
    front: list[Node[IntOp]] = [
        Node(widened, IntUnpack(packing, encoding.encode(packing.real_levels)), (name,))
    ]
    rest, replaced = list(graph.nodes), name
    if packing.planar:
        positions = np.arange(np.prod(image), dtype=np.int32)
        reader = graph.sole_reader(name)
        undoing = positions.reshape(1, packing.channels, packing.height, packing.width).transpose(0, 2, 3, 1)
        if reader and _is_copy(reader.op, undoing):  # the model's own first step gives the camera's order
            rest.remove(reader)
            replaced, shape = reader.name, graph.shapes[reader.name]
        else:
            planes = positions.reshape(image).transpose(0, 3, 1, 2).reshape(shape)
            front.append(Node(f"{name}/planar", IntRearrange(planes), (widened,)))
    if len(front) == 1 and shape != image:
        front.append(Node(f"{name}/shaped", IntReshape(shape), (widened,)))

    def renamed(tensor: str) -> str:
        return front[-1].name if tensor == replaced else tensor

    return replace(
        graph,
        inputs={name: (1, packing.height, 1, packing.row_bytes)},
        nodes=(*front, *(replace(node, inputs=tuple(map(renamed, node.inputs))) for node in rest)),
        outputs={label: renamed(tensor) for label, tensor in graph.outputs.items()},
        states={key: replace(state, update=renamed(state.update)) for key, state in graph.states.items()},
        encodings=graph.encodings | {node.name: encoding for node in front} | {name: Encoding(1.0)},
    )


def _is_copy(op: IntOp, index: Array) -> bool:
    return (
        isinstance(op, IntRearrange)
        and op.rescales == (None,)
        and np.array_equal(op.index.ravel(), index.ravel())
    )
