"""Adds a program to an application that is defined with pyvespa."""

import copy
import shutil
import tempfile
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

from onnx2expr import _core
from onnx2expr._errors import BadOptionError


def add_to(
    application: Any, schema_name: str | None, profile: _core.Profile, write: Callable[..., list[str]]
) -> list[str]:
    """pyvespa's own rank profiles cannot refer to files, so the model joins the application as files."""
    schema = _find_schema(application, schema_name)
    if profile.name in schema.rank_profiles:
        raise BadOptionError(
            f"schema {schema.name!r} already has a rank profile {profile.name!r}; compile with another name"
        )
    known = {field.name for field in schema.document.fields} | set(schema.imported_fields)
    may_inherit = schema.inherits or schema.document.inherits
    fields = [_declaration(field) for field in profile.fields if field.name not in known and not may_inherit]

    folder = _staging_folder(application)
    extended = copy.deepcopy(schema)  # The application changes only once the model is known to fit.
    extended.add_fields(*fields)
    own_schemas = {folder / "schemas" / f"{each.name}.sd": each for each in [*application.schemas, extended]}
    for path, each in own_schemas.items():
        path.write_text(each.schema_to_text, encoding="utf-8")
    notes = write(folder, schema=schema.name)

    schema.add_fields(*fields)
    others = [
        (source, target) for source, target in application.include_files if folder not in source.parents
    ]
    written = sorted(path for path in folder.rglob("*") if path.is_file() and path not in own_schemas)
    application.include_files = others + [(path, path.relative_to(folder).as_posix()) for path in written]
    return notes


def _declaration(field: _core.Field) -> Any:
    from vespa.package import HNSW, Field

    if field.is_index:
        return Field(field.name, field.type, indexing=["index", "summary"], index="enable-bm25")
    if field.distance_metric:
        index = HNSW(distance_metric=field.distance_metric)
        return Field(field.name, field.type, indexing=["attribute", "index"], ann=index)
    attribute = ["fast-search"] if field.wants_fast_search else None
    return Field(field.name, field.type, indexing=["attribute"], attribute=attribute)


def _find_schema(application: Any, name: str | None) -> Any:
    matches = [schema for schema in application.schemas if name in (None, schema.name)]
    if len(matches) != 1:
        names = ", ".join(repr(schema.name) for schema in application.schemas)
        raise BadOptionError(f"expected schema= to be one of the application's: {names}")
    return matches[0]


def _staging_folder(application: Any) -> Path:
    """Holds the files of all the application's models for as long as the application lives."""
    if not hasattr(application, "_onnx2expr_folder"):
        application._onnx2expr_folder = Path(tempfile.mkdtemp(prefix="onnx2expr-"))
        (application._onnx2expr_folder / "schemas").mkdir()
        weakref.finalize(application, shutil.rmtree, application._onnx2expr_folder, ignore_errors=True)
    return Path(application._onnx2expr_folder)
