"""Recognises one step of an LSTM or a GRU that a file spells out in dense layers and arithmetic.

A match is only a proposal: `loops` runs it against the graph before it replaces anything.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import permutations, product
from typing import Literal

import numpy as np

from crumbc.compiler.importers.tidy.linear import Addresses, Linear, NoMatch, stacked
from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.ops import Add, Expression, Map, Multiply, X, call


@dataclass(frozen=True)
class Form:
    cell: Literal["lstm", "gru"]
    gate: Expression
    activation: Expression
    reset_after: bool = True


@dataclass(frozen=True)
class Step:
    form: Form
    gates: Linear
    """An LSTM's i, f, g and o; or a GRU's z, r, and the parts of n from the input and from the state."""
    hidden: Array
    before: Array  # the cell of an LSTM, or the hidden state of a GRU
    after: Array


def find_step(addresses: Addresses, hidden: Array) -> Step | None:
    """The step that gives this hidden state."""
    matchers: list[Callable[[Addresses, Array], Iterator[Step]]] = [_lstm_steps, _gru_steps]
    for matcher in matchers:
        with suppress(NoMatch, StopIteration):
            return next(matcher(addresses, hidden))
    return None


def function_of_linear(addresses: Addresses, vector: Array) -> tuple[Expression, Linear]:
    op, (argument,) = addresses.operands(vector, Map)
    function, linear = op.expression, addresses.linear(argument)
    if function.function in ("sigmoid", "tanh") and (line := function.arguments[0].line):  # a forget bias
        return call(function.function, X), linear.scaled(*line)
    return function, linear


def _factors(addresses: Addresses, vector: Array) -> Iterator[tuple[Array, ...]]:
    return permutations(addresses.operands(vector, Multiply)[1])


def _terms(addresses: Addresses, vector: Array) -> Iterator[tuple[Array, ...]]:
    op, operands = addresses.operands(vector, Add)
    return permutations(operands if op.coefficients == (1, 1) else [], 2)


def _lstm_parts(addresses: Addresses, hidden: Array) -> Iterator[tuple[list[Array], Array, Array]]:
    """Candidates for ([i, f, g, o], before, cell) in o * activation(cell), with cell = f * before + i * g."""
    for o, shown in _factors(addresses, hidden):
        with suppress(NoMatch):
            (cell,) = addresses.operands(shown, Map)[1]
            for kept, admitted in _terms(addresses, cell):
                for (f, before), (i, g) in product(_factors(addresses, kept), _factors(addresses, admitted)):
                    yield [i, f, g, o], before, cell


def _lstm_steps(addresses: Addresses, hidden: Array) -> Iterator[Step]:
    for vectors, before, cell in _lstm_parts(addresses, hidden):
        with suppress(NoMatch):
            (i, f, g, o), gates = zip(*(function_of_linear(addresses, x) for x in vectors), strict=True)
            if i == f == o:
                yield Step(Form("lstm", o, g), stacked(list(gates)), hidden, before, cell)


def _gru_blends(addresses: Addresses, hidden: Array) -> Iterator[tuple[Array, Array, Array]]:
    """Candidates for (z, before, n) in z * before + (1 - z) * n, or in z * (before - n) + n."""
    for kept, admitted in _terms(addresses, hidden):
        with suppress(NoMatch):
            for z, other in _factors(addresses, kept):
                with suppress(NoMatch):
                    for complement, n in _factors(addresses, admitted):
                        first, second = (addresses.operands(x, Map)[1][0] for x in (z, complement))
                        if np.array_equal(first, second):
                            yield z, other, n
                with suppress(NoMatch):
                    before, n = addresses.operands(other, Add)[1]
                    if np.array_equal(n, admitted):
                        yield z, before, n


def _gru_steps(addresses: Addresses, hidden: Array) -> Iterator[Step]:
    """n = activation(from the input + r * from the state), or with r applied before the state's matrix."""
    for z, before, n in _gru_blends(addresses, hidden):
        with suppress(NoMatch):
            (gate, update), (activation, candidate) = (function_of_linear(addresses, x) for x in (z, n))
            is_reset = ~np.isin(candidate.columns, update.columns)
            if is_reset.sum() != len(hidden):
                continue
            from_input, from_reset = candidate.only(~is_reset), candidate.only(is_reset)
            for r, other in _factors(addresses, from_reset.columns):
                with suppress(NoMatch):
                    reset_after = not np.array_equal(other, before)
                    from_state = (
                        addresses.linear(other)
                        if reset_after
                        else Linear(before, from_reset.matrix, 0 * update.bias)
                    )
                    gates = stacked([update, function_of_linear(addresses, r)[1], from_input, from_state])
                    yield Step(Form("gru", gate, activation, reset_after), gates, hidden, before, hidden)
