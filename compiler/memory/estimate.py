"""Quick estimates of the RAM and the time that each way of running some layers would take."""

from collections.abc import Iterator
from dataclasses import dataclass

from crumbc.compiler.lower.bands import Chain
from crumbc.compiler.lower.bands.lines import line_count, line_size
from crumbc.compiler.lower.lowering import Lowering, Stretch
from crumbc.compiler.lower.program import Buffer, Call
from crumbc.compiler.lower.site import Site
from crumbc.compiler.ops import IntConv

_HEIGHTS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)
_LONGEST_CHAIN = 16
_MOST_ROUNDS = 64  # each round adds its calls to the flash

# Rough prices, in cycles. They only rank the options.
_CALL = 400
_WEIGHT_IN_EACH_BAND = 2  # preparing weights again, and a last tile that is part empty
_CARRIED_BYTE = 2
_FRUGAL_MAC = 0.15


@dataclass(frozen=True)
class Option:
    stretch: Stretch
    size: int  # at its peak, if the packing is perfect
    delay: float  # over running these layers whole on their fastest kernels


class Estimates:
    def __init__(self, lowering: Lowering) -> None:
        self._lowering, self._sites = lowering, lowering.sites
        self._calls = {
            frugal: [lowering.calls(Stretch(index, index + 1, frugal)) for index in range(len(self._sites))]
            for frugal in (False, True)
        }
        self._scratch = {frugal: [*map(_scratch, calls)] for frugal, calls in self._calls.items()}
        self._writes = {site.output.buffer: index for index, site in enumerate(self._sites)}
        self._states = {lowering.operands[name].buffer for name in lowering.graph.states}

    def options(self, crowded: int) -> Iterator[Option]:
        """Every layer on its own, and the chains through layers that need more than `crowded` bytes."""
        count = len(self._sites)
        plain = [self._whole(index, False) for index in range(count)]
        yield from plain
        yield from (self._whole(index, True) for index in range(count))
        for start in range(count):
            for stop in range(start + 1, min(start + _LONGEST_CHAIN, count) + 1):
                if not (chain := self._lowering.chain(start, stop)):
                    break
                if any(option.size > crowded for option in plain[start:stop]):
                    yield from self._banded(chain, start, stop)

    def _around(self, start: int, stop: int) -> tuple[int, list[Buffer], list[Buffer]]:
        """The bytes that live right through these sites, the buffers that they use up, and their results."""
        through, finished, results = 0, [], []
        for buffer, last in self._lowering.last_reads.items():
            written = self._writes.get(buffer, -1)
            if written < start and (last >= stop or buffer in self._states):
                through += buffer.size
            elif written < start <= last:
                finished.append(buffer)
            elif start <= written < stop <= last:
                results.append(buffer)
        return through, finished, results

    def _whole(self, index: int, frugal: bool) -> Option:
        site, (through, finished, _) = self._sites[index], self._around(index, index + 1)
        overlaps = [overlap for call in self._calls[frugal][index] for overlap in call.overlaps]
        shared = [min(it.source.size, it.output.size - it.lead) for it in overlaps if it.source in finished]
        size = through + sum(buffer.size for buffer in finished) + site.output.buffer.size - max([0, *shared])
        delay = self._frugal_delay(index) if frugal else 0
        return Option(Stretch(index, index + 1, frugal), size + self._scratch[frugal][index], delay)

    def _frugal_delay(self, index: int) -> float:
        site = self._sites[index]
        differs = self._scratch[True][index] != self._scratch[False][index]
        return 1 + differs * _FRUGAL_MAC * site.graph.macs(site.node)

    def _banded(self, chain: Chain, start: int, stop: int) -> Iterator[Option]:
        through, *ends = self._around(start, stop)
        smaller, larger = sorted(sum(buffer.size for buffer in buffers) for buffers in ends)
        lines = chain.links[-1].lines
        for height in (height for height in _HEIGHTS if lines / _MOST_ROUNDS <= height < lines):
            rounds, (carried, working) = -(-lines // height), _bands(chain, height)
            # The results take the room of the inputs as those are used up, but start a band ahead of them.
            size = through + larger + smaller // rounds + carried
            delay = rounds * (_CARRIED_BYTE * carried + sum(_band_delay(link.site) for link in chain.links))
            for frugal in (False, True):
                peak = max(map(sum, zip(working, self._scratch[frugal][start:stop], strict=True)))
                slower = sum(map(self._frugal_delay, range(start, stop))) if frugal else 0
                yield Option(Stretch(start, stop, frugal, height), size + peak, delay + slower)


def _scratch(calls: list[Call]) -> int:
    homes = [{b.home.buffer: b.size for b in call.buffers if b not in call.tensors} for call in calls]
    return max((sum(sizes.values()) for sizes in homes), default=0)


def _bands(chain: Chain, height: int) -> tuple[int, list[int]]:
    """In a round in the middle: the bytes that are carried over, and the bands in use during each link."""
    before, after = chain.demand(0, height), chain.demand(1, height)
    carried, working = 0, [0] * len(chain.links)
    for index, link in enumerate(chain.links):
        if link.is_inner:
            output = link.site.output
            first = min(reach.start(before[reader]) for reader, reach in link.readers)
            carried += min(max(before[index] - first, 0), line_count(output)) * line_size(output)
            for user in range(index, link.readers[-1][0] + 1):
                lines = after[index] - (before[index] if user == index else min(first, before[index]))
                working[user] += min(lines, line_count(output)) * line_size(output)
    return carried, working


def _band_delay(site: Site) -> int:
    op = site.node.op
    return _CALL + (_WEIGHT_IN_EACH_BAND * op.matrix.codes.size if isinstance(op, IntConv) else 0)
