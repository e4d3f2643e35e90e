"""Reads the arrays and text attributes of an HDF5 file, and nothing that lies outside the file."""

import io
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

_TRAINING_ONLY = ("optimizer", "optimizer_weights")
_BUILT_IN_FILTERS = {
    h5py.h5z.FILTER_DEFLATE,
    h5py.h5z.FILTER_SHUFFLE,
    h5py.h5z.FILTER_FLETCHER32,
    h5py.h5z.FILTER_LZF,
}


def _text(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return [_text(item) for item in value.reshape(-1)]
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _check(dataset: h5py.Dataset) -> None:
    storage = dataset.id.get_create_plist()
    if storage.get_external_count() or dataset.is_virtual:
        raise ValueError(f"{dataset.name} is stored in another file")
    if any(
        storage.get_filter(number)[0] not in _BUILT_IN_FILTERS for number in range(storage.get_nfilters())
    ):
        raise ValueError(f"{dataset.name} needs a decompression plug-in")


def _numbers(dataset: h5py.Dataset) -> NDArray[Any]:
    values = np.asarray(dataset[()])
    if dataset.attrs.get("dtype") == "bfloat16":  # the upper half of a float32, which Keras stores as bytes
        return (values.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    return values if values.dtype.kind in "fiub" else np.zeros(0)


def work(request: dict[str, int], arrays: list[NDArray[Any]]) -> tuple[dict[str, Any], list[NDArray[Any]]]:
    attributes, datasets, size, count = {}, {}, 0, 0
    pending = [("", h5py.File(io.BytesIO(arrays[0].tobytes())))]
    while pending and size <= request["bytes"]:
        path, item = pending.pop()
        if (count := count + 1) > request["items"] or len(path) > 4096:
            raise ValueError("its groups are too many, or hold each other")
        if isinstance(item, h5py.Dataset):
            _check(item)
            size += item.nbytes
            datasets[path] = item
        elif isinstance(item, h5py.Group):
            attributes[path] = {key: _text(value) for key, value in item.attrs.items()}
            for key in item:
                if not isinstance(item.get(key, getlink=True), h5py.HardLink):
                    raise ValueError(f"{path}/{key} is a link to another place")
                if path or key not in _TRAINING_ONLY:  # Keras on Windows has written paths with backslashes
                    pending.append((f"{path}/{key}".lstrip("/").replace("\\", "/"), item[key]))
    results = [_numbers(dataset) for dataset in datasets.values()] if size <= request["bytes"] else []
    return {"attributes": attributes, "paths": list(datasets), "bytes": size}, results
