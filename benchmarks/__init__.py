"""The commands behind every figure in the docs. Run one with `python -m benchmarks.NAME`."""
