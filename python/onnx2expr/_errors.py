"""One exception for each kind of error in the C++ library. The message is the command line's."""


class Error(Exception):
    """Every failure that onnx2expr reports."""


class BadModelError(Error, ValueError):
    """The file is not a valid ONNX model."""


class UnsupportedError(Error):
    """The model is valid, but a ranking expression cannot express it."""


class BadOptionError(Error, ValueError):
    """An option does not fit the model."""


class BadDataError(Error, ValueError):
    """Input values or a data file do not fit the program."""


class BadExpressionError(Error, ValueError):
    """Expression text does not parse, or breaks Vespa's type rules."""


class LimitError(Error):
    """The job is past a stated limit."""


class IoError(Error, OSError):
    """A file cannot be read or written."""


class MismatchError(Error):
    """The program's values differ from the reference's."""
