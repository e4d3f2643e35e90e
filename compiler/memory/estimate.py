"""The RAM and the time that each way of running some layers would take, from the kernels' plans."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from crumbc.compiler.lower.bands import Chain, Link, cycles_per_band
from crumbc.compiler.lower.bands.lines import line_size
from crumbc.compiler.lower.lowering import Lowering, Stretch
from crumbc.compiler.lower.plan import Plan
from crumbc.compiler.lower.selection import linked
from crumbc.compiler.lower.site import work_of

_ROUNDS = (2, 3, 4, 5, 6, 8, 11, 16, 22, 32, 48, 64)  # each round adds its calls to the flash
_LONGEST_CHAIN = 16
_BAND_BYTES, _DISTINCT_ROUNDS = 100, 4  # of a band's records, and the rounds that do not share theirs
_MOST_DELAY = 3  # times its own cycles, that a layer in a chain may lose to save scratch


@dataclass(frozen=True, eq=False)
class Option:
    stretch: Stretch
    size: int  # at its peak, if the packing is perfect
    delay: float  # in cycles, over running these layers whole on the selector's plans


class Estimates:
    def __init__(self, lowering: Lowering) -> None:
        self._lowering, (chosen, prices) = lowering, lowering.selection
        paid, self._flash_byte = linked(chosen), prices.flash_byte
        self._delays: dict[Plan, float] = {}
        self._whole: list[list[Option]] = []  # for each site, ever smaller and slower
        self._lean: list[list[Plan]] = []  # likewise by scratch alone, which is what matters in a band
        self._band_cycles: dict[Plan, float] = {}
        for index, (plan, offers) in enumerate(zip(chosen, lowering.offers, strict=True)):
            (own,) = (it for it in offers if it.plan is plan)
            others = (it for it in offers if it.plan.widened in (0, plan.widened) and it is not own)
            self._delays |= {
                it.plan: max(prices.of(it, paid) - prices.of(own), it is not own) for it in offers
            }
            ranked = [own, *sorted(others, key=lambda it: self._delays[it.plan])]
            smaller = [it for rank, it in enumerate(ranked) if all(it.ram < x.ram for x in ranked[:rank])]
            self._whole.append(
                [Option(Stretch(index, [it.plan]), it.ram, self._delays[it.plan]) for it in smaller]
            )
            plans = [it.plan for it in ranked if self._delays[it.plan] <= _MOST_DELAY * prices.of(own)]
            self._lean.append(
                [it for rank, it in enumerate(plans) if all(it.scratch < x.scratch for x in plans[:rank])]
            )

    def options(self, crowded: int) -> Iterator[Option]:
        """Every layer on its own, and the chains through layers that need more than `crowded` bytes."""
        count, plain = len(self._whole), [options[0] for options in self._whole]
        yield from (option for options in self._whole for option in options)
        for start in range(count):
            for stop in range(start + 1, min(start + _LONGEST_CHAIN, count) + 1):
                if not (chain := self._lowering.chain(start, stop)):
                    break
                is_in_place = stop == start + 1 and self._lowering.chosen[start].overwrites
                if not is_in_place and any(option.size > crowded for option in plain[start:stop]):
                    yield from self._banded(chain, start, stop)

    def _banded(self, chain: Chain, start: int, stop: int) -> Iterator[Option]:
        through, *ends = self._lowering.around(start, stop)
        smaller, larger = sorted(sum(buffer.size for buffer in buffers) for buffers in ends)
        costs, each_round = self._lowering.family.costs, 0.0
        for link, plan in zip(chain.links, self._lowering.chosen[start:stop], strict=True):
            if plan not in self._band_cycles:
                self._band_cycles[plan] = cycles_per_band(link, plan)
            each_round += self._band_cycles[plan]
        for height in sorted({-(-chain.length // rounds) for rounds in _ROUNDS}):
            rounds, (carried, working) = -(-chain.length // height), self._bands(chain, start, height)
            # The results take the room of the inputs as those are used up, but start a band ahead of them.
            size = through + larger + smaller // rounds + carried
            if rounds == 2:  # the bands are at their tallest when the least is carried
                size -= carried // 2
            there_and_back = 2 * costs.cycles(
                work_of("crumb_move", {"call": len(chain.links), "aligned_bytes": carried})
            )
            delay = (rounds - 1) * (each_round + there_and_back) + 1
            delay += self._flash_byte * _BAND_BYTES * len(chain.links) * min(rounds - 1, _DISTINCT_ROUNDS)
            for plans, peak in self._economies(start, working):
                slower = sum(self._delays[plan] for plan in plans)
                yield Option(Stretch(start, plans, height), size + peak, delay + slower)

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
            if any(plan.overwrites.get(link.site.output.buffer) for plan in self._lean[start + last]):
                overwritten[last] = max(overwritten[last], min(new[index], new[last]))
        return carried, [size - shared for size, shared in zip(working, overwritten, strict=True)]

    def _economies(self, start: int, working: Sequence[int]) -> Iterator[tuple[list[Plan], int]]:
        """Ever less scratch for whichever layer sets the peak, each time with the peak that is left."""
        left, least = [list(plans) for plans in self._lean[start : start + len(working)]], None
        needs = [size + plans[0].scratch for size, plans in zip(working, left, strict=True)]
        while True:
            index = needs.index(peak := max(needs))
            if least is None or peak < least:
                yield [plans[0] for plans in left], (least := peak)
            if len(left[index]) == 1:
                return
            del left[index][0]
            needs[index] = working[index] + left[index][0].scratch


def _bytes(link: Link, lines: int) -> int:
    return min(max(lines, 0), link.lines) * line_size(link.site.output)
