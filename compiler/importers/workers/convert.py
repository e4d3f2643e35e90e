"""Converts a SavedModel to .tflite with TensorFlow, once it is clear that loading it has no side effects."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow.python.framework import op_def_registry

# TensorFlow marks most operations that reach outside as stateful. These are the stateful ones that do not...
_CONTAINED = (
    "Var",
    "ReadVariable",
    "Assign",
    "IsVariable",
    "Resource",
    "DisableCopyOnRead",
    "Assert",
    "StatefulPartitionedCall",
    "While",
    "If",
    "Case",
    "Random",
    "Rng",
    "Cudnn",
    "Truncated",
    "TensorArray",
)
# ...and these reach outside without the mark.
_REACHING = ("File", "PyFunc", "Debug", "Dataset", "ImmutableConst", "Restore", "Save", "Rpc", "Checkpoint")


def _reachable(meta: Any, roots: list[str]) -> Iterator[Any]:
    """The nodes that running these nodes and functions can run."""
    nodes = {node.name: node for node in meta.graph_def.node}
    bodies = {function.signature.name: function.node_def for function in meta.graph_def.library.function}
    seen = set()
    while roots:
        if (name := roots.pop().lstrip("^").split(":")[0]) in seen:
            continue
        seen.add(name)
        roots += nodes[name].input if name in nodes else []
        for node in [*bodies.get(name, []), *([nodes[name]] if name in nodes else [])]:
            called = (function for value in node.attr.values() for function in [value.func, *value.list.func])
            roots += [node.op, *(function.name for function in called if function.name)]
            yield node


def _side_effects(folder: Path) -> list[str]:
    found = set()
    for meta in saved_model_pb2.SavedModel.FromString((folder / "saved_model.pb").read_bytes()).meta_graphs:
        roots = [tensor.name for entry in meta.signature_def.values() for tensor in entry.outputs.values()]
        roots += [name for collection in meta.collection_def.values() for name in collection.node_list.value]
        roots += meta.object_graph_def.concrete_functions
        used = {node.op for node in _reachable(meta, roots)}
        used |= {node.op for node in _reachable(meta, [meta.saver_def.restore_op_name])} - {"RestoreV2"}
        for op in used:
            is_stateful = getattr(op_def_registry.get(op), "is_stateful", False)
            if (is_stateful and not op.startswith(_CONTAINED)) or any(word in op for word in _REACHING):
                found.add(op)
    return sorted(found)


def work(request: dict[str, Any], arrays: list[NDArray[Any]]) -> tuple[dict[str, Any], list[NDArray[Any]]]:
    """Gives the inputs' declared shapes, those that it used and, unless some are open, the .tflite file."""
    if effects := _side_effects(Path(request["folder"])):
        raise ValueError(f"loading it could act outside the model, through {', '.join(effects)}")
    loaded = tf.saved_model.load(request["folder"])
    signatures = loaded.signatures
    function = signatures.get("serving_default") or next(iter(signatures.values()))
    specs = function.structured_input_signature[1]
    declared = {
        name: None if spec.shape.rank is None else spec.shape.as_list() for name, spec in specs.items()
    }
    shapes = request["shapes"] or {
        name: [size or 1 for size in shape]
        for name, shape in declared.items()
        if shape and None not in shape[1:]
    }
    if shapes.keys() != declared.keys():
        return {"declared": declared, "shapes": shapes}, []
    fixed = {name: tf.TensorSpec(shapes[name], spec.dtype, name) for name, spec in specs.items()}
    concrete = tf.function(lambda **inputs: function(**inputs)).get_concrete_function(**fixed)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([concrete], loaded)
    # What it cannot lower stays in the file, where it is translated (a loop's lists) or refused by name.
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS, tf.lite.OpsSet.SELECT_TF_OPS]
    converter.allow_custom_ops, converter._experimental_lower_tensor_list_ops = True, False
    data = converter.convert()
    return {"declared": declared, "shapes": shapes}, [np.frombuffer(data, np.uint8)]
