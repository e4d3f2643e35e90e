from benchmarks.operator_table import rows
from tests.support.needs import ROOT


def test_the_documented_operators_are_those_of_the_code():
    page = (ROOT / "docs" / "models.md").read_text("utf-8")
    for row in rows():
        assert f"| {' | '.join(row)} |" in page, "run: python -m benchmarks.operator_table"
