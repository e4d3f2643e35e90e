"""The calls that run a chain, round by round.

An inner tensor has a slot in which each round's new lines land at the same place, so that the rounds in the
middle share their records. Lines that the next round needs again wait in a small buffer meanwhile, and the
rest of the slot is free for the other layers.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace

from crumbc.compiler.lower.bands.lines import band_op, band_shape, is_mean, line_count, line_size
from crumbc.compiler.lower.bands.schedule import Chain, Link
from crumbc.compiler.lower.layers import pool
from crumbc.compiler.lower.layers.rearrange import move
from crumbc.compiler.lower.packing import round_up
from crumbc.compiler.lower.plan import Plan
from crumbc.compiler.lower.program import ALIGNMENT, Buffer, Call
from crumbc.compiler.lower.site import Operand, Site

_FEW_ROUNDS = 5  # few of these are alike, so their slots are free to move, and pack better


@dataclass
class _Slot:
    line: int  # in bytes
    room: int  # the bytes in front of the new lines, for those that are carried over
    is_fixed: bool  # it keeps its place from round to round
    buffer: Buffer = field(default_factory=lambda: Buffer(0))
    waiting_room: Buffer = field(default_factory=lambda: Buffer(0))
    waiting: range = range(0)
    first_new: int = 0
    is_open: bool = False

    def view(self, lines: range) -> Buffer:
        start = self.room + (lines.start - self.first_new) * self.line
        return self.buffer.view(start, len(lines) * self.line)

    def open(self, layer: str) -> list[Call]:
        """Brings the waiting lines back, if they are not back yet."""
        if self.is_open:
            return []
        self.is_open, self.first_new = True, self.waiting.stop
        if not self.is_fixed:
            self.buffer = Buffer(0)
            self.room = round_up(len(self.waiting) * self.line, ALIGNMENT)
        return [_copy(layer, self._waiting(), self.view(self.waiting))] if self.waiting else []

    def close(self, layer: str, carried: range) -> list[Call]:
        self.is_open, self.waiting = False, carried
        if not self.is_fixed:
            self.waiting_room = Buffer(0)
        return [_copy(layer, self.view(carried), self._waiting())] if carried else []

    def _waiting(self) -> Buffer:
        return self.waiting_room.view(0, len(self.waiting) * self.line)


def band_calls(chain: Chain, plans: Sequence[Plan], height: int) -> list[Call]:
    """`plans` are those of the whole layers. The last layer computes `height` lines in a round."""
    rounds, calls = chain.rounds(height), []
    progress = [[lines.stop for lines in bands] for bands in rounds]
    slots: dict[int, _Slot] = {}
    for index, link in enumerate(chain.links):
        if link.is_inner:
            line = line_size(link.site.output)
            most = max(len(chain.carried(index, done)) for done in progress)
            slots[index] = _Slot(line, round_up(most * line, ALIGNMENT), len(rounds) > _FEW_ROUNDS)
    lowerer = _Bands({chain.links[index].site.output.buffer: slot for index, slot in slots.items()})

    for bands, done in zip(rounds, progress, strict=True):
        users = {owner: [user for user in chain.users(owner) if bands[user]] for owner in slots}
        for index, link in enumerate(chain.links):
            if not bands[index]:
                continue
            layer, used = link.site.node.name, [owner for owner in slots if index in users[owner]]
            for owner in used:
                calls += slots[owner].open(layer)
                # Lines are set aside before their last reader runs, so that it may overwrite the slot.
                if owner != index == users[owner][-1]:
                    calls += slots[owner].close(layer, chain.carried(owner, done))
            calls += lowerer.calls(link, plans[index], bands[index])
            if users.get(index) == [index]:
                calls += slots[index].close(layer, chain.carried(index, done))
    return calls


def cycles_per_band(link: Link, whole: Plan) -> float:
    """What each further band adds to a layer's time, judged from the plan for its middle line alone."""
    middle = link.lines // 2
    calls = _Bands({}).calls(link, whole, range(middle, middle + 1))
    by_lines = link.lines * sum(whole.costs.cycles(call.work) for call in calls)
    return max(by_lines - whole.cycles, 0) / max(link.lines - 1, 1)


class _Bands:
    """Lowers single bands. Those that are alike get the very same calls."""

    def __init__(self, slots: dict[Buffer, _Slot]) -> None:
        self._slots = slots
        self._known: dict[Hashable, list[Call]] = {}
        self._sums: dict[str, Buffer] = {}

    def calls(self, link: Link, whole: Plan, lines: range) -> list[Call]:
        site = link.site
        wanted = [range(reach.start(lines.start), reach.stop(lines.stop)) for reach in link.reaches]
        padding = max(-wanted[0].start, 0), max(wanted[0].stop - line_count(site.inputs[0]), 0)
        inputs = tuple(map(self._band, site.inputs, wanted))
        if is_mean(site):
            return self._mean(site, inputs[0], lines.start == 0, lines.stop == link.lines)
        output = self._band(site.output, lines)
        key = site.node.name, padding, *((band.shape, band.buffer.home) for band in (*inputs, output))
        if key not in self._known:
            op = band_op(site, len(lines), padding)
            self._known[key] = _lower_aligned(site.with_op(op, inputs, output), whole)
        return self._known[key]

    def _band(self, whole: Operand, lines: range) -> Operand:
        lines, line = range(max(lines.start, 0), min(lines.stop, line_count(whole))), line_size(whole)
        slot = self._slots.get(whole.buffer)
        view = slot.view(lines) if slot else whole.buffer.view(lines.start * line, len(lines) * line)
        return Operand(band_shape(whole.shape, len(lines)), whole.encoding, view)

    def _mean(self, site: Site, band: Operand, first: bool, last: bool) -> list[Call]:
        sums = self._sums.setdefault(site.node.name, pool.sums_for(band.shape))
        site = replace(site, inputs=(band,))
        (call,) = site.annotated([pool.mean(site, sums, first, last)])
        return [replace(call, fresh=tuple(buffer for buffer in call.fresh if first or buffer is not sums))]


def _lower_aligned(site: Site, whole: Plan) -> list[Call]:
    """Kernels need their tensors on word boundaries, so a band that is not goes through a copy."""
    layer, (*inputs, output) = site.node.name, map(_aligned, (*site.inputs, site.output))
    pairs = zip(site.inputs, inputs, strict=True)
    before = [_copy(layer, band.buffer, copy.buffer) for band, copy in pairs if copy is not band]
    after = [_copy(layer, output.buffer, site.output.buffer)] if output is not site.output else []
    return [*before, *replace(site, inputs=tuple(inputs), output=output).plan_like(whole).calls, *after]


def _aligned(band: Operand) -> Operand:
    return Operand.new(band.shape, band.encoding) if band.buffer.home.offset % ALIGNMENT else band


def _copy(layer: str, source: Buffer, result: Buffer) -> Call:
    return move(layer, source.at(), result.at(), source.size)
