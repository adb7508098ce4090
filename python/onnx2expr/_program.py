import enum
import functools
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol, TypeVar

from numpy.typing import ArrayLike, NDArray

from onnx2expr import _boosters, _core, _pyvespa
from onnx2expr._errors import BadOptionError

FilePath = str | os.PathLike[str]
Columns = Mapping[str, str | Iterable[str | int]]
QueryValues = Mapping[str, ArrayLike | Mapping[Any, ArrayLike]]
Query = QueryValues | FilePath
Choice = TypeVar("Choice", bound=enum.Enum)


class ModelProto(Protocol):
    """An `onnx.ModelProto`; the onnx package itself is not needed."""

    def SerializeToString(self) -> bytes: ...


class Results(NamedTuple):
    outputs: dict[str, NDArray[Any]]
    """By ONNX name. N documents replace a leading axis of 1 with N, and otherwise add an axis."""
    scores: NDArray[Any] | None
    """A float64 for each document; None if the program has no score."""


class FileResults(NamedTuple):
    outputs: dict[str, NDArray[Any]]
    scores: NDArray[Any] | None
    """Both are as in `Results`, for all the files' documents in order."""
    ids: list[str]
    """One for each document, or none if the files have none."""
    notes: list[str]
    """How the files were read, such as what was skipped."""


class Program:
    """A compiled model. Several threads may use one at once."""

    def __init__(
        self, native: _core.Program, forget: Sequence[str] = (), trainer: Mapping[str, Any] | None = None
    ) -> None:
        self._trainer = dict(trainer or {})
        self._forget = list(forget)
        self._native = native
        self._profile = native.profile

    @property
    def name(self) -> str:
        """The rank profile's name, which a query asks for."""
        return self._profile.name

    @property
    def text(self) -> str:
        """The rank profile, with its constants inline."""
        return self._profile.text()

    @property
    def manifest(self) -> str:
        """The same program as JSON."""
        return self._profile.manifest()

    @property
    def inputs(self) -> list[_core.Input]:
        return self._profile.inputs

    @property
    def outputs(self) -> list[_core.Output]:
        return self._profile.outputs

    @property
    def functions(self) -> list[_core.Function]:
        """Each follows those that it uses."""
        return self._profile.functions

    @property
    def constants(self) -> list[_core.Constant]:
        return self._profile.constants

    @property
    def parts(self) -> list[_core.Part]:
        """The pieces of the model that run through Vespa's onnx() feature."""
        return self._profile.parts

    @property
    def placement(self) -> str:
        """One line that says what runs as expressions, and what through onnx()."""
        return self._profile.placement()

    @property
    def score(self) -> str | None:
        """The function that the profile ranks by."""
        return self._profile.score or None

    @property
    def notes(self) -> list[str]:
        """What you should know before deploying."""
        return self._native.notes

    @property
    def verification(self) -> _core.Report | None:
        """What `compile` found, unless it was told not to verify."""
        return self._native.verification

    def write(
        self,
        directory: FilePath,
        *,
        schema: str | None = None,
        constants: Literal["json", "lz4", "tbf"] | None = None,
        forget: str | Sequence[str] = (),
    ) -> list[str]:
        """Writes an application package, or adds the model to a schema of the one that is there.

        Writes all the files or changes nothing. Returns further notes.
        Options that were not given are kept from the model that this one replaces, except those in `forget`,
        such as "phase" or "all".
        """
        chosen = _choose(_core.ConstantFormat, constants or "json", "constants")
        forgotten = [option.replace("_", "-") for option in _texts(forget)] + self._forget
        if constants == "json":
            forgotten.append("constants")
        return self._native.write(os.fspath(directory), schema or "", chosen, forgotten)

    def add_to(self, application_package: Any, schema: str | None = None) -> list[str]:
        """Adds the rank profile to a schema of a pyvespa application, with the fields that it lacks.

        Returns further notes.
        """
        write = functools.partial(self.write, forget="all")
        return _pyvespa.add_to(application_package, schema, self._profile, write)

    def evaluate(
        self,
        data: Any,
        *,
        query: QueryValues | None = None,
        columns: Columns | None = None,
        threads: int = 0,
    ) -> Results:
        """Evaluates the written text on one document or on many, without the GIL.

        `data` is a dict of arrays by input name or by feature, a DataFrame with a row for each document, or
        the one array of a model with one input. An input whose leading axis is N where the program has 1
        holds N documents, and all share the other inputs. `query` has further values that all share.
        `columns` chooses the columns of an input, as in `{"x": ["price", "f0..f9"]}`.
        An input whose length varies also takes a list of documents of different lengths.
        0 threads is one for each core.
        """
        values = data if type(data) is dict else _in_memory(data)
        chosen = _column_names(columns) if columns else {}
        return Results._make(self._native.evaluate(values, dict(query) if query else {}, chosen, threads))

    def evaluate_files(
        self,
        paths: FilePath | Sequence[FilePath],
        *,
        query: Query | None = None,
        columns: Columns | None = None,
        id: str | None = None,
        no_header: bool = False,
        decimal_comma: bool = False,
        threads: int = 0,
    ) -> FileResults:
        """Scores Vespa feeds, query results, tables or arrays, as `onnx2expr eval` does.

        `query` has values by name, or is the path of a Vespa query's JSON body. `id` is the column or field
        that names each document.
        """
        if not _paths_in(paths):
            raise BadOptionError("expected the path of a file, or a list of them; `evaluate` takes values")
        options = _documents(paths, query, columns, no_header, expect=None, seed=0)
        options |= {"id": id or "", "decimal_comma": decimal_comma}
        (outputs, scores), ids, notes = self._native.evaluate_files(options, threads)
        return FileResults(outputs, scores, ids, notes)

    def verify(
        self,
        data: Any = None,
        *,
        query: Query | None = None,
        columns: Columns | None = None,
        no_header: bool = False,
        expect: str | None = None,
        seed: int = 0,
    ) -> _core.Report:
        """Compares the written text with ONNX Runtime. The report is true if they agree.

        `data` is what `evaluate` takes, or one or more paths as for `--data`; without it, seeded inputs are
        used. `query` and `columns` are as for `evaluate_files`, and `expect` names a column of scores.
        `no_header` says that a file's columns have no names but 1, 2 and so on.
        """
        return self._native.verify(_documents(data, query, columns, no_header, expect, seed) | self._trainer)

    def explain(self, *, rules: bool = False, lengths: Mapping[str, int] | None = None) -> _core.Explanation:
        """Where the time goes inside Vespa, beside an estimate for `onnx()`.

        `rules` adds the optimizer's rules that fired, and what each saved. `lengths` has the typical length
        of variable-length inputs, by input or by axis.
        """
        return self._native.explain(rules, dict(lengths or {}))

    def sample_inputs(self, documents: int = 1, *, seed: int = 0) -> dict[str, NDArray[Any]]:
        """Random values that are valid for the model, by input name.

        For several documents, an input whose length varies gets an array of arrays.
        """
        return self._native.sample_inputs(documents, seed)

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        parts = f"{len(self.functions)} functions, {len(self.constants)} constants"
        return f"<onnx2expr.Program {self.name!r}: {parts}>"


