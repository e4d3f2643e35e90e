"""Every limit refuses with its figure. `benchmarks.limits` times the same files under a cap on memory."""

import pytest

from tests.stress.oversized import CASES


@pytest.mark.parametrize("name", CASES)
def test_input_past_a_limit_is_refused(name, crumbc, tmp_path):
    printed = crumbc(*CASES[name](tmp_path), status=2)
    assert "the limit" in printed and str(tmp_path) in printed and printed.count("\n") == 1
