"""The quantizers by name, and which requests each can meet."""

import importlib
import pkgutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache
from typing import TypeAlias

import numpy as np

from crumbc.compiler.errors import InputError, suggestion
from crumbc.compiler.quantizers import builtin
from crumbc.compiler.quantizers.design import Design, Request
from crumbc.compiler.quantizers.settings import AUTO, QuantizerSettings, canonical

DEVICE_BITS = 8
CODEBOOK = "codebook"

Designer: TypeAlias = Callable[[Request], Design]


@dataclass(frozen=True)
class Quantizer:
    name: str
    designer: Designer
    widths: tuple[int, ...]
    has_support: bool
    is_fitted: bool

    def design(self, request: Request) -> Design:
        if self.is_fitted and request.weights is None:
            raise InputError(f"{self.name} is fitted to real values, so it needs a model or data")
        design = self.designer(request)
        levels, thresholds = (np.asarray(part, np.float64) for part in (design.levels, design.thresholds))
        ascending = all(
            np.isfinite(part).all() and (np.diff(part) > 0).all() for part in (levels, thresholds)
        )
        if not (ascending and 2 <= len(levels) == len(thresholds) + 1 <= 2**request.bits):
            raise InputError(
                f"the quantizer {self.name} gave {len(levels)} levels and {len(thresholds)} thresholds. At "
                f"{request.bits} bits it must give 2 to {2**request.bits} levels and one threshold fewer, "
                "all finite and ascending."
            )
        return replace(design, levels=levels, thresholds=thresholds, support=request.support)


_registered: dict[str, Quantizer] = {}


def register_quantizer(
    name: str, bits: Iterable[int] = range(1, DEVICE_BITS + 1), support: bool = True, fitted: bool = False
) -> Callable[[Designer], Designer]:
    """Decorates a function from a `Request` to a `Design`, so that specs and studies can name it.

    `bits` are the widths that it is defined for. It reads `request.support` if `support` is set, and
    `request.weights` if `fitted` is.
    """

    def register(designer: Designer) -> Designer:
        key = canonical(name)
        if not _is_builtin(designer):
            taken = _quantizers().get(key)
            if key == AUTO or (taken and _is_builtin(taken.designer)):
                raise InputError(f"{key} is a built-in quantizer: choose another name")
        _registered[key] = Quantizer(key, designer, tuple(sorted(bits)), support, fitted)
        return designer

    return register


def _is_builtin(designer: Designer) -> bool:
    return (designer.__module__ or "").startswith(builtin.__name__)


@cache
def _quantizers() -> dict[str, Quantizer]:
    for module in pkgutil.iter_modules(builtin.__path__):
        importlib.import_module(f"{builtin.__name__}.{module.name}")
    return _registered


def quantizer_names() -> list[str]:
    """Every name but `auto`, which is the compiler's own choice and has no design."""
    return sorted(_quantizers())


def quantizer_of(settings: QuantizerSettings) -> Quantizer:
    name = settings.quantizer or CODEBOOK
    if name not in _quantizers():
        guess = suggestion(name, quantizer_names())
        raise InputError(f"{name!r} is not a quantizer.{guess} There are: {', '.join(quantizer_names())}.")
    return _quantizers()[name]


def default_bits(settings: QuantizerSettings) -> int:
    """The width to use when none is asked for."""
    quantizer = quantizer_of(settings)
    if quantizer.name == CODEBOOK and settings.codebook:
        return (len(settings.codebook) - 1).bit_length()
    return min(quantizer.widths, key=lambda bits: abs(bits - 3))


def check_request(settings: QuantizerSettings, bits: float, most_bits: int = DEVICE_BITS) -> None:
    """Refuses what cannot be designed, saying what can."""
    quantizer = quantizer_of(settings)
    widths = [width for width in quantizer.widths if width <= most_bits]
    if bits not in widths:
        unbroken = len(widths) > 2 and widths[-1] - widths[0] == len(widths) - 1
        allowed = f"{widths[0]} to {widths[-1]} whole" if unbroken else " or ".join(map(str, widths))
        raise InputError(f"the quantizer {quantizer.name} is defined for {allowed} bits, not for {bits:g}")
    if quantizer.name == CODEBOOK:
        if settings.codebook is None:
            raise InputError("the quantizer codebook needs its levels, such as codebook = [-4, -1, 1, 4]")
        if len(settings.codebook) > 2**bits:
            raise InputError(
                f"a codebook of {len(settings.codebook)} levels does not fit {bits:g} bits: "
                f"give it at most {2**bits:g} levels, or {default_bits(settings)} bits"
            )