def compile(
    model: FilePath | bytes | ModelProto | _boosters.Trained,
    *,
    name: str | None = None,
    dims: Mapping[str, int] | None = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
    pins: Mapping[str, ArrayLike] | None = None,
    inputs: Mapping[str, str | tuple[str, str]] | None = None,
    features: Mapping[str, Sequence[str]] | None = None,
    score: str | None = None,
    match_features: Sequence[str] = (),
    store: str | Sequence[str] = (),
    retrieve: bool = False,
    phase: Literal["first", "second", "global"] | None = None,
    rerank_count: int = 0,
    inherits: str | Sequence[str] = (),
    stateless: bool = False,
    functions_only: bool = False,
    match_inputs: bool = False,
    optimize: bool = True,
    onnx: Literal["auto", "never"] | None = None,
    raw: bool = False,
    as_vespa: bool = False,
    objective: str | None = None,
    base_score: float | None = None,
    missing: float | None = None,
    categorical: str | Sequence[str] = (),
    verify: bool = True,
    data: Any = None,
    query: Query | None = None,
    columns: Columns | None = None,
    no_header: bool = False,
    expect: str | None = None,
) -> Program:
    """Compiles a model to a rank profile, and checks the written text against ONNX Runtime.

    The model is ONNX, or a file, a booster or an estimator of LightGBM or XGBoost. The last two are also
    checked against their own prediction.
    The options are the command line's. `inputs` binds an input to a feature such as "query(q)", or to a
    feature and its Vespa type; `features` gives one scalar feature for each column of an input.
    `data` and the options after it give the documents to check on, as for `Program.verify`.
    """
    if raw and as_vespa:
        raise BadOptionError("raw and as_vespa are two kinds of score; choose one")
    booster = _boosters.adapt(model, raw=raw, missing=missing, categorical=_texts(categorical))
    options: dict[str, Any] = {
        "name": name or "",
        "dims": dict(dims or {}),
        "shapes": dict(shapes or {}),
        "pins": dict(pins or {}),
        "inputs": {key: (to, "") if isinstance(to, str) else to for key, to in (inputs or {}).items()},
        "features": {key: _texts(columns) for key, columns in (features or {}).items()},
        "score": score or "",
        "match_features": _texts(match_features),
        "store": _texts(store),
        "retrieve": retrieve,
        "phase": _choose(_core.Phase, phase or "first", "phase"),
        "rerank_count": rerank_count,
        "inherits": _texts(inherits),
        "stateless": stateless,
        "functions_only": functions_only,
        "match_inputs": match_inputs,
        "optimize": optimize,
        "onnx": None if onnx is None else _choose(_core.OnnxUse, onnx, "onnx"),
        "raw": raw,
        "as_vespa": as_vespa,
        "objective": objective or "",
        "base_score": base_score,
        "missing": booster.missing if booster else missing,
        "categorical": _texts(categorical),
        **_verification(verify, data, query, columns, no_header, expect),
    }
    # The library takes a default for an option that was not given.
    forget = ["phase"] if phase == "first" else []
    if booster is None:
        return Program(_compile(model, options), forget)
    # The trainer has no prediction on Vespa's scale, nor for an input that it is not given.
    judge = {} if as_vespa or pins else {"trainer": booster.name, "predict": booster.predict}
    options["verify_on"] = {**options["verify_on"], **judge}
    return Program(_core.compile_model(booster.content, options), [*forget, "missing"], judge)


