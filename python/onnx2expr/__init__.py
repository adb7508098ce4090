"""Compiles ONNX models to Vespa ranking expressions.

program = onnx2expr.compile("ranker.onnx", inputs={"query": "query(q)"})
program.write("my-application")
"""

from onnx2expr._core import (
    Constant,
    Explanation,
    FeedSummary,
    Function,
    Input,
    MigratedModel,
    Migration,
    Output,
    Part,
    RecordedModel,
    Report,
    Rule,
)
from onnx2expr._core import version as _version
from onnx2expr._errors import (
    BadDataError,
    BadExpressionError,
    BadModelError,
    BadOptionError,
    Error,
    IoError,
    LimitError,
    MismatchError,
    UnsupportedError,
)
from onnx2expr._feed import Feeder, Retriever
from onnx2expr._migrate import migrate
from onnx2expr._program import (
    FileResults,
    Program,
    Results,
    compile,
    open_package,
    recompile,
    recorded_models,
)

__version__ = _version()

__all__ = [
    "BadDataError",
    "BadExpressionError",
    "BadModelError",
    "BadOptionError",
    "Constant",
    "Error",
    "Explanation",
    "FeedSummary",
    "Feeder",
    "FileResults",
    "Function",
    "Input",
    "IoError",
    "LimitError",
    "MigratedModel",
    "Migration",
    "MismatchError",
    "Output",
    "Part",
    "Program",
    "RecordedModel",
    "Report",
    "Results",
    "Retriever",
    "Rule",
    "UnsupportedError",
    "compile",
    "migrate",
    "open_package",
    "recompile",
    "recorded_models",
]
