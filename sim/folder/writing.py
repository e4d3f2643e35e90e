"""Writes a folder whole or not at all, and never over a file that Crumb did not write.

A manifest in the folder has the digest of each file that the last job wrote. Only files that still match it
are replaced or removed.
"""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Collection, Iterable, Mapping
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from tempfile import mkdtemp

from crumbc.compiler.errors import InputError
from crumbc.sim.cache import locked

MANIFEST = ".crumbc.json"


def holding(folder: Path) -> AbstractContextManager[None]:
    """Keeps other runs from writing the folder meanwhile."""
    return locked(os.path.realpath(folder))


def check_folder(folder: Path, job: str, paths: Iterable[str] = (), name: str | None = None) -> None:
    """Raises InputError unless `job` may write `paths` there, and C under the prefix `name`."""
    with holding(folder):
        _replaceable(folder, job, paths, name)


def _replaceable(folder: Path, job: str, paths: Iterable[str], name: str | None) -> dict[str, str]:
    """The digests of the files that the last job wrote."""
    try:
        nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        if not nearest.is_dir():
            raise InputError(f"cannot write to {folder}, since {nearest} is a file: give -o a folder")
        if not os.access(nearest, os.W_OK):
            raise InputError(f"cannot write to {nearest}: permission is denied; give -o another folder")
        ours = _read_manifest(folder, job)
        if name and (other := _name_of_c(folder, ours)) not in (None, name):
            raise InputError(
                f"{folder} holds the C of {other!r}, which would be lost. Give -o a folder of its own for "
                f"{name!r}, or --name {other} to replace that C."
            )
        edited = [path for path, digest in ours.items() if _differs(folder, path, digest)]
        foreign = [path for path in paths if path not in ours and _is_taken(folder, path)]
    except OSError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}; give -o another folder") from None
    for clashes, what in ((foreign, "Crumb did not write"), (edited, "has changed since Crumb wrote it")):
        if clashes:
            more = f" (and {', '.join(clashes[1:])})" if clashes[1:] else ""
            raise InputError(
                f"{folder} has {clashes[0]}{more}, which {what} and would be lost. Move or delete it, or "
                "give -o another folder."
            )
    return ours


def _name_of_c(folder: Path, paths: Collection[str]) -> str | None:
    """The stem of the C file with a header that is not the runtime's, unless the user has removed it."""
    paired = (folder / path for path in paths if path.endswith(".c") and f"{path[:-2]}.h" in paths)
    return next((it.stem for it in paired if not it.name.startswith("crumb_") and it.exists()), None)


def write_folder(folder: Path, job: str, files: Mapping[str, str | bytes], name: str | None = None) -> None:
    """Files that would not change are left alone, so that a build system sees nothing to do."""
    contents = {path: data.encode() if isinstance(data, str) else data for path, data in files.items()}
    digests = {path: digest_of(data) for path, data in sorted(contents.items())}
    manifest = json.dumps({"format": 1, "job": job, "files": digests}, indent=1) + "\n"
    with holding(folder):
        ours = _replaceable(folder, job, contents, name)
        kept = {path for path in contents if ours.get(path) == digests[path] and (folder / path).exists()}
        new = {MANIFEST: manifest.encode()} | {path: contents[path] for path in contents if path not in kept}
        old = [path for path in (*ours, MANIFEST) if path not in kept and (folder / path).exists()]
        try:
            _swap(folder, old, new)
        except OSError as error:
            raise InputError(f"cannot write to {folder}: {error.strerror}. It is as it was.") from None


def _swap(folder: Path, old: list[str], new: dict[str, bytes]) -> None:
    """The manifest leaves last and arrives first, so even a crash leaves no file that it does not list."""
    is_fresh = not folder.exists()
    folder.parent.mkdir(parents=True, exist_ok=True)
    stage = Path(mkdtemp(prefix=".crumbc-", dir=folder.parent if is_fresh else folder))
    moves = [(folder / path, stage / "old" / path) for path in old]
    moves += (
        [(stage / "new", folder)] if is_fresh else [(stage / "new" / path, folder / path) for path in new]
    )
    done = []
    try:
        for path, data in new.items():
            (stage / "new" / path).parent.mkdir(parents=True, exist_ok=True)
            (stage / "new" / path).write_bytes(data)
        for source, destination in moves:
            destination.parent.mkdir(parents=True, exist_ok=True)
            done.append((source, destination))
            source.rename(destination)
    except BaseException:
        for source, destination in reversed(done):
            if not source.exists():
                destination.rename(source)
        shutil.rmtree(stage)  # not if undoing failed: it would hold the only copy
        _remove_empty_parents(folder, new)
        raise
    shutil.rmtree(stage)
    _remove_empty_parents(folder, old)


def _remove_empty_parents(folder: Path, paths: Iterable[str]) -> None:
    for parent in sorted({parent for path in paths for parent in Path(path).parents[:-1]}, reverse=True):
        with suppress(OSError):  # it has other files
            (folder / parent).rmdir()


def _read_manifest(folder: Path, job: str) -> dict[str, str]:
    if not os.path.lexists(folder / MANIFEST):
        return {}
    try:
        manifest = json.loads((folder / MANIFEST).read_text("utf-8"))
        writer, files = manifest["job"], dict(manifest["files"])
        if not all(map(is_inside, files)):
            raise ValueError
    except (ValueError, KeyError, TypeError, RecursionError):
        raise InputError(f"{folder / MANIFEST} is damaged: delete the folder, or give -o another") from None
    if writer != job:
        raise InputError(f"{folder} holds the results of `crumbc {writer}`: give -o another folder")
    return files


def digest_of(data: bytes) -> str:
    """Line endings do not count, since Git on Windows changes them."""
    return hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest()


def is_inside(path: str) -> bool:
    """Whether a path that a file names stays in that file's folder, on every system."""
    return re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)*", path, re.ASCII) is not None


def has_link(folder: Path, path: str) -> bool:
    """A link on the way could lead anywhere."""
    return any((folder / part).is_symlink() for part in (Path(path), *Path(path).parents[:-1]))


def _differs(folder: Path, path: str, digest: str) -> bool:
    file = folder / path
    if has_link(folder, path):
        return True
    return file.exists() and (not file.is_file() or digest_of(file.read_bytes()) != digest)


def _is_taken(folder: Path, path: str) -> bool:
    blocked = any((folder / parent).is_file() for parent in Path(path).parents)
    return blocked or (folder / path).exists() or has_link(folder, path)
