"""Gives each tensor the precision that it needs: a scale for each channel, 16 bits, both or neither."""

from dataclasses import dataclass, replace
from functools import partial

from crumbc.compiler.graph import FloatGraph
from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.numerics.encoding import ChannelScales, Range
from crumbc.compiler.numerics.series import Mapped
from crumbc.compiler.parallel import one_blas_thread
from crumbc.compiler.quantize.calibration import Calibration
from crumbc.compiler.quantize.precision.candidates import Candidates
from crumbc.compiler.quantize.precision.constraints import Constraints
from crumbc.compiler.quantize.precision.rewrite import with_channel_scales
from crumbc.compiler.quantize.precision.search import UpgradeSearch
from crumbc.compiler.quantize.precision.upgrades import Aim, Upgrades
from crumbc.compiler.quantize.precision.widths import Width, usual_widths
from crumbc.compiler.quantize.samples import are_pictures
from crumbc.compiler.spec import Spec

_ENOUGH, _REQUIRED = 0.015, 0.1
_UNSEEN_SIGNALS = 8  # how much weaker than made-up signals the real ones may be
# Equalizing makes a row's weights less alike, which narrow weights bear badly. So beside those it goes only
# half the way, and small gains are left.
_UNEVENNESS = {False: 0.1, True: 0.5}


@dataclass(frozen=True, eq=False)
class Precision:
    source: FloatGraph
    """The float model, in real values."""
    calibration: Calibration
    """Its graph and samples are equalized, as are the ranges here."""
    ranges: dict[str, Range]
    widths: dict[str, Width]
    constraints: Constraints


@one_blas_thread()
def choose_precision(calibration: Calibration, spec: Spec, has_narrow_weights: bool) -> Precision:
    graph, constraints = calibration.graph, Constraints.of(calibration, spec)
    candidates, widths = (
        Candidates(calibration, constraints, _UNEVENNESS[has_narrow_weights]),
        usual_widths(graph),
    )
    bits = {name: 16 for name in candidates.leaders.values() if widths[name]} | constraints.bits
    start = Upgrades(wide=frozenset(name for name in bits if bits[name] == 16))
    is_proven = calibration.is_synthetic and bool(
        graph.encodings
    )  # made-up inputs say less than the file does
    aim = _aim(calibration, spec, is_proven)
    upgrades = UpgradeSearch(candidates, start, frozenset(bits)).best(
        aim, not (has_narrow_weights or is_proven)
    )

    for name, leader in candidates.leaders.items():
        if leader in constraints.bits:
            widths[name] = Width.WIDE if constraints.bits[leader] == 16 else Width.NARROW
        elif leader in upgrades.wide - start.wide:
            widths[name] = Width.WIDE
    equalized = _equalized(calibration, candidates.scales(upgrades.equalized), candidates.ranges(()))
    return Precision(graph, equalized, candidates.ranges(upgrades.equalized), widths, constraints)


def _aim(calibration: Calibration, spec: Spec, is_proven: bool) -> Aim:
    required = spec.activation_error or (float("inf") if is_proven else _REQUIRED)
    if calibration.is_synthetic and not is_proven and not are_pictures(calibration.graph.inputs.values()):
        required = min(required, _ENOUGH) / _UNSEEN_SIGNALS
    return Aim(min(_ENOUGH, required), required)


def _equalized(
    calibration: Calibration, scales: dict[str, ChannelScales], ranges: dict[str, Range]
) -> Calibration:
    def converted(name: str, x: Array) -> Array:
        return scales[name].from_real(x) if name in scales else x

    return replace(
        calibration,
        graph=with_channel_scales(calibration.graph, scales, ranges),
        samples=calibration.samples.changed(converted),
        supply=calibration.supply.mapped(lambda name, x: Mapped(x, partial(converted, name))),
    )
