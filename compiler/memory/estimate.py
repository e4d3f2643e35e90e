"""Quick estimates of the RAM and the time that each way of running some layers would take."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from crumbc.compiler.lower.bands import Chain, Link
from crumbc.compiler.lower.bands.lines import line_size
from crumbc.compiler.lower.lowering import Lowering, Stretch
from crumbc.compiler.lower.program import Buffer
from crumbc.compiler.ops import IntConv, IntOp

_ROUNDS = (2, 3, 4, 5, 6, 8, 11, 16, 22, 32, 48, 64)  # each round adds its calls to the flash
_LONGEST_CHAIN = 16

# Rough prices, in cycles. They only rank the options.
_CALL = 400
_WEIGHT_IN_EACH_BAND = 2  # a last tile that is part empty
_CHANNEL_IN_EACH_BAND = 150  # preparing its weights again
_CARRIED_BYTE = 2
_FRUGAL_MAC = 0.04


@dataclass(frozen=True)
class Option:
    stretch: Stretch
    size: int  # at its peak, if the packing is perfect
    delay: float  # over running these layers whole on their fastest kernels


@dataclass(frozen=True)
class _Kernel:
    """What matters of one way to lower a site."""

    scratch: int
    shared: dict[Buffer, int]  # for an input, how many of its bytes the output may take
    delay: float


class Estimates:
    def __init__(self, lowering: Lowering) -> None:
        self._lowering, self._sites = lowering, lowering.sites
        self._fast = [self._kernel(index, frugal=False) for index in range(len(self._sites))]
        self._frugal = [self._kernel(index, frugal=True) for index in range(len(self._sites))]
        self._writes = {site.output.buffer: index for index, site in enumerate(self._sites)}
        self._states = {lowering.operands[name].buffer for name in lowering.graph.states}

    def options(self, crowded: int) -> Iterator[Option]:
        """Every layer on its own, and the chains through layers that need more than `crowded` bytes."""
        count = len(self._sites)
        plain = [self._whole(index, frugal=False) for index in range(count)]
        yield from plain
        yield from (self._whole(index, frugal=True) for index in range(count))
        for start in range(count):
            for stop in range(start + 1, min(start + _LONGEST_CHAIN, count) + 1):
                if not (chain := self._lowering.chain(start, stop)):
                    break
                if any(option.size > crowded for option in plain[start:stop]):
                    yield from self._banded(chain, start, stop)

    def _kernel(self, index: int, frugal: bool) -> _Kernel:
        site, calls = self._sites[index], self._lowering.calls(_alone(index, frugal))
        scratch = [{b.home.buffer: b.size for b in call.buffers if b not in call.tensors} for call in calls]
        overlaps = [overlap for call in calls for overlap in call.overlaps]
        return _Kernel(
            max(sum(sizes.values()) for sizes in scratch),
            {it.source: max(min(it.source.size, it.output.size - it.lead), 0) for it in overlaps},
            1 + _FRUGAL_MAC * site.graph.macs(site.node) if frugal else 0,
        )

    def _around(self, start: int, stop: int) -> tuple[int, list[Buffer], list[Buffer]]:
        """The bytes that live right through these sites, the buffers that they use up, and their results."""
        through, used_up, results = 0, [], []
        for buffer, last in self._lowering.last_reads.items():
            written = self._writes.get(buffer, -1)
            if written < start and (last >= stop or buffer in self._states):
                through += buffer.size
            elif written < start <= last:
                used_up.append(buffer)
            elif start <= written < stop <= last:
                results.append(buffer)
        return through, used_up, results

    def _whole(self, index: int, frugal: bool) -> Option:
        kernel = (self._frugal if frugal else self._fast)[index]
        through, used_up, _ = self._around(index, index + 1)
        tensors = sum(buffer.size for buffer in (*used_up, self._sites[index].output.buffer))
        shared = max((kernel.shared.get(buffer, 0) for buffer in used_up), default=0)
        return Option(_alone(index, frugal), through + tensors - shared + kernel.scratch, kernel.delay)

    def _banded(self, chain: Chain, start: int, stop: int) -> Iterator[Option]:
        through, *ends = self._around(start, stop)
        smaller, larger = sorted(sum(buffer.size for buffer in buffers) for buffers in ends)
        each_round = sum(_band_delay(link.site.node.op) for link in chain.links)
        for height in sorted({-(-chain.length // rounds) for rounds in _ROUNDS}):
            rounds, (carried, working) = -(-chain.length // height), self._bands(chain, start, height)
            # The results take the room of the inputs as those are used up, but start a band ahead of them.
            size = through + larger + smaller // rounds + carried
            if rounds == 2:  # the bands are at their tallest when the least is carried
                size -= carried // 2
            delay = (rounds - 1) * (each_round + _CARRIED_BYTE * carried) + 1
            for frugal, peak in self._economies(start, working):
                slower = sum(self._frugal[index].delay for index in frugal)
                yield Option(Stretch(start, stop, frugal, height), size + peak, delay + slower)

    def _bands(self, chain: Chain, start: int, height: int) -> tuple[int, list[int]]:
        """In a middle round: the bytes that are carried over, and the bands in use during each link."""
        before, after = chain.demand(0), chain.demand(height)
        new = [
            _bytes(link, stop - first) * link.is_inner
            for link, first, stop in zip(chain.links, before, after, strict=True)
        ]
        carried, working, overwritten = 0, [0] * len(new), [0] * len(new)
        for index, link in enumerate(chain.links):
            if not link.is_inner:
                continue
            oldest = min(reach.start(before[reader]) for reader, reach in link.readers)
            kept, (last, _) = _bytes(link, before[index] - oldest), link.readers[-1]
            carried += kept
            for user in range(index, last + 1):
                working[user] += new[index]
            working[last] += kept
            shared = self._fast[start + last].shared | self._frugal[start + last].shared
            if shared.get(link.site.output.buffer):
                overwritten[last] = max(overwritten[last], min(new[index], new[last]))
        return carried, [size - shared for size, shared in zip(working, overwritten, strict=True)]

    def _economies(self, start: int, working: Sequence[int]) -> Iterator[tuple[frozenset[int], int]]:
        """Ever more sites on their frugal kernels, each time with the peak that is left."""
        needs = {index: size + self._fast[index].scratch for index, size in enumerate(working, start)}
        frugal, peak = frozenset[int](), max(needs.values())
        yield frugal, peak
        while (index := max(needs, key=needs.__getitem__)) not in frugal:
            frugal |= {index}
            needs[index] = working[index - start] + self._frugal[index].scratch
            if max(needs.values()) < peak:
                yield frugal, (peak := max(needs.values()))


def _alone(index: int, frugal: bool) -> Stretch:
    return Stretch(index, index + 1, {index} if frugal else ())


def _bytes(link: Link, lines: int) -> int:
    return min(max(lines, 0), link.lines) * line_size(link.site.output)


def _band_delay(op: IntOp) -> int:
    if not isinstance(op, IntConv):
        return _CALL
    return _CALL + _WEIGHT_IN_EACH_BAND * op.matrix.codes.size + _CHANNEL_IN_EACH_BAND * op.out_channels
