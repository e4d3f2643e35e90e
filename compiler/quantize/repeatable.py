"""Keeps quantization the same whatever the number of cores."""

from collections.abc import Iterator
from contextlib import contextmanager

from threadpoolctl import threadpool_limits


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Threads change the order of a product's sums, and the last bit of one can change a code."""
    with threadpool_limits(1, "blas"):
        yield
