"""The flash that a program's constant tables take."""

from collections.abc import Iterator

from crumbc.compiler.lower.program import Program, Table, walk


def table_bytes(program: Program) -> Iterator[tuple[str, int]]:
    """The size of each distinct table, with the first layer that uses it."""
    seen: set[tuple[str, bytes]] = set()
    for call in (it for outer in (*program.calls, *program.reset) for it in (*outer.inner_calls, outer)):
        for table in (value for value in walk(call.record) if isinstance(value, Table)):
            content = str(table.values.dtype), table.values.tobytes()
            if content not in seen:
                seen.add(content)
                yield call.layer, table.values.nbytes
