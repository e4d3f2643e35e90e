"""Fits targets/costs.toml, and prints how far the fitted cycles are from the emulator's.

A step's price comes from random layers on random plans, so that every kernel is seen, and from the models in
shared/ on their chosen plans. A piece of code's size comes from linking each function by itself.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import nnls

from benchmarks.common import publish
from benchmarks.layers import model_files, quantized
from crumbc import runtime_c
from crumbc.compiler.emit import emit
from crumbc.compiler.graph import IntGraph
from crumbc.compiler.graph.execute import Tensors
from crumbc.compiler.lower import Program
from crumbc.compiler.lower.kernels import family_named
from crumbc.compiler.lower.lowering import Lowering
from crumbc.compiler.lower.plan import Plan
from crumbc.compiler.lower.program import At, Call
from crumbc.compiler.memory import plan_memory
from crumbc.sim.emulator import Device, link_model
from crumbc.sim.emulator.image import link_image
from crumbc.sim.native import Toolchain, toolchain_for
from crumbc.targets import cores
from crumbc.targets.costs import TABLE, Costs, Work, costs_of, read_table
from tests.support.random_convs import KINDS, ConvNet, Layer, add_case
from tests.support.random_layers import GROUPS, WIDTHS, layer_net

CORES = ("cortex-m4", "cortex-m0plus", "cortex-m3", "rv32imc", "rv32ec", "cortex-a53")
SPECS = ({"bits": 2}, {"bits": 3}, {"bits": 8})
RANDOM_NETS, TURNS = 12, 4
RANDOM_WEIGHT = 0.5  # of a random layer's error, against a real one's
TOLERANCE = 0.1

Prices = dict[str, dict[str, float]]


@dataclass(frozen=True)
class Sample:
    """One call. Only those that a model would run have its name."""

    model: str
    layer: str
    work: Work
    cycles: int
    functions: set[str]


class TypicalNet(ConvNet):
    """Its inputs' second sample is like a real activation, and their encodings describe it."""

    def input(self, shape: Sequence[int], bits: int = 8, zero: int = 0) -> str:
        name = super().input(shape, bits, zero)
        mean = self.rng.uniform(-1.2, 1)
        scale = (40 if mean < 0 and not zero else self.rng.uniform(5, 40)) * 2 ** (bits - 8)
        values = self.encodings[name].saturate(zero + scale * self.rng.normal(mean, 1, shape))
        self.values[name][1], median = values, int(np.median(values))
        spread = int(np.ceil(np.abs(values.astype(int) - median).mean()))
        self.encodings[name] = replace(self.encodings[name], typical=median, spread=spread)
        return str(name)

    def add_ordinary(self) -> None:
        """The shapes that real models have, which awkward layers seldom do."""
        pick, bits = self.rng.choice, int(self.rng.choice([2, 2, 3, 3, 4, 5, 6, 8]))
        rows, columns, depth, stride = (
            *self.rng.integers(3, 13, 2).tolist(),
            int(pick([8, 16, 32])),
            int(pick([1, 2])),
        )
        book, zero = pick(["even", "even", "even", "symmetric"]), int(pick([0, 0, 0, 120]))
        layer = Layer(int(pick([8, 16, 24])), (3, 3), (stride, stride), bits=bits, codebook=book)
        self.conv(self.input((rows, columns, depth), zero=zero), layer)
        self.conv(self.input((rows, columns, depth), zero=zero), replace(layer, channels=depth, groups=depth))
        whole = replace(layer, channels=depth, groups=depth, kernel=(rows * stride, 1), padding="valid")
        self.conv(self.input((rows * stride, 1, depth)), whole)
        dense = Layer(
            int(pick([2, 10, 64, 128, 340])), bits=bits, codebook=book, out_bits=int(pick([8, 8, 16]))
        )
        self.conv(self.input((int(pick([16, 64, 128, 400, 800])),), zero=zero), dense)


def toolchain_of(core: str) -> Toolchain:
    toolchain = toolchain_for(cores()[core])
    assert toolchain
    return toolchain


