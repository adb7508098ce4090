import json
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from onnx2expr import _core
from onnx2expr._errors import BadDataError
from onnx2expr._program import FilePath

Document = TypeVar("Document", dict[str, Any], str, bytes)


class Feeder:
    """Adds the stored fields to documents, for a package's model that was compiled with `store`.

    It pickles as the package's path, so a Spark or Ray job can hand it to workers that can read that folder.
    """

    def __init__(self, directory: FilePath, name: str | None = None) -> None:
        self._source = (str(Path(directory).absolute()), name or "")
        self._native = _core.Feeder(*self._source)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._source

    def prepare(
        self, documents: Iterable[Document], *, update: bool = False, threads: int = 0
    ) -> list[Document]:
        """A batch of feed operations with the fields added, as dicts or as JSON, whichever they came as.

        `update` gives partial updates of the stored fields alone. 0 threads is one for each core.
        """
        if isinstance(documents, str | bytes | Mapping):
            raise BadDataError("expected a list of documents, but found one; `write` takes a file")
        batch = list(documents)
        lines = self._native.prepare(b"\n".join(map(_as_json, batch)), update, threads).splitlines()
        if batch and isinstance(batch[0], bytes):
            return lines
        if batch and isinstance(batch[0], str):
            return [line.decode() for line in lines]
        return [json.loads(line) for line in lines]

    def write(
        self, data: FilePath | Sequence[FilePath], output: FilePath, *, update: bool = False, threads: int = 0
    ) -> _core.FeedSummary:
        """Streams feeds or visits into one file, as `onnx2expr feed` does."""
        paths = [data] if isinstance(data, str | os.PathLike) else data
        return self._native.write([os.fspath(path) for path in paths], os.fspath(output), update, threads)


class Retriever:
    """Writes queries that find the top hits of a package's model that was compiled with `retrieve`."""

    def __init__(self, directory: FilePath, name: str | None = None) -> None:
        self._source = (str(Path(directory).absolute()), name or "")
        self._native = _core.Retriever(*self._source)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._source

    def query(self, body: Mapping[str, Any], *, target_hits: int = 100) -> dict[str, Any]:
        """The body of a Vespa query, with `nearestNeighbor`, its vector and the rank profile added.

        It has the model's inputs, as in `{"input.query(user)": [0.5, 1]}`. Arrays may stand for lists.
        """
        result: dict[str, Any] = json.loads(self._native.query(_as_json(dict(body)).decode(), target_hits))
        return result


def _as_json(value: object) -> bytes:
    if isinstance(value, bytes):
        return value
    return (value if isinstance(value, str) else json.dumps(value, default=_as_list)).encode()


def _as_list(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise BadDataError(f"expected what JSON can hold, or an array, but found {type(value).__name__}")
    return value.tolist()
