"""Reads a trained model into a float graph.

Each format has a front end (`tflite`, `keras`, `onnx`): a walk through the file and a table of translations.
All of them translate into `build`, which knows no format.
"""

import os
from pathlib import Path

import numpy as np

from crumbc.compiler.errors import InputError
from crumbc.compiler.graph import FloatGraph
from crumbc.compiler.importers.build.cleanup import clean
from crumbc.compiler.importers.build.inputs import InputShapes

__all__ = ["InputShapes", "import_model"]


def import_model(source: object, input_shape: InputShapes = None) -> FloatGraph:
    """The float graph of a model file."""
    from crumbc.compiler.importers import tflite

    assert isinstance(source, str | os.PathLike)
    try:
        with np.errstate(all="ignore"):
            return clean(tflite.read(Path(source).read_bytes(), input_shape))
    except InputError as error:
        raise InputError(f"{source}: {error}") from error
