"""Progress of long work, reported to whoever listens: the command draws bars, a library call is silent."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

Listener = Callable[[str, int, int], None]
"""Called with a task's label, the items done and their total."""

_listener: ContextVar[Listener] = ContextVar("listener", default=lambda label, done, total: None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def track(items: Collection[T], label: str) -> Iterator[T]:
    report = _listener.get()
    for done, item in enumerate(items):
        report(label, done, len(items))
        yield item
    report(label, len(items), len(items))
