"""From what users hold to what the library takes: arrays by input name or by feature."""

import math
import re
from collections.abc import Container, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onnx2expr import _core
from onnx2expr._errors import BadDataError

NUMBER_KINDS = "biuf"
NUMBERED = re.compile(r"(.*?)(\d+)\]?")


def normalized(value: Any) -> NDArray[Any]:
    """A C-contiguous array of native numbers, or an array of `str`. The extension calls this."""
    try:
        array = np.asarray(value.astype(np.float64).filled(np.nan) if np.ma.is_masked(value) else value)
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


def by_name(
    data: Any, inputs: Sequence[_core.Input], query: Container[str], expect: str | None = None
) -> dict[str, Any]:
    """Takes a mapping, a table, or the array of the one input that the query does not give."""
    if isinstance(data, Mapping):
        return dict(data)
    needed = [item for item in inputs if _features_left(item, query)]
    if hasattr(data, "columns"):
        return _table_by_name(data, needed, query, expect)
    if len(needed) != 1:
        names = ", ".join(repr(item.name) for item in needed)
        raise BadDataError(f"expected a dict with a value for each of the inputs {names}")
    return {needed[0].name: data}


def _table_by_name(
    table: Any, inputs: Sequence[_core.Input], query: Container[str], expect: str | None
) -> dict[str, Any]:
    columns = {str(name): name for name in table.columns}
    arrays: dict[str, Any] = {}
    if expect is not None and expect in columns:
        arrays[expect] = table[columns.pop(expect)].to_numpy()

    def cells_in(names: Sequence[str], item: _core.Input) -> NDArray[Any]:
        """Checked here, since the library would take one column of N rows for a document of N cells."""
        parts = [normalized(table[columns[name]].to_numpy()) for name in names]
        found, needed = sum(math.prod(part.shape[1:]) for part in parts), math.prod(item.shape)
        if found != needed:
            raise BadDataError(f"the input {item.name!r} needs {needed} values in each row, but has {found}")
        return parts[0] if len(parts) == 1 else np.stack(parts, axis=1)

    for item in inputs:
        name = item.name if item.name in columns else None
        if len(item.features) == 1:
            name = name or _name_among(columns, item.features[0])
        if name:
            arrays[item.name] = cells_in([name], item)
        elif len(inputs) == 1 and len(item.features) == 1:
            arrays[item.name] = cells_in(_in_cell_order(list(columns)), item)
        else:
            for feature in _features_left(item, query):
                if not (name := _name_among(columns, feature)):
                    raise BadDataError(f"the table has no column {feature!r} for the input {item.name!r}")
                arrays[feature] = table[columns[name]].to_numpy()
    return arrays


def _in_cell_order(names: list[str]) -> list[str]:
    """As in a file: columns such as f0, f1, f2 go by their numbers, and any others by their order."""
    matches = [match for name in names if (match := NUMBERED.fullmatch(name))]
    by_number = {int(match[2]): match[0] for match in matches}
    first = 0 if 0 in by_number else 1
    numbers = list(range(first, first + len(names)))
    is_family = len({match[1] for match in matches}) == 1 and sorted(by_number) == numbers
    return [by_number[number] for number in numbers] if is_family else names


def _features_left(item: _core.Input, query: Container[str]) -> list[str]:
    if item.name in query:
        return []
    return [feature for feature in item.features if not _name_among(query, feature)]


def _name_among(names: Container[str], feature: str) -> str | None:
    """The feature's own name, or for `attribute(x)` and `query(x)` just x."""
    if feature in names:
        return feature
    kind, _, rest = feature.partition("(")
    short = rest.removesuffix(")")
    return short if kind in ("attribute", "query") and short in names else None
