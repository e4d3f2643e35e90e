"""The loop of an LSTM or a GRU: its hidden-to-hidden matrix and its gates.

The input-to-hidden matrix is an ordinary dense layer in front of it, so each node has one matrix.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import ceil, log2
from typing import NamedTuple, Self

import numpy as np

from crumbc.compiler.numerics.arrays import NUMPY, Array, Arrays
from crumbc.compiler.numerics.encoding import Encoding, Range
from crumbc.compiler.numerics.fixed_point import FixedPoint
from crumbc.compiler.numerics.window import Shape, Window
from crumbc.compiler.ops.add import Add
from crumbc.compiler.ops.base import Weighted
from crumbc.compiler.ops.conv import IntConv
from crumbc.compiler.ops.expression import Expression, X, call
from crumbc.compiler.ops.map import Map
from crumbc.compiler.ops.recurrence_integer import CURVE_POINTS, IntRecurrence, Looping
from crumbc.compiler.ops.rescale import Rescale

SIGMOID, TANH = call("sigmoid", X), call("tanh", X)

_HEADROOM = 2  # over what calibration saw, for the 16-bit values inside the loop


@dataclass(frozen=True)
class InnerRanges:
    """What calibration saw inside the loop. All but `hidden` are peak magnitudes."""

    hidden: Range = (-1.0, 1.0)
    cell: float = 32.0
    products: float = 32.0
    arguments: float = 32.0  # of the gate and activation functions


class _Step(NamedTuple):
    """The values of one time step, as [sample][sequence][unit]."""

    operands: list[Array]  # what the rows of each gate multiply
    products: list[Array]
    arguments: list[Array]
    hidden: Array
    cell: Array


@dataclass(frozen=True, eq=False)
class Recurrence(Looping, Weighted):
    """Weights are [gate * unit][unit], and the bias is added to their product.

    With x the projected input and p that product, an LSTM's gates are in the order i, f, g, o:

        c = clip(gate(xf + pf) * c + gate(xi + pi) * activation(xg + pg))
        h = gate(xo + po) * activation(c)

    A GRU's are z, r, n. Unless `reset_after`, r multiplies the h that goes into pn, and not pn itself:

        z, r = gate(xz + pz), gate(xr + pr)
        h = z * h + (1 - z) * activation(xn + r * pn)
    """

    cell_clip: float = np.inf
    gate: Expression = SIGMOID
    activation: Expression = TANH
    ranges: InnerRanges | None = None
    cell_scales: tuple[float, float] = (1.0, 1.0)
    """The cell is this times its input, and this times its output. It can be far larger than `h`."""

    @property
    def units(self) -> int:
        return int(self.weights.shape[1])

    @property
    def input_bits(self) -> int:
        return 16

    def shape(self, *inputs: Shape) -> Shape:
        if len(self.weights) != self.gates * self.units:
            raise ValueError(f"{tuple(self.weights.shape)} is not the shape of a recurrent matrix")
        gated = self.gate.evaluate(NUMPY, np.linspace(-20, 20, 9))
        if not 0 <= gated.min() <= gated.max() <= 1:
            raise ValueError("its gate function does not stay between 0 and 1")
        return super().shape(*inputs)

    def run(self, xp: Arrays, *inputs: Array) -> Array:
        steps = [(step.hidden, step.cell) for step in self._steps(xp, inputs)]
        return self.assemble(xp, [hidden for hidden, _ in steps], steps[-1][1] / self.cell_scales[1], inputs)

    def _steps(self, xp: Arrays, inputs: Sequence[Array]) -> Iterator[_Step]:
        sequences, states = self.unpack(xp, inputs)
        zeros = xp.repeat(np.zeros((sequences.shape[1], self.units), np.float32), sequences)
        hidden, cell = (*states, zeros, zeros)[:2]
        cell = cell * self.cell_scales[0]
        for time in self.times(sequences.shape[2]):
            advance = self._lstm if self.cell == "lstm" else self._gru
            step = advance(xp, self.by_gate(sequences[:, :, time]), hidden, cell)
            hidden, cell = step.hidden, step.cell
            yield step

    def _lstm(self, xp: Arrays, x: list[Array], hidden: Array, cell: Array) -> _Step:
        products = self.by_gate(xp.dense(hidden, self.weights) + self.bias)
        sums = [a + b for a, b in zip(x, products, strict=True)]
        admit, keep, show = (self.gate.evaluate(xp, sums[index]) for index in (0, 1, 3))
        cell = keep * cell + admit * self.activation.evaluate(xp, sums[2])
        cell = xp.clip(cell, -self.cell_clip, self.cell_clip)
        return _Step([hidden], products, [*sums, cell], show * self.activation.evaluate(xp, cell), cell)

    def _gru(self, xp: Arrays, x: list[Array], hidden: Array, cell: Array) -> _Step:
        first = (3 if self.reset_after else 2) * self.units
        products = self.by_gate(xp.dense(hidden, self.weights[:first]) + self.bias[:first])
        sums, operands = [x[0] + products[0], x[1] + products[1]], [hidden]
        keep, reset = (self.gate.evaluate(xp, total) for total in sums)
        if self.reset_after:
            sums.append(x[2] + reset * products[2])
        else:
            operands = [hidden, hidden, reset * hidden]
            products.append(xp.dense(operands[2], self.weights[first:]) + self.bias[first:])
            sums.append(x[2] + products[2])
        candidate = self.activation.evaluate(xp, sums[2])
        return _Step(operands, products, sums, candidate + keep * (hidden - candidate), cell)

    @property
    def patch_shape(self) -> tuple[int, int]:
        return 1 if self.cell == "lstm" or self.reset_after else 3, self.units

    def patches(self, *inputs: Array, pick: Array | None = None) -> Array:
        operands = np.array([step.operands for step in self._steps(NUMPY, inputs)])
        patches = np.moveaxis(operands, 0, 3).reshape(operands.shape[1], -1, self.units)
        return patches if pick is None else patches[:, pick]

    def calibrated(self, *inputs: Array) -> Self:
        steps, seen = list(self._steps(NUMPY, inputs)), self.ranges or InnerRanges((0, 0), 0, 0, 0)
        hidden = np.array([steps[0].operands[0], *(step.hidden for step in steps)])
        initial_cell = max((_peak(0, state) for state in inputs[2:]), default=0)
        ranges = InnerRanges(
            (min(seen.hidden[0], float(hidden.min())), max(seen.hidden[1], float(hidden.max()))),
            _peak(max(seen.cell, initial_cell), [step.cell for step in steps]),
            _peak(seen.products, [step.products for step in steps]),
            _peak(seen.arguments, [step.arguments for step in steps]),
        )
        return replace(self, ranges=ranges)

    def needed_range(self, observed: Range, position: int = 0) -> Range:
        """An input so large that no product could bring a gate back from its flat end may be cut off."""
        if position or not self.ranges:
            return observed
        slack = self.ranges.products * _HEADROOM
        reach = (min(observed[0], 0) - slack, max(observed[1], 0) + slack)
        lows, highs = zip(*(Map(it).needed_range(reach) for it in (self.gate, self.activation)), strict=True)
        return max(observed[0], min(*lows, 0) - slack), min(observed[1], max(*highs, 0) + slack)

    def fixed_point(self, inputs: Sequence[Encoding], output: Encoding) -> FixedPoint:
        ranges = self.ranges or InnerRanges()
        hidden = Encoding.covering(ranges.hidden if any(ranges.hidden) else InnerRanges.hidden)
        return FixedPoint(replace(hidden, typical=hidden.zero), _signed(max(ranges.products * _HEADROOM, 8)))

    def encoding(self, inputs: Sequence[Encoding], observed: Range, bits: int) -> Encoding:
        if bits == 16 or self.with_cell:
            return Encoding.covering(observed, 16)
        return self.fixed_point(inputs, inputs[0]).source

    def to_integer(
        self, inputs: Sequence[Encoding], output: Encoding, shapes: Sequence[Shape]
    ) -> IntRecurrence:
        ranges, arithmetic = self.ranges or InnerRanges(), self.fixed_point(inputs, output)
        matrix, _ = arithmetic.convert(self.codes_or_8_bit(), self.bias)
        reach = max(ranges.arguments * _HEADROOM, 8)
        gate_domain, gates = _sampled(self.gate, reach)
        domain, activations = _sampled(self.activation, reach)
        top = _peak(max(abs(end) for end in arithmetic.source.range), activations)
        cell_bits = min(ceil(log2(max(min(ranges.cell * _HEADROOM, self.cell_clip) / top, 8))), 15)
        hidden, cell = _signed(top), _signed(top * 2**cell_bits)
        entering, leaving = (replace(cell, scale=cell.scale / scale) for scale in self.cell_scales)
        operands = (inputs[0], arithmetic.result)
        return IntRecurrence(
            product=IntConv(matrix, Window(), 1, arithmetic.source, arithmetic.result),
            gate_sum=Add().to_integer(operands, gate_domain, shapes),
            activation_sum=Add().to_integer(operands, domain, shapes),
            gate_points=_signed(1).encode(gates),
            activation_points=hidden.encode(activations),
            cell_bits=cell_bits,
            cell_limit=round(min(self.cell_clip / cell.scale, 32767)),
            cell_to_activation=Rescale.between(cell, domain),
            hidden_to_product=Rescale.between(hidden, arithmetic.source),
            initial=tuple(map(Rescale.between, inputs[1:], (hidden, entering))),
            final=tuple(Rescale.between(state, output) for state in (hidden, leaving)[: 1 + self.with_cell]),
            cell=self.cell,
            reverse=self.reverse,
            sequence=self.sequence,
            with_cell=self.with_cell,
            reset_after=self.reset_after,
        )


def _peak(so_far: float, values: Array | list[Array] | list[list[Array]]) -> float:
    return max(so_far, float(np.abs(values).max()))


def _signed(peak: float) -> Encoding:
    return Encoding(peak / 32768, 0, 16)


def _sampled(function: Expression, reach: float) -> tuple[Encoding, Array]:
    """The encoding of a function's argument, out to where it goes flat, and its values across that."""
    end = max(abs(end) for end in Map(function).needed_range((-reach, reach)))
    return _signed(end), function.evaluate(NUMPY, np.linspace(-end, end, CURVE_POINTS))
