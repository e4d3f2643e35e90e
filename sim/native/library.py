"""C that is built for this computer and loaded into this process."""

import shutil
import weakref
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import cffi

from crumbc.sim.native.toolchain import Files, Toolchain


class Library:
    """`functions` has what `declarations` declares. It is unloaded when this object is collected."""

    def __init__(self, files: Files, declarations: str, toolchain: Toolchain) -> None:
        self.ffi = cffi.FFI()
        self.ffi.cdef(declarations)
        folder = Path(mkdtemp(prefix="crumbc-"))
        try:
            self.functions: Any = self.ffi.dlopen(str(toolchain.shared_library(files, folder)))
        except BaseException:
            shutil.rmtree(folder)
            raise
        weakref.finalize(self, _unload, self.ffi, self.functions, folder)


def _unload(ffi: cffi.FFI, functions: Any, folder: Path) -> None:
    ffi.dlclose(functions)  # first, because Windows cannot remove a library that is loaded
    shutil.rmtree(folder, ignore_errors=True)
