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
from crumbc.compiler.importers.formats import Format, identify

__all__ = ["InputShapes", "import_model"]


def import_model(source: object, input_shape: InputShapes = None) -> FloatGraph:
    """The float graph of a model file."""
    assert isinstance(source, str | os.PathLike)
    try:
        with np.errstate(all="ignore"):
            return clean(_read(Path(source), input_shape))
    except InputError as error:
        raise InputError(f"{source}: {error}") from error


def _read(path: Path, input_shape: InputShapes) -> FloatGraph:
    kind = identify(path)
    try:
        if kind is Format.TFLITE:
            from crumbc.compiler.importers import tflite

            return tflite.read(path.read_bytes(), input_shape)
        from crumbc.compiler.importers import keras

        return keras.read(path.read_bytes(), input_shape)
    except InputError:
        raise
    except Exception as error:  # each parser has its own errors, and a damaged file can provoke any of them
        raise InputError(
            f"this {kind.value} file is damaged or cut short ({type(error).__name__}: {str(error)[:200]}). "
            "Export or download it again"
        ) from error
