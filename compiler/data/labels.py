"""Labels as class numbers, whether they came as numbers, one-hot rows or names."""

import numpy as np

from crumbc.compiler.errors import InputError
from crumbc.compiler.numerics.arrays import Array

LABEL_NAMES = ("y", "label", "labels", "class", "target", "targets")


def one_for_each(values: Array, count: int, what: str) -> Array:
    if values.size != count:
        raise InputError(
            f"{what} have shape {values.shape}, but there are {count} samples. Give one for each."
        )
    return values.reshape(count)


def class_labels(
    given: Array | None, names: Array | None, count: int, classes: int | None, source: str
) -> tuple[Array | None, tuple[str, ...] | None]:
    """The labels and the classes' names. Targets that are not classes, as of a regression, give no labels."""
    class_names = None if names is None else tuple(names.astype(str).ravel().tolist())
    if given is None:
        return None, class_names
    if given.ndim > 1 and len(given) == count and given.size > count:
        rows = given.reshape(count, -1)
        if not (np.isin(rows, (0, 1)).all() and (rows.sum(1) == 1).all()):
            return None, class_names
        given = rows.argmax(1)
    given = one_for_each(given, count, f"{source}: the labels")
    if given.dtype.kind not in "buif":
        return _from_names(given.astype(str), class_names, classes, source)
    if not np.isfinite(given).all():
        raise InputError(f"{source}: sample {np.isfinite(given).argmin()}, counting from 0, has no label")
    if (given % 1).any():
        return None, class_names
    labels = given.astype(np.int64)
    if classes and not 0 <= labels.min() <= labels.max() < classes:
        raise InputError(
            f"{source}: the labels run from {labels.min()} to {labels.max()}, but the model has {classes} "
            f"outputs. Number the classes from 0 to {classes - 1}, in the order of the outputs."
        )
    return labels, class_names


def _from_names(
    given: Array, class_names: tuple[str, ...] | None, classes: int | None, source: str
) -> tuple[Array, tuple[str, ...]]:
    """Without `class_names` the order is alphabetical, as Keras, torchvision and scikit-learn have it."""
    present, labels = np.unique(given, return_inverse=True)
    found = present.tolist()
    if class_names is not None:
        if unknown := [name for name in found if name not in class_names]:
            raise InputError(f"{source}: the label {unknown[0]!r} is not among its class_names")
        return np.array([class_names.index(name) for name in found], np.int64)[labels], class_names
    # With two names and many outputs, this may be an autoencoder's "anomaly" and "normal": no order is safe.
    if classes and len(found) != classes:
        raise InputError(
            f"{source} names {len(found)} classes ({', '.join(found[:12])}) and the model has {classes} "
            "outputs, so their order cannot be told. Use class numbers in place of the names."
        )
    return labels.astype(np.int64), tuple(found)
