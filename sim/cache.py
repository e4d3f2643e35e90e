"""The user's cache folder: results that are slow to make, and the locks that runs share."""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs
from filelock import FileLock

from crumbc.compiler.errors import InputError

_DIGEST_BYTES = hashlib.sha256().digest_size


def cache_folder() -> Path:
    return Path(os.environ.get("CRUMBC_CACHE") or platformdirs.user_cache_dir("crumbc")).absolute()


@contextmanager
def locked(key: object) -> Iterator[None]:
    """Waits for any other thread or process that holds this key."""
    lock = FileLock(_entry("locks", key))
    with _as_cache_error():
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def cached(key: object, make: Callable[[], bytes]) -> bytes:
    """An entry starts with its own digest, so one that was cut short or damaged is simply made again."""
    with locked(key):
        with _as_cache_error():
            path = _entry("built", key)
            stored = path.read_bytes() if path.exists() else b""
        if hashlib.sha256(content := stored[_DIGEST_BYTES:]).digest() != stored[:_DIGEST_BYTES]:
            content = make()
            with _as_cache_error():
                path.write_bytes(hashlib.sha256(content).digest() + content)
        return content


def _entry(kind: str, key: object) -> Path:
    with _as_cache_error():
        (cache_folder() / kind).mkdir(parents=True, exist_ok=True)
    return cache_folder() / kind / hashlib.sha256(ascii(key).encode()).hexdigest()


@contextmanager
def _as_cache_error() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"cannot use the cache {cache_folder()}: {error.strerror}; set CRUMBC_CACHE to another folder"
        ) from None
