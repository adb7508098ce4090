"""From what users hold to the arrays that the library takes."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

NUMBER_KINDS = "biuf"


def normalized(value: Any) -> NDArray[Any]:
    """A C-contiguous array of native numbers, or an array of `str`. The extension calls this."""
    array = np.asarray(value.astype(np.float64).filled(np.nan) if np.ma.is_masked(value) else value)
    if array.dtype.kind in "OUT" and all(isinstance(cell, str) for cell in array.flat):
        return array.astype(object)
    if array.dtype.kind == "O" and array.size and np.ndim(array.flat[0]) > 0:
        return normalized(np.stack(list(array)))  # A table's column with an array in each row.
    if array.dtype.kind in "cmM":
        raise TypeError(f"found {array.dtype}")
    is_number = array.dtype.kind in NUMBER_KINDS and array.dtype.itemsize <= 8
    return np.asarray(array, array.dtype.newbyteorder("=") if is_number else np.float64, order="C")


def documents(value: Any) -> NDArray[Any] | list[Any] | tuple[list[str], NDArray[Any]]:
    """A regular array, a list of documents that make none, or the labels and rows of a mapping.

    The extension calls this.
    """
    if isinstance(value, Mapping):
        addresses = [key if isinstance(key, tuple) else (key,) for key in value]
        return [_label(part) for address in addresses for part in address], normalized(list(value.values()))
    if np.ma.is_masked(value):
        return normalized(value)
    try:
        array = np.asarray(value)
    except ValueError:
        if not isinstance(value, list | tuple):
            raise
        return _each_document(value)
    if array.dtype.kind != "O" or array.ndim != 1 or not any(map(_has_length, array)):
        return normalized(array)
    items = _each_document(array)
    is_regular = not any(isinstance(item, Mapping) for item in items) and len(set(map(np.shape, items))) == 1
    return normalized(np.stack(items)) if is_regular else items


def _label(key: object) -> str:
    if not isinstance(key, str | int | np.integer):
        raise TypeError(f"a label is a string or an integer, but found {key!r}")
    return key if isinstance(key, str) else str(int(key))


def _has_length(item: object) -> bool:
    return isinstance(item, Mapping | list | tuple) or getattr(item, "ndim", 0) > 0


def _each_document(items: Iterable[Any]) -> list[Any]:
    """A missing value is an empty document, as an unset field is."""
    return [[] if item is None or (isinstance(item, float) and np.isnan(item)) else item for item in items]
