"""An add as Arrow. It stores exactly what the same records store as JSON, so a retry in either form is a duplicate."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .._fields import FIELDS, LIST_TYPES
from .outgoing import Outgoing

_NUMERIC_TEXT = ("id", "rollout_id", "parent_id", "problem_id", "group_id", "grader_id", "policy_version")
_SCALAR_TYPES = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}
_RELATIONSHIP_KEYS = {"target_id", "relation", "weight"}


class _DoesNotFit(ValueError):
    pass


def load_lazy_parts() -> None:
    """pyarrow imports pandas, if that is installed, when it makes its first array."""
    pa.array([])


def arrow_body(add: Sequence[Outgoing]) -> bytes | None:
    """None if a value does not fit its column. JSON can carry it, and the server then takes it or says why not."""
    rows = [json.loads(record.rest) for record in add]
    try:
        names = {name for row in rows for name, value in row.items() if value is not None or name not in FIELDS}
        columns = {name: _column(name, [row.get(name) for row in rows]) for name in sorted(names - {"position"})}
        for name in sorted({name for record in add for name in record.arrays}):
            columns[name] = _lists(name, [record.arrays.get(name) for record in add])
    except (ValueError, TypeError, ArithmeticError):
        return None
    if any(record.payload is not None for record in add):
        columns["binary_payload"] = pa.array([record.payload for record in add], pa.binary())
    batch = pa.record_batch(columns)
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    body: bytes = sink.getvalue().to_pybytes()
    return body


def _column(name: str, values: list[Any]) -> Any:
    if name not in FIELDS or name in LIST_TYPES:
        raise _DoesNotFit
    if name in ("metadata", "metrics", "tensor_shapes"):
        return pa.array([None if value is None else json.dumps(value) for value in values], pa.string())
    if name == "relationships":
        return _relationships(values)
    if name in _NUMERIC_TEXT:
        values = [str(value) if type(value) is int else value for value in values]
    found = {type(value) for value in values if value is not None}
    kind = str if name == "created_at" else FIELDS[name]
    if not found <= ({int, float} if kind is float else {kind}):
        raise _DoesNotFit
    return pa.array(values, _SCALAR_TYPES[kind])


def _relationships(values: list[Any]) -> Any:
    links = [link for value in values if value is not None for link in value]
    if not all(type(link) is dict and link.keys() <= _RELATIONSHIP_KEYS for link in links):
        raise _DoesNotFit
    link = pa.struct([("target_id", pa.string()), ("relation", pa.string()), ("weight", pa.float64())])
    return pa.array(values, pa.list_(link))


def _lists(name: str, arrays: list[NDArray[Any] | None]) -> Any:
    offsets = np.cumsum([0, *(0 if array is None else len(array) for array in arrays)], dtype=np.int32)
    stored = np.dtype(LIST_TYPES[name])
    # numpy makes float64 of an empty list, which would widen all the others.
    given = [array for array in arrays if array is not None and len(array)] or [np.empty(0, stored)]
    if stored != np.int8 and any(array.dtype == np.bool_ for array in given):
        raise _DoesNotFit
    wide = np.concatenate(given)
    with np.errstate(over="raise", invalid="ignore", under="ignore"):
        values = wide.astype(stored, copy=False)
    if stored.kind == "i" and values is not wide and not np.array_equal(values, wide):
        raise _DoesNotFit
    if stored.kind == "f":
        # JSON has one NaN. Arithmetic makes others, such as 0/0 with its sign bit, and a retry is compared bit by bit.
        values[np.isnan(values)] = np.nan
    return pa.ListArray.from_arrays(offsets, values, mask=pa.array([array is None for array in arrays]))
