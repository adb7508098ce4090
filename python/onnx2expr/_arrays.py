"""From what users hold to the arrays that the library takes."""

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
