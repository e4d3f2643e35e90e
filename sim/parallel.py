"""Threads. The work that they are given is in C or in another process, and so holds no Python lock."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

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
        futures = [pool.submit(work, item) for item in items]
        return [future.result() for future in (track(futures, label) if label else futures)]
    finally:
        pool.shutdown(cancel_futures=True)
