"""From what users hold to what the library takes: arrays by input name or by feature."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onnx2expr import _core
from onnx2expr._errors import BadDataError

NUMBER_KINDS = "biuf"


def normalized(value: Any) -> NDArray[Any]:
    """A C-contiguous array of native numbers, or an array of `str`. The extension calls this."""
    try:
        array = np.asarray(value)
        if array.dtype.kind in "OUT" and all(isinstance(cell, str) for cell in array.flat):
            return array.astype(object)
        if array.dtype.kind == "O" and array.size and np.ndim(array.flat[0]) > 0:
            return normalized(np.stack(list(array)))  # A table's column with an array in each row.
        if array.dtype.kind in "cmM":
            raise TypeError(f"found {array.dtype}")
        is_number = array.dtype.kind in NUMBER_KINDS and array.dtype.itemsize <= 8
        return np.asarray(array, array.dtype.newbyteorder("=") if is_number else np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise BadDataError(f"expected an array of real numbers or of strings: {error}") from error


def by_name(data: Any, inputs: Sequence[_core.Input]) -> dict[str, Any]:
    """Takes a mapping, a table, or the one array of a model with one input."""
    if isinstance(data, Mapping):
        return dict(data)
    if hasattr(data, "columns"):
        return _table_by_name(data, inputs)
    if len(inputs) != 1:
        names = ", ".join(repr(item.name) for item in inputs)
        raise BadDataError(f"expected a dict with a value for each of the inputs {names}")
    return {inputs[0].name: data}


def _table_by_name(table: Any, inputs: Sequence[_core.Input]) -> dict[str, Any]:
    columns = {str(name): name for name in table.columns}
    arrays: dict[str, Any] = {}
    for item in inputs:
        if item.name in columns:
            arrays[item.name] = _column(table, columns[item.name])
            continue
        found = [_column_of(feature, columns) for feature in item.features]
        if None not in found:
            parts = [_column(table, name) for name in found]
            arrays[item.name] = parts[0] if len(parts) == 1 else np.stack(parts, axis=1)
        elif len(inputs) == 1 and len(item.features) == 1:
            arrays[item.name] = table.to_numpy()  # The columns are the input's cells, in order.
        else:
            missing = item.features[found.index(None)]
            raise BadDataError(f"the table has no column {missing!r} for the input {item.name!r}")
    return arrays


def _column_of(feature: str, columns: Mapping[str, Any]) -> Any:
    """A column may have the feature's name, or for `attribute(x)` and `query(x)` just x."""
    kind, _, rest = feature.partition("(")
    if feature not in columns and kind in ("attribute", "query"):
        return columns.get(rest.removesuffix(")"))
    return columns.get(feature)


def _column(table: Any, name: Any) -> NDArray[Any]:
    return normalized(table[name].to_numpy())
