"""Puts one device's packets in the order that they were sent, across repeats, swaps and restarts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

SEQUENCES = 1 << 16

_LATE = 32  # packets by which a radio may reorder
_LONGEST_LOSS_AT_WRAP = 256
_STRAY = 4  # a jump ahead that is more than a swap


@dataclass
class Run:
    """The packets between two starts of the device."""

    arrivals: list[tuple[int, int]] = field(default_factory=list)
    """Each one's place among those given, and its number counted on past 65535. Repeats are included."""
    first: dict[int, int] = field(default_factory=dict)
    """By number, the place of its first copy."""
    top: int = 0

    def number(self, sequence: int) -> int:
        if not self.arrivals:
            return sequence
        return self.top + (sequence - self.top + SEQUENCES // 2) % SEQUENCES - SEQUENCES // 2

    def add(self, index: int, sequence: int) -> None:
        number = self.number(sequence)
        self.top = max(self.top, number)
        self.arrivals.append((index, number))
        self.first.setdefault(number, index)

    @property
    def in_order(self) -> list[int]:
        return [self.first[number] for number in sorted(self.first)]

    @property
    def late(self) -> int:
        """The packets that came after one that was sent later."""
        return sum(it < top for it, top in zip(self.first, accumulate(self.first, max), strict=True))


def sequence_of(packet: bytes) -> int:
    return int.from_bytes(packet[:2])


def runs_of(packets: Sequence[bytes]) -> list[Run]:
    """`packets` are sound, and in the order that they came."""
    return [
        _run(part, packets) for run in _split_at_clashes(packets) for part in _split_at_falls(run.arrivals)
    ]


def _run(arrivals: Sequence[tuple[int, int]], packets: Sequence[bytes]) -> Run:
    run = Run()
    for index, _ in arrivals:
        run.add(index, sequence_of(packets[index]))
    return run


def _split_at_clashes(packets: Sequence[bytes]) -> list[Run]:
    """A number that comes again with other contents shows a restart, as does a leap to about zero."""

    def clashes(run: Run, packet: bytes) -> bool:
        earlier = run.first.get(run.number(sequence_of(packet)))
        return earlier is not None and packets[earlier] != packet

    def is_from_before_restart(index: int) -> bool:
        if len(runs) < 2 or len(runs[-1].arrivals) > _LATE or clashes(runs[-2], packets[index]):
            return False
        sequence, after = sequence_of(packets[index]), packets[index + 1 : index + 2]
        before, now = (abs(run.number(sequence) - run.top) for run in runs[-2:])
        return before <= _STRAY < now and all(sequence_of(it) < sequence for it in after)

    runs = [Run()]
    for index, packet in enumerate(packets):
        run, sequence = runs[-1], sequence_of(packet)
        number, to_wrap = run.number(sequence), SEQUENCES - run.top % SEQUENCES
        if is_from_before_restart(index):
            runs[-2].add(index, sequence)
            continue
        if clashes(run, packet):
            # The restart's earlier packets may have passed for late or repeated ones.
            cut = len(run.arrivals)
            while cut and run.arrivals[cut - 1][1] < number:
                cut -= 1
            runs[-1:] = _run(run.arrivals[:cut], packets), _run(run.arrivals[cut:], packets)
        elif number - run.top >= to_wrap > max(sequence, _LONGEST_LOSS_AT_WRAP):
            runs.append(Run())
        runs[-1].add(index, sequence)
    return [run for run in runs if run.arrivals]


def _split_at_falls(arrivals: list[tuple[int, int]]) -> Iterator[list[tuple[int, int]]]:
    """A restart also shows where the numbers fall far, and never come back to the earlier ones."""
    numbers = [number for _, number in arrivals]
    highest_after = list(accumulate(reversed(numbers), max))[::-1]
    start, lowest = 0, numbers[0]
    for at in range(1, len(numbers)):
        if numbers[at - 1] - numbers[at] > _LATE and highest_after[at] < lowest:
            yield arrivals[start:at]
            start = at
        lowest = min(lowest, numbers[at])
    yield arrivals[start:]
