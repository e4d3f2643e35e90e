"""What identifies a source model."""

import hashlib
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from crumbc.compiler.importers import model_files


@dataclass(frozen=True)
class Source:
    name: str
    """Without its folder, so that results do not depend on where it lay."""
    sha256: str | None = None
    bytes: int | None = None


def identify(model: object) -> Source:
    """The digest of a model in several files is that of them all, one after another."""
    if isinstance(model, bytes):
        return Source("a model in memory", hashlib.sha256(model).hexdigest(), len(model))
    if not isinstance(model, str | PathLike):
        return Source("a model in memory")
    path = Path(model).absolute()
    files = model_files(path)
    digest = hashlib.sha256()
    for file in files:
        digest.update(file.read_bytes())
    return Source(path.name, digest.hexdigest(), sum(file.stat().st_size for file in files))
