"""Runs a .tflite file in LiteRT, from real numbers to real numbers."""

from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from numpy.typing import NDArray


def _stored(real: NDArray[Any], tensor: dict[str, Any]) -> NDArray[Any]:
    scale, zero = tensor["quantization"]
    return np.asarray(np.rint(real / scale) + zero if scale else real).astype(tensor["dtype"])


def _real(interpreter: Interpreter, tensor: dict[str, Any]) -> NDArray[Any]:
    scale, zero = tensor["quantization"]
    values = np.asarray(interpreter.get_tensor(tensor["index"]), np.float32)
    return (values - zero) * scale if scale and np.dtype(tensor["dtype"]).kind != "f" else values


def work(request: dict[str, Any], arrays: list[NDArray[Any]]) -> tuple[dict[str, Any], list[NDArray[Any]]]:
    """Gives the inputs as their types could hold them, the outputs, and the inner tensors asked for."""
    interpreter = Interpreter(
        request["path"],
        num_threads=1,
        experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        experimental_preserve_all_tensors=bool(request["inner"]),
    )
    for tensor, samples in zip(interpreter.get_input_details(), arrays, strict=True):
        if np.prod(tensor["shape"]) != samples[0].size:
            interpreter.resize_tensor_input(tensor["index"], samples.shape[1:])
    interpreter.allocate_tensors()
    inputs, runs = interpreter.get_input_details(), []
    details = {tensor["index"]: tensor for tensor in interpreter.get_tensor_details()}
    wanted = [*interpreter.get_output_details(), *(details[index] for index in request["inner"])]
    for sample in zip(*arrays, strict=True):
        if not request["keeps_state"]:
            interpreter.reset_all_variables()
        for tensor, real in zip(inputs, sample, strict=True):
            interpreter.set_tensor(tensor["index"], _stored(real, tensor).reshape(tensor["shape"]))
        given = [_real(interpreter, tensor) for tensor in inputs]
        interpreter.invoke()
        runs.append(given + [_real(interpreter, tensor) for tensor in wanted])
    return {}, [np.stack(values) for values in zip(*runs, strict=True)]