def recorded_models(directory: FilePath, name: str | None = None) -> list[_core.RecordedModel]:
    """The models that were compiled into a package. `name` narrows them down, as "NAME" or "SCHEMA.NAME"."""
    return _core.recorded_models(os.fspath(directory), name or "")


def recompile(
    directory: FilePath,
    name: str | None = None,
    *,
    model: FilePath | None = None,
    verify: bool = True,
    data: Any = None,
    query: Query | None = None,
    columns: Columns | None = None,
    no_header: bool = False,
    expect: str | None = None,
) -> Program:
    """Compiles a package's model again with its recorded options, for `write(directory)` to put back.

    `name` picks one of several. `model` is a file to take in place of the recorded one.
    """
    models = recorded_models(directory, name)
    if len(models) != 1:
        names = [f"{each.schema}.{each.name}".lstrip(".") for each in recorded_models(directory)]
        raise BadOptionError(
            f"expected name= to pick one of the package's models, {names}, but found {name!r}"
        )
    options = _verification(verify, data, query, columns, no_header, expect)
    return Program(_core.recompile(os.fspath(directory), models[0], os.fspath(model or ""), options))


def open_package(
    directory: FilePath, name: str | None = None, *, phase: Literal["first", "second", "global"] | None = None
) -> Program:
    """A model that was written earlier, or any rank profile of an application, to evaluate.

    `name` picks one of several, as "NAME" or "SCHEMA.NAME". The score is that of the profile's last phase,
    unless `phase` chooses another.
    """
    chosen = _choose(_core.Phase, phase, "phase") if phase else None
    return Program(_core.open_package(os.fspath(directory), name or "", chosen))


def _compile(model: object, options: dict[str, Any]) -> _core.Program:
    if isinstance(model, str | os.PathLike):
        return _core.compile_path(os.fspath(model), options)
    if isinstance(model, bytes | bytearray | memoryview):
        return _core.compile_model(bytes(model), options)
    if not hasattr(model, "SerializeToString"):
        raise TypeError(
            f"expected a path, bytes, an onnx.ModelProto or a booster, but found {type(model).__name__}"
        )
    return _core.compile_model(model.SerializeToString(), options)


def _verification(
    verify: bool,
    data: Any,
    query: Query | None,
    columns: Columns | None,
    no_header: bool,
    expect: str | None,
) -> dict[str, Any]:
    if data is not None and not verify:
        raise BadOptionError("data is only used to verify; leave out either data or verify=False")
    return {"verify": verify, "verify_on": _documents(data, query, columns, no_header, expect, seed=0)}


def _choose(choices: type[Choice], name: str, option: str) -> Choice:
    if name not in choices.__members__:
        raise BadOptionError(
            f"expected {option} to be one of {list(choices.__members__)}, but found {name!r}"
        )
    return choices[name]


def _texts(texts: str | Sequence[str]) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts)


def _documents(
    data: Any,
    query: Query | None,
    columns: Columns | None,
    no_header: bool,
    expect: str | None,
    seed: int,
) -> dict[str, Any]:
    paths = _paths_in(data)
    return {
        "paths": paths,
        "values": {} if paths or data is None else _in_memory(data),
        "query": {} if isinstance(query, str | os.PathLike) else dict(query or {}),
        "query_file": os.fspath(query) if isinstance(query, str | os.PathLike) else "",
        "columns": _column_names(columns or {}),
        "no_header": no_header,
        "expect": expect or "",
        "seed": seed,
    }


def _in_memory(data: Any) -> Any:
    """A table, or a dict of arrays. A lone array has the empty name."""
    if isinstance(data, Mapping):
        return dict(data)
    return data if hasattr(data, "columns") else {"": data}


def _column_names(columns: Columns) -> dict[str, list[str]]:
    return {
        name: [chosen] if isinstance(chosen, str) else [str(column) for column in chosen]
        for name, chosen in columns.items()
    }


def _paths_in(data: Any) -> list[str]:
    items = data if isinstance(data, list | tuple) else [data]
    are_paths = all(isinstance(item, str | os.PathLike) for item in items)
    return [os.fspath(item) for item in items] if are_paths else []
