"""A program's tables and records as C definitions."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from crumbc.compiler.lower.program import At, Call, Record, Routine, Symbol, Table, Value
from crumbc.compiler.memory import Arena

_LINE = re.compile(r"(.{1,106}|[^\0]+)\0", re.DOTALL)


@dataclass(frozen=True)
class Definition:
    ctype: str
    name: str
    initializer: str
    table: Table | None = None
    is_routine: bool = False


def braced(items: Iterable[object]) -> str:
    """Items in braces, with lines broken only between them."""
    lines = _LINE.findall("".join(f"{item},\0" for item in items))
    return "{\n" + "".join("    " + line.replace("\0", " ") + "\n" for line in lines) + "}"


def _elements(table: Table) -> list[str]:
    values = table.values
    if values.dtype.names:
        return [str(row).translate(str.maketrans("()", "{}")) for row in values.tolist()]
    if table.role == "weights" and values.dtype.kind == "u":
        return [f"0x{value:0{2 * values.itemsize}x}" for value in values.tolist()]
    return [str(value) for value in values.tolist()]


class Constants:
    """Names and defines what records point to. Equal contents get one definition."""

    def __init__(self, arena: Arena) -> None:
        self._arena = arena
        self._names: dict[tuple[str, str], str] = {}
        self._pending: list[Definition] = []

    def take_definitions(self) -> list[Definition]:
        """Those made since the last call, each after all that it points to."""
        taken, self._pending = self._pending, []
        return taken

    def statement(self, call: Call, name: str) -> str:
        return f"{call.function}({self.expression(call.record, name)}, bytes);"

    def expression(self, value: Value, name: str) -> str:
        """`value` in C. `name` is for a definition that this needs."""
        match value:
            case At():
                return str(self._arena.offsets[value.buffer] + value.offset)
            case Symbol():
                return value.name
            case Table():
                ctype = value.ctype or f"{value.values.dtype.name}_t"
                return self._define(Definition(ctype, name, braced(_elements(value)), value))
            case Record():
                lines = "".join(f"    {field},\n" for field in self._fields(value.fields, name))
                return "&" + self._define(Definition(value.ctype, name, "{\n" + lines + "}"))
            case Routine():
                lines = "".join(f"    {self.statement(c, f'{name}{i}')}\n" for i, c in enumerate(value.calls))
                return self._define(Definition("void", name, "{\n" + lines + "}", is_routine=True))
            case dict():
                return braced(self._fields(value, name)).replace("\n", "\n    ")
            case list():
                return "{" + ", ".join(self.expression(v, f"{name}{i}") for i, v in enumerate(value)) + "}"
        return str(int(value))

    def _fields(self, fields: dict[str, Value], name: str) -> list[str]:
        return [f".{key} = {self.expression(value, f'{name}_{key}')}" for key, value in fields.items()]

    def _define(self, definition: Definition) -> str:
        content = definition.ctype, definition.initializer
        if content not in self._names:
            self._names[content] = definition.name
            self._pending.append(definition)
        return self._names[content]
