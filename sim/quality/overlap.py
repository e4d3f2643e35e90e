"""Finds test samples that the quantizer has seen."""

from collections.abc import Iterator
from hashlib import blake2b

import numpy as np

from crumbc.compiler.data import Dataset
from crumbc.compiler.numerics.series import batch_slices


def count_shared(test: Dataset, calib: Dataset) -> int:
    """The test samples that are also calibration samples, in any order."""
    seen = set(_digests(calib))
    return sum(digest in seen for digest in _digests(test))


def _digests(data: Dataset) -> Iterator[bytes]:
    for part in max(map(batch_slices, data.inputs.values()), key=len):
        arrays = [
            np.reshape(data.inputs[name][part], (part.stop - part.start, -1)) for name in sorted(data.inputs)
        ]
        for row in np.hstack(arrays):
            yield blake2b(row.tobytes(), digest_size=12).digest()
