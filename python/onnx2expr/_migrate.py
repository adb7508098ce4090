import os
from collections.abc import Iterable
from typing import Literal

from onnx2expr import _core
from onnx2expr._program import FilePath, _choose


def migrate(
    application: FilePath,
    directory: FilePath,
    *,
    leave: str | Iterable[str] = (),
    onnx: Literal["auto", "never"] = "auto",
    constants: Literal["json", "lz4", "tbf"] = "json",
) -> _core.Migration:
    """Writes a copy of an application, with its `onnx()`, `lightgbm()` and `xgboost()` models compiled.

    `leave` has the names or the files of models to leave as they are. A second call refreshes the copy.
    """
    return _core.migrate(
        os.fspath(application),
        os.fspath(directory),
        _choose(_core.OnnxUse, onnx, "onnx"),
        _choose(_core.ConstantFormat, constants, "constants"),
        [leave] if isinstance(leave, str) else list(leave),
    )