def run(model: str, program: Program, inputs: Tensors, core: str) -> list[Sample]:
    arena, toolchain = plan_memory(program, enough=2**30), toolchain_of(core)
    image = link_model("model", program.graph, emit(program, arena, "model"), toolchain)
    _, (cost,) = Device("model", program.graph, image, toolchain.core, arena.size).run_all(inputs)

    def work(call: Call) -> Work:
        """A move returns at once if the arena has its source and its result in the same place."""
        ends = (it for it in call.record.fields.values() if isinstance(it, At))
        is_idle = (
            call.function == "crumb_move" and len({arena.offsets[it.buffer] + it.offset for it in ends}) == 1
        )
        return {(call.function, "in_place"): 1} if is_idle else call.work

    pairs = zip(program.calls, cost.by_call, strict=True)
    return [Sample(model, call.layer, work(call), cycles, call.functions) for call, cycles in pairs]


def random_samples(core: str) -> Iterator[Sample]:
    nets = [layer_net([group], WIDTHS[half::2]) for group in GROUPS for half in (0, 1)]
    graphs = [(net.graph(), {name: x[:1] for name, x in net.stored_inputs().items()}) for net in nets]
    for seed in range(RANDOM_NETS):
        net = TypicalNet(seed)
        for kind in KINDS * 7:
            add_case(net, kind, unusual=0.25, extreme=False)
        for _ in range(6):
            net.add_ordinary()
        graphs.append((net.graph(), {name: x[1:2] for name, x in net.inputs.items()}))
    seen = Counter[tuple[str, str]]()

    def novelty(plan: Plan) -> float:
        return sum(1 / (1 + seen[step]) for step in plan.work) / len(plan.work)

    for graph, inputs in graphs:
        lowering = Lowering.of(graph, core)
        for _ in range(min(TURNS, max(map(len, lowering.offers)))):
            plans = []
            for offers in lowering.offers:
                plans.append(max((it.plan for it in offers), key=novelty))
                seen.update(plans[-1].work.keys())
            yield from run("", lowering.program(lowering.schedule(plans)), inputs, core)


def model_samples(name: str, graph: IntGraph, inputs: Tensors, core: str) -> list[Sample]:
    """On the chosen plans, and on their closest rivals, since errors between those two decide a choice."""
    lowering, rivals = Lowering.of(graph, core), []
    for plan, offers in zip(lowering.chosen, lowering.offers, strict=True):
        others = (it.plan for it in offers if it.plan.code != plan.code and it.plan.cycles < 2 * plan.cycles)
        rivals.append(min(others, key=lambda it: it.cycles, default=plan))
    chosen, rival = (lowering.program(lowering.schedule(plans)) for plans in (lowering.chosen, rivals))
    return run(name, chosen, inputs, core) + run("", rival, inputs, core)


def fit(samples: Sequence[Sample]) -> Prices:
    """The prices, none negative, with the least relative errors. Outliers count for less in each round."""
    prices: Prices = {}
    by_function = defaultdict(list)
    for sample in samples:
        by_function[next(iter(sample.work))[0]].append(sample)
    # A loop's work includes that of its inner layers, whose prices are fitted first.
    for function in sorted(
        by_function, key=lambda it: any(f != it for s in by_function[it] for f, _ in s.work)
    ):
        some, known = by_function[function], Costs(prices, {})
        steps = sorted({step for sample in some for name, step in sample.work if name == function})
        counts = np.array(
            [[sample.work.get((function, step), 0) for step in steps] for sample in some], float
        )
        cycles = np.array([sample.cycles for sample in some], float)
        own = cycles - [known.cycles({k: n for k, n in it.work.items() if k[0] != function}) for it in some]
        weights = base = np.array([1 if sample.model else RANDOM_WEIGHT for sample in some]) / cycles
        for _ in range(8):
            rows = counts * weights[:, None]
            norms = np.linalg.norm(rows, axis=0)
            found = nnls(rows / norms, own * weights, maxiter=10_000)[0] / norms
            weights = base / np.hypot(1, (counts @ found - own) / cycles / TOLERANCE * 2)
        prices[function] = {step: float(f"{it:.3g}") for step, it in zip(steps, found, strict=True)}
    return dict(sorted(prices.items()))


