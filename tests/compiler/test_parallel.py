import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

from crumbc.compiler.graph.storage import dump_graph
from crumbc.compiler.parallel import core_count, one_blas_thread, parallel_map
from crumbc.compiler.pipeline import compile_model
from tests.support.example import CALIB, MODEL, some


def test_the_number_of_cores_changes_no_result(monkeypatch):
    def compiled(cores):
        monkeypatch.setattr("crumbc.compiler.parallel.core_count", lambda: cores)
        with threadpool_limits(cores):
            return dump_graph(compile_model(MODEL, {"bits": 2.5}, some(CALIB, 64)["x"] / 255)[0].integer)

    assert compiled(1) == compiled(3)


def test_blas_keeps_to_one_thread_until_its_last_user_leaves():
    def threads():
        return {it["num_threads"] for it in threadpool_info() if "numpy" in it["filepath"]}

    first, second = one_blas_thread(), one_blas_thread()
    with threadpool_limits(2):
        first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
        assert threads() == {1}
        second.__exit__(None, None, None)
        assert threads() == {2}


def test_items_divide_the_cores_between_them(monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(8), raising=False)
    shares = [parallel_map(lambda _: core_count(), range(count))[0] for count in (1, 2, 20)]
    np.testing.assert_array_equal(shares, [8, 4, 1])
