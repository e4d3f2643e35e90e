"""Which lines each layer of a chain computes in each round."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count, pairwise

from crumbc.compiler.lower.bands.lines import Reach, is_mean, line_count
from crumbc.compiler.lower.program import Buffer
from crumbc.compiler.lower.site import Site


@dataclass(frozen=True)
class Link:
    """One layer of a chain."""

    site: Site
    lines: int  # that it works through
    reaches: Sequence[Reach]
    readers: list[tuple[int, Reach]]  # the later links that read its output
    is_inner: bool  # nothing outside the chain needs its output


@dataclass(frozen=True)
class Chain:
    """Consecutive layers that can run in bands together."""

    links: list[Link]

    @staticmethod
    def of(
        sites: Sequence[Site], reaches: Sequence[Sequence[Reach]], kept: Collection[Buffer]
    ) -> "Chain | None":
        """`kept` holds the buffers that are needed afterwards. None if the layers disagree on the lines."""
        links = [
            Link(site, line_count(site.inputs[0] if is_mean(site) else site.output), its_reaches, [], False)
            for site, its_reaches in zip(sites, reaches, strict=True)
        ]
        writers = {link.site.output.buffer: link for link in links}
        for index, link in enumerate(links):
            for source, reach in zip(link.site.inputs, link.reaches, strict=True):
                if writer := writers.get(source.buffer.home.buffer):
                    if source.buffer.within or is_mean(writer.site) or line_count(source) != writer.lines:
                        return None
                    writer.readers.append((index, reach))
        inner = [bool(link.readers) and link.site.output.buffer not in kept for link in links]
        return Chain([replace(link, is_inner=it) for link, it in zip(links, inner, strict=True)])

    def users(self, index: int) -> list[int]:
        """A link, and then those that read its output."""
        return [index, *(reader for reader, _ in self.links[index].readers)]

    def demand(self, last_done: int) -> list[int]:
        """How many lines each link must have done for the last to do so many, were the tensors endless."""
        done = [0] * len(self.links)
        for index, link in reversed(list(enumerate(self.links))):
            wanted = [reach.stop(done[reader]) for reader, reach in link.readers]
            if not link.is_inner:
                wanted.append(-(-last_done * link.lines // self.links[-1].lines))
            done[index] = max(wanted)
        return done

    @cached_property
    def length(self) -> int:
        """In lines of the last link, counting those by which the others have to start ahead of it."""
        start = next(lines for lines in count(0, -1) if max(self.demand(lines)) <= 0)
        return self.links[-1].lines - start

    def rounds(self, height: int) -> list[list[range]]:
        """For each round, the lines that each link computes. The last link advances by `height`."""
        end, progress = self.links[-1].lines, []
        for left in range(-(-self.length // height), -1, -1):
            pairs = zip(self.links, self.demand(end - left * height), strict=True)
            progress.append([min(max(lines, 0), link.lines) for link, lines in pairs])
        return [list(map(range, before, after)) for before, after in pairwise(progress)]

    def carried(self, index: int, done: Sequence[int]) -> range:
        """The lines of a link's output that its readers have yet to use, at this point."""
        link = self.links[index]
        starts = (
            reach.start(done[reader])
            for reader, reach in link.readers
            if done[reader] < self.links[reader].lines
        )
        return range(max(min(starts, default=done[index]), 0), done[index])