def code_pieces(core: str, symbols: Iterable[str]) -> dict[str, int]:
    """The bytes of the code that just the same ones of these functions link, under their names."""
    users = defaultdict(list)
    for symbol in symbols:
        files = runtime_c.files_for([runtime_c.header_of(symbol)])
        for it in link_image(files, [symbol], toolchain_of(core)).functions:
            users[it.name, it.size].append(symbol)
    pieces = Counter[str]()
    for (_, size), names in users.items():
        pieces[" ".join(sorted(set(names)))] += size
    return dict(sorted((+pieces).items()))


def errors(samples: Iterable[Sample], costs: Costs) -> dict[tuple[str, str], float]:
    """The relative error for each layer of the real models."""
    totals: defaultdict[tuple[str, str], np.ndarray] = defaultdict(lambda: np.zeros(2))
    for it in samples:
        totals[it.model, it.layer] += costs.cycles(it.work), it.cycles
    return {key: fitted / true - 1 for key, (fitted, true) in totals.items() if key[0]}


def held_out_errors(samples: Sequence[Sample]) -> list[float]:
    """Each fifth of the model files, at prices that were fitted without it."""
    files, found = sorted({it.model.split("@")[0] for it in samples if it.model}), []
    for part in (files[start::5] for start in range(5)):
        costs = Costs(fit([it for it in samples if it.model.split("@")[0] not in part]), {})
        found += errors((it for it in samples if it.model.split("@")[0] in part), costs).values()
    return found


def write(core: str, prices: Prices, code: dict[str, int]) -> None:
    tables = read_table() | {core: {"cycles": prices, "code": code}}
    lines = ["# Written by `python -m benchmarks.costs`. docs/kernels.md explains it."]
    for name, table in sorted(tables.items()):
        lines += ["", f"[{name}.cycles]"]
        for function, steps in table["cycles"].items():
            lines.append(f"{function} = {{ {', '.join(f'{step} = {it:g}' for step, it in steps.items())} }}")
        lines += ["", f"[{name}.code]", *(f'"{users}" = {size}' for users, size in table["code"].items())]
    TABLE.write_text("\n".join(lines) + "\n", "utf-8")
    costs_of.cache_clear()
    family_named.cache_clear()


def summary(core: str, samples: Sequence[Sample]) -> list[object]:
    fitted, unseen = (
        np.abs(list(errors(samples, Costs(fit(samples), {})).values())),
        np.abs(held_out_errors(samples)),
    )
    shares = (f"{np.mean(it <= TOLERANCE):.1%}" for it in (fitted, unseen))
    return [core, f"`{cores()[core].family}`", f"{len(fitted):,}", f"{np.median(fitted):.1%}", *shares]


def refit(core: str, models: dict[str, tuple[IntGraph, Tensors]]) -> list[object]:
    """The random layers alone give the prices by which the models choose their plans."""
    samples = list(random_samples(core))
    code = code_pieces(core, sorted({name for it in samples for name in it.functions}))
    write(core, fit(samples), code)
    for name, (graph, inputs) in models.items():
        samples += model_samples(name, graph, inputs, core)
    write(core, fit(samples), code)
    return summary(core, samples)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cores", nargs="*", default=list(CORES))
    named = parser.parse_args().cores
    models = {
        f"{name}@{spec}": quantized(name, path, spec)
        for name, path in model_files().items()
        for spec in SPECS
    }
    header = ["core", "family", "layers", "median error", "within 10%", "of models left out of the fit"]
    rows = [refit(core, models) for core in named]
    publish("kernels.md", "costs", header, rows) if len(rows) == len(CORES) else print(*rows, sep="\n")


if __name__ == "__main__":
    main()
