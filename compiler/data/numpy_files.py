"""Reads .npy and .npz files. Pickled objects, which could run code, are refused."""

import zipfile
import zlib
from math import prod
from pathlib import Path
from typing import IO

from numpy.lib import format as npy

from crumbc.compiler.data.dataset import check_size
from crumbc.compiler.errors import InputError
from crumbc.compiler.numerics.arrays import Array


def read_numpy(path: Path) -> dict[str, Array]:
    try:
        if path.suffix.lower() != ".npz":
            with path.open("rb") as file:
                return {"x": _read_array(file, str(path))}
        with zipfile.ZipFile(path) as archive:
            names = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]
            return {name: _read_array(archive.open(f"{name}.npy"), f"{path}: {name!r}") for name in names}
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is damaged or is not a numpy file ({error}). Save it again.") from error


def _read_array(file: IO[bytes], what: str) -> Array:
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise InputError(f"{what} holds pickled Python objects. Save it as an array of numbers or strings.")
    check_size(prod(shape), what)
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)
