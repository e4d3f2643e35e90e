"""Threads. The work that they are given is in numpy, C or another process, and so holds no Python lock."""

import os
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from threading import Lock
from typing import Generic, TypeVar

from threadpoolctl import ThreadpoolController

from crumbc.compiler.progress import track

T = TypeVar("T")
R = TypeVar("R")

_share: ContextVar[int | None] = ContextVar("share", default=None)
_blas_lock, _blas_limit, _blas_users = Lock(), ExitStack(), 0
_libraries = cache(ThreadpoolController)


def core_count() -> int:
    """The cores that this thread may use."""
    own = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return _share.get() or own


def parallel_map(
    work: Callable[[T], R],
    items: Iterable[T],
    label: str | None = None,
    threads: int | None = None,
    waits: bool = False,
) -> list[R]:
    """The results in order. With a label, progress is reported.

    The items divide the cores between them, unless they spend their time waiting for each other (`waits`).
    """
    items, cores = list(items), core_count()
    threads = min(threads or cores, len(items))
    if threads <= 1:
        return [work(item) for item in (track(items, label) if label else items)]

    def with_share(item: T) -> R:
        _share.set(cores if waits else max(cores // threads, 1))
        return work(item)

    pool = ThreadPoolExecutor(threads)
    try:
        futures = [pool.submit(copy_context().run, with_share, item) for item in items]
        return [future.result() for future in (track(futures, label) if label else futures)]
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS's threads change the order of a product's sums, and the last bit of one can change a code.

    Its setting is the whole process's, so it is put back only when the last user leaves.
    """
    global _blas_users
    with _blas_lock:
        if not _blas_users:
            _blas_limit.enter_context(_libraries().limit(limits=1, user_api="blas"))
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if not _blas_users:
                _blas_limit.close()


class Memo(Generic[R]):
    """Results by key. Threads that want the same one wait for the first to work it out."""

    def __init__(self) -> None:
        self._results: dict[Hashable, R] = {}
        self._locks: dict[Hashable, Lock] = {}

    def get(self, key: Hashable, work: Callable[[], R]) -> R:
        with self._locks.setdefault(key, Lock()):
            if key not in self._results:
                self._results[key] = work()
            return self._results[key]
