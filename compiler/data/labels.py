"""What the data says of each sample: its class, by number, one-hot row or name, or its targets."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from unicodedata import normalize

import numpy as np

from crumbc.compiler.data.class_order import agreed_order, best_of
from crumbc.compiler.data.head import Head, are_probabilities, estimates
from crumbc.compiler.errors import InputError, suggestion
from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.numerics.series import Series, count_of

LABEL_NAMES = ("y", "label", "labels", "class", "target", "targets")

_ASKED_OF_EACH_LABEL = 32
_ASK_FOR_CLASSES = "Give --classes with every class's name, in the order of the model's outputs"

Names = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Truth:
    """As in a `Dataset`."""

    labels: Array | None = None
    class_names: Names | None = None
    targets: Array | None = None


def one_for_each(values: Array, count: int, what: str) -> Array:
    if values.size != count:
        raise InputError(
            f"{what} have shape {values.shape}, but there are {count} samples. Give one for each."
        )
    return values.reshape(count)


def read_truth(
    given: Array | None, own: Names, wanted: Names, head: Head, inputs: Mapping[str, Series], source: str
) -> Truth:
    """`own` are the class names that the data holds, and `wanted` those of --classes."""
    count, names = count_of(inputs), wanted or own or None
    if given is None:
        return Truth(class_names=names)
    if given.size > count and (count == 1 or (given.ndim > 1 and len(given) == count)):
        rows = given.reshape(count, -1)
        if not (np.isin(rows, (0, 1)).all() and (rows.sum(1) == 1).all()):
            return Truth(None, names, _targets(rows, head))
        given = rows.argmax(1)
    given = one_for_each(given, count, f"{source}: the labels")
    if given.dtype.kind not in "buif":
        return _Labels(given.astype(str), head, inputs, source).from_names(own, wanted)
    if not np.isfinite(given).all():
        raise InputError(
            f"{source}: sample {np.isfinite(given).argmin()}, counting from 0, has no label or target. "
            "Give it one, or remove it."
        )
    if (given % 1).any() or np.abs(given.astype(np.float64)).max() >= 2**63:
        return Truth(None, names, _targets(given[:, None], head))
    labels = _Labels(given.astype(np.int64), head, inputs, source)
    if labels.are_targets(names):
        return Truth(None, names, _targets(given[:, None], head))
    return labels.from_numbers(own, wanted)


def _targets(rows: Array, head: Head) -> Array | None:
    usable = head.may_regress and rows.shape[1] == head.size and rows.dtype.kind in "buif"
    return rows.astype(np.float64) if usable and np.isfinite(rows).all() else None


def _places(found: Sequence[str], names: Names) -> Array:
    """Of each of `found` among `names`, or -1. Case and spacing count only where they tell names apart."""

    def plain(name: str) -> str:
        return re.sub(r"[\s_]|(?<=\w)-", "", normalize("NFKC", name).casefold())

    exact, loose = ({spell(name): at for at, name in enumerate(names)} for spell in (str, plain))
    if len(loose) < len(exact):
        loose = {}
    return np.array([exact.get(name, loose.get(plain(name), -1)) for name in found], np.int64)


class _Labels:
    """One whole number or name for each sample. The model is run only if they leave a doubt."""

    def __init__(self, given: Array, head: Head, inputs: Mapping[str, Series], source: str) -> None:
        self._values, self._index = np.unique(given, return_inverse=True)
        self._found: list[str] = self._values.astype(str).tolist()
        self._head, self._inputs, self._source = head, inputs, source

    def are_targets(self, names: Names | None) -> bool:
        head, values = self._head, self._values
        if names or not head.may_regress or not head.classes or self._are_outputs(values):
            return False
        if head.size == 1 and set(values.tolist()) <= {-1, 1}:
            return False
        if head.size == 1 and len(values) != 2:
            return True
        if are_probabilities(self._outputs):
            return False
        # A single logit has both signs, if it tells two classes apart.
        one_sided = head.size == 1 and np.ptp(head.decide(self._outputs)) == 0
        return bool(one_sided) or estimates(self._outputs, values[self._index[self._asked], None])

    def from_numbers(self, own: Names, wanted: Names) -> Truth:
        values, classes, names = self._values, self._head.classes, wanted or own
        orders = []
        if self._are_outputs(values):
            reordered = _places(own, wanted)  # the data may number the same classes in another order
            is_reordered = len(own) == len(wanted) == classes and reordered.min() >= 0
            orders.append(reordered[values] if is_reordered else values)
        if self._are_outputs(named := _places(self._found, names)) and named.min() >= 0:
            orders.append(named)
        if orders:
            best = self._best_of(orders)
            return self._truth(orders[0] if best is None else best, names)
        if classes == 2 and self._found == ["-1"]:
            return self._truth(np.array([0]), names)
        if classes == 2 == len(values):
            best = self._best_of([rising := np.arange(2), rising[::-1]])
            return self._truth(rising if best is None else best, names)
        assert classes
        raise InputError(
            f"{self._source}: the labels run from {values[0]} to {values[-1]}, but the model has {classes} "
            f"classes. Number them from 0 to {classes - 1}, in the order of the outputs."
        )

    def from_names(self, own: Names, wanted: Names) -> Truth:
        found, classes = self._found, self._head.classes
        for names in wanted, own:
            if (order := _places(found, names)).min() >= 0:
                if not self._are_outputs(order):
                    raise InputError(
                        f"{self._source}: {len(names)} classes are named, and the model has {classes}. "
                        f"{_ASK_FOR_CLASSES}."
                    )
                return self._truth(order, wanted or own)
        names, known = wanted or own, _places(found, wanted or own)
        if all(name.isdecimal() for name in found):
            order = self._order_of_numerals()
            in_order = [int(name) for name in found] == order.tolist()
            return self._truth(order, names or (() if in_order else self._named(order)))
        if classes == 2 and len(found) == 1 and (order := _places(found, ("false", "true")))[0] >= 0:
            return self._truth(order, names)
        # --classes may give other names to the same classes, but cannot contradict the model.
        if not names or (wanted and len(found) == classes):
            order = self._order_of_names()
            if ((known < 0) | (known == order)).all():
                return self._truth(order, names or self._named(order))
        stray, listing = found[int(known.argmin())], "--classes" if wanted else "its class_names"
        raise InputError(
            f"{self._source}: the label {stray!r} is not among {listing} "
            f"({_some(names)}). Spell it as there, or remove its samples.{suggestion(stray, names)}"
        )

    def _order_of_names(self) -> Array:
        count, classes = len(self._found), self._head.classes
        # With two names and many outputs, this may be an autoencoder's "anomaly" and "normal".
        if classes and count != classes:
            raise InputError(
                f"{self._source} names {count} classes ({_some(self._found)}) and the model has {classes}, "
                f"so their order cannot be told. {_ASK_FOR_CLASSES}, or use class numbers as labels."
            )
        alphabetical = np.arange(count)  # as Keras, torchvision and scikit-learn have it
        if not (classes and self._head.graph):
            return alphabetical
        return self._settled(agreed_order(self._votes, alphabetical))

    def _order_of_numerals(self) -> Array:
        """Folders `0` to `11` are those classes to a person, but Keras and torchvision sort them as text."""
        numbers, classes = np.array([int(name) for name in self._found]), self._head.classes or 0
        orders = [numbers] if self._are_outputs(numbers) else []
        if len(numbers) == classes:
            orders += [numbers.argsort().argsort(), np.arange(classes)]
        elif orders and classes and list(map(str, numbers)) == self._found:
            orders.append(_places(self._found, tuple(sorted(map(str, range(classes))))))
        return self._settled(self._best_of(orders)) if orders else self._order_of_names()

    def _settled(self, order: Array | None) -> Array:
        if order is None:
            raise InputError(
                f"{self._source}: the float model's answers do not show which output each of the classes "
                f"({_some(self._found)}) is. {_ASK_FOR_CLASSES}, and check that --input-scale scales the "
                "inputs as in training."
            )
        return order

    def _best_of(self, orders: Sequence[Array]) -> Array | None:
        if self._head.graph is None or all(np.array_equal(order, orders[0]) for order in orders):
            return orders[0]
        return best_of(self._votes, orders) if self._head.classes else orders[0]

    def _are_outputs(self, numbers: Array) -> bool:
        return not self._head.classes or bool(0 <= numbers.min() <= numbers.max() < self._head.classes)

    def _named(self, order: Array) -> Names:
        return tuple(self._found[at] for at in order.argsort()) if len(order) > order.max() else ()

    def _truth(self, order: Array, names: Names) -> Truth:
        return Truth(order.astype(np.int64)[self._index], names or None)

    @cached_property
    def _asked(self) -> Array:
        """Some samples of each label, or of all if the labels are too many to be classes."""
        shuffled = np.random.default_rng(0).permutation(len(self._index))
        if len(self._values) > (self._head.classes or 0):
            return shuffled[: 8 * _ASKED_OF_EACH_LABEL]
        labels = self._index[shuffled]
        return np.concatenate(
            [shuffled[labels == label][:_ASKED_OF_EACH_LABEL] for label in range(len(self._values))]
        )

    @cached_property
    def _outputs(self) -> Array:
        return self._head.outputs(self._inputs, self._asked)

    @cached_property
    def _votes(self) -> Array:
        votes = np.zeros((len(self._values), self._head.classes or 0), np.int64)
        np.add.at(votes, (self._index[self._asked], self._head.decide(self._outputs)), 1)
        return votes


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:12]) + (", ..." if len(names) > 12 else "")
