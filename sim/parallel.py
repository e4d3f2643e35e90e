"""Threads. The work that they are given is in C or in another process, and so holds no Python lock."""

import os
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from threading import Lock
from typing import Generic, TypeVar

from crumbc.compiler.progress import track

T = TypeVar("T")
R = TypeVar("R")


def core_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def parallel_map(
    work: Callable[[T], R], items: Iterable[T], label: str | None = None, threads: int | None = None
) -> list[R]:
    """The results in order. With a label, progress is reported."""
    pool = ThreadPoolExecutor(threads or core_count())
    try:
        futures = [pool.submit(copy_context().run, work, item) for item in items]
        return [future.result() for future in (track(futures, label) if label else futures)]
    finally:
        pool.shutdown(cancel_futures=True)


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
