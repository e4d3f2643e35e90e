"""Runs an ONNX file in ONNX Runtime."""

from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

_NUMPY_NAMES = {"float": "float32", "double": "float64"}


def work(request: dict[str, Any], arrays: list[NDArray[Any]]) -> tuple[dict[str, Any], list[NDArray[Any]]]:
    """Gives the inputs as their types could hold them, and then the outputs."""
    onnxruntime.disable_telemetry_events()  # on Windows, where the environment does not do it
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    # Its fused 8-bit kernels saturate on some processors, and are then not what the file says.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(request["path"], options, providers=["CPUExecutionProvider"])
    runs = []
    for sample in zip(*arrays, strict=True):
        feed = {}
        for tensor, real in zip(session.get_inputs(), sample, strict=True):
            kind = tensor.type.removeprefix("tensor(").removesuffix(")")
            is_scalar = not tensor.shape and real.size == 1
            feed[tensor.name] = real.astype(_NUMPY_NAMES.get(kind, kind)).reshape(
                () if is_scalar else real.shape
            )
        runs.append([*feed.values(), *session.run(None, feed)])
    return {}, [np.stack(values).astype(np.float32) for values in zip(*runs, strict=True)]
