"""Dicts, or a dataframe's rows, as the fields of annotations. All are checked here, so a bad one stores nothing."""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, NamedTuple
from uuid import UUID

from .._errors import RolloutStoreError, invalid
from .._limits import METRIC_NAME_BYTES, METRICS
from .._optional import require
from .._values import id_text, plain_number, shortest_float32

TEXTS = {"exclude_reason": "exclude_reason", "note": "content", "grader_id": "grader_id"}
_TAKES = "rollout_id, reward, metrics, metrics.<name>, include_in_training, exclude_reason, note and grader_id"


class Annotation(NamedTuple):
    # Where the caller had it.
    at: int
    rollout_id: str
    fields: dict[str, Any]


def annotations_in(rows: Any) -> list[Annotation]:
    """A row whose values are all missing says nothing, and is left out."""
    found = []
    for at, row in enumerate(_dicts(rows)):
        try:
            annotation = _annotation(at, row)
        except RolloutStoreError as error:
            raise RolloutStoreError(error.code, f"rows[{at}]{error}", record=at) from None
        if annotation.fields.keys() - {"grader_id"}:
            found.append(annotation)
    return found


def _dicts(rows: Any) -> Iterable[Any]:
    if isinstance(rows, Mapping | str):
        raise invalid("rows: expected a list of dicts, or a dataframe; put a single dict in a list")
    if hasattr(rows, "notna"):
        return _pandas_dicts(
            rows if "rollout_id" in rows.columns or rows.index.name != "rollout_id" else rows.reset_index()
        )
    if hasattr(rows, "__arrow_c_stream__"):
        require("pyarrow", "annotate_many on this dataframe")
        import pyarrow as pa

        return _arrow_dicts(pa.table(rows))
    dicts: Iterable[Any] = rows
    return dicts


def _pandas_dicts(frame: Any) -> Iterable[dict[str, Any]]:
    """NaN is how pandas spells a missing value, so it cannot stand for a failed rollout here."""
    columns = []
    for _, column in frame.items():
        values = [value if is_set else None for value, is_set in zip(column.tolist(), column.notna(), strict=True)]
        columns.append(_shortest(values) if str(column.dtype).lower() == "float32" else values)
    return (dict(zip(frame.columns, row, strict=True)) for row in zip(*columns, strict=True))


def _arrow_dicts(table: Any) -> Iterable[dict[str, Any]]:
    """A struct of metrics becomes columns, in which null is no value. In a map it unsets one, as in a dict."""
    import pyarrow as pa

    flat, columns = table.flatten(), []
    for column in flat.columns:
        values = column.to_pylist()
        if pa.types.is_map(column.type):
            values = [None if pairs is None else dict(pairs) for pairs in values]
        columns.append(_shortest(values) if pa.types.is_float32(column.type) else values)
    return (dict(zip(flat.column_names, row, strict=True)) for row in zip(*columns, strict=True))


def _shortest(values: list[Any]) -> list[Any]:
    return [None if value is None else shortest_float32(value) for value in values]


def _annotation(at: int, row: Any) -> Annotation:
    if not isinstance(row, Mapping):
        raise invalid(f": expected a dict, found {type(row).__name__}")
    if row.keys() <= {"rollout_id", "grader_id"}:
        raise invalid(": give a reward, metrics, include_in_training, an exclude_reason or a note")
    fields: dict[str, Any] = {}
    metrics: dict[str, float | None] = {}
    for key, value in row.items():
        is_metric = isinstance(key, str) and key.startswith("metrics.")
        if not (is_metric or key in TEXTS or key in ("rollout_id", "reward", "metrics", "include_in_training")):
            raise invalid(f": unknown key {key!r}; a row takes {_TAKES}")
        if value is None or key == "rollout_id":
            continue
        if is_metric or key == "metrics":
            metrics |= _metrics({key.removeprefix("metrics."): value} if is_metric else value)
        elif key == "reward":
            fields[key] = _number(value, key)
        elif key == "include_in_training":
            fields[key] = _flag(value, key)
        else:
            fields[TEXTS[key]] = _text(value, key)
    if len(metrics) > METRICS:
        raise invalid(f".metrics: more than {METRICS} names; give the rest in another row")
    if metrics:
        fields["metrics"] = dict(sorted(metrics.items()))
    if fields.get("include_in_training"):
        # Text cannot be unset, and a rollout that is back in training should not keep the reason it was out.
        fields.setdefault("exclude_reason", "")
    return Annotation(at, _text(row.get("rollout_id"), "rollout_id"), dict(sorted(fields.items())))


def _metrics(given: Any) -> dict[str, float | None]:
    if not isinstance(given, Mapping):
        raise invalid(f".metrics: expected a dict of names and numbers, found {type(given).__name__}")
    for name in given:
        if not (isinstance(name, str) and 0 < len(name.encode(errors="replace")) <= METRIC_NAME_BYTES):
            raise invalid(f".metrics: {name!r} is not a name; give text of 1 to {METRIC_NAME_BYTES} bytes")
    return {name: None if value is None else _number(value, f"metrics.{name}") for name, value in given.items()}


def _number(value: Any, key: str) -> float:
    if type(value) is float:
        return value
    if isinstance(value, Real | Decimal) or (getattr(value, "shape", None) == () and not isinstance(value, str)):
        return plain_number(value)
    raise invalid(f".{key}: expected a number, found {type(value).__name__}")


def _flag(value: Any, key: str) -> bool:
    if isinstance(value.item() if getattr(value, "shape", None) == () else value, bool):
        return bool(value)
    raise invalid(f".{key}: expected True or False, found {type(value).__name__}")


def _text(value: Any, key: str) -> str:
    if isinstance(value, str):
        return str(value)
    is_id = key.endswith("_id") and (isinstance(value, Integral | UUID) and not isinstance(value, bool))
    if is_id:
        return id_text(value, f".{key}")
    raise invalid(f".{key}: expected text, found {type(value).__name__}")
