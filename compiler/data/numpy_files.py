"""Reads .npy and .npz files. Pickled objects, which could run code, are refused."""

import shutil
import zipfile
from math import prod
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from crumbc.compiler.data.spool import Spool, check_bytes, check_whole
from crumbc.compiler.errors import InputError, as_damage
from crumbc.compiler.numerics.series import Series

_MOST_ARRAYS = 64


def read_numpy(path: Path) -> dict[str, Series]:
    with (
        path.open("rb") as file,
        as_damage(f"{path} is damaged or is not a numpy file ({{}}). Save it again."),
    ):
        if path.suffix.lower() != ".npz":
            check_bytes(size := path.stat().st_size, str(path))
            return {"x": _read_array(file, size, str(path))}
        archive = zipfile.ZipFile(file)
        members = {it.filename[:-4]: it for it in archive.infolist() if it.filename.endswith(".npy")}
        if len(members) > _MOST_ARRAYS:
            raise InputError(
                f"{path} has {len(members):,} arrays, and the limit is {_MOST_ARRAYS}. "
                "Stack the samples into one array named 'x'."
            )
        check_bytes(sum(member.file_size for member in members.values()), str(path))
        return {
            name: _read_array(archive.open(member), member.file_size, f"{path}: {name!r}")
            for name, member in members.items()
        }


def _read_array(file: IO[bytes], size: int, what: str) -> Series:
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, is_transposed, dtype = read_header(file)
    if dtype.hasobject:
        raise InputError(f"{what} holds pickled Python objects. Save it as an array of numbers or strings.")
    if min(shape, default=0) < 0 or prod(shape) * dtype.itemsize != size - file.tell():
        raise ValueError(f"its size is not that of the shape {shape}")
    if is_transposed:  # its samples do not lie one after another
        check_whole(prod(shape), f"{what}, which is in Fortran order,")
        return np.frombuffer(file.read(size), dtype).reshape(shape, order="F")
    spool = Spool(shape[1:], dtype)
    shutil.copyfileobj(file, spool)
    return spool
