"""Pages of groups as a trainer's padded arrays."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._fields import FIELDS, LIST_TYPES, ROLLOUT_COLUMNS, is_rollout_column
from .alignment import pieces_of
from .incoming import revive_group

_SCALAR_TYPES: dict[object, Any] = {float: np.float64, int: np.int64, bool: np.bool_}


class Member(NamedTuple):
    completed_at: int
    rollout_id: str
    reward: float | None
    records: list[Any]


def members_of(pages: Iterable[Any]) -> list[Member]:
    """Each page is a list of groups, or an Arrow table of their records."""
    members = (one for page in pages for one in (_from_json(page) if isinstance(page, list) else _from_arrow(page)))
    return sorted(members, key=lambda member: member.completed_at)


def padded_batch(
    members: Sequence[Member], rows: Mapping[str, Any], columns: Sequence[str], pad_token_id: int
) -> dict[str, Any]:
    """`rows` has the rollouts' own columns, by their ids."""
    batch: dict[str, Any] = {"lengths": {}}
    for name in columns:
        if name in LIST_TYPES:
            pieces = pieces_of([member.records for member in members], name)
            batch[name], batch["lengths"][name] = _padded(pieces, name, pad_token_id if name.endswith("_tokens") else 0)
        elif is_rollout_column(name):
            values = [rows.get(member.rollout_id, {}).get(name) for member in members]
            values = [value or {} for value in values] if name == "metrics" else values
            batch[name] = _one_each(values, ROLLOUT_COLUMNS.get(name, float))
        else:
            batch[name] = _one_each([_value_of(member.records, name) for member in members], FIELDS.get(name))
    batch["rollout_id"] = _one_each([member.rollout_id for member in members], str)
    batch["reward"] = _one_each([member.reward for member in members], float)
    batch["group"] = np.unique([member.completed_at for member in members], return_inverse=True)[1]
    return batch


def _from_json(groups: list[Any]) -> Iterator[Member]:
    for group in groups:
        for rollout in revive_group(group)["rollouts"]:
            records = [{**record, "rollout_id": rollout["rollout_id"]} for record in rollout["records"]]
            yield Member(group["completed_at"], rollout["rollout_id"], rollout["reward"], records)


def _from_arrow(table: Any) -> Iterator[Member]:
    cells = [_cells(name, table[name]) for name in table.column_names]
    records = (dict(zip(table.column_names, row, strict=True)) for row in zip(*cells, strict=True))
    for rollout_id, run in groupby(records, lambda record: record["rollout_id"]):
        own = list(run)
        yield Member(own[0]["completed_at"], rollout_id, own[0]["rollout_reward"], own)


def _cells(name: str, column: Any) -> list[Any]:
    """A list of numbers is a view of the reply's bytes."""
    if name not in LIST_TYPES:
        return [None if value is None else _as_in_json(name, value) for value in column.to_pylist()]
    cells = []
    for chunk in column.chunks:
        numbers = chunk.values.to_numpy(zero_copy_only=False)
        cells += [numbers[start:end] for start, end in pairwise(chunk.offsets.to_pylist())]
    return cells


def _as_in_json(name: str, value: Any) -> Any:
    if name == "relationships":
        return [{key: item for key, item in link.items() if item is not None} for link in value]
    return json.loads(value) if name == "metadata" else value


def _padded(parts: list[list[Any]], name: str, pad: int) -> tuple[NDArray[Any], NDArray[np.int64]]:
    """A null among floats becomes NaN."""
    lengths = np.array([sum(map(len, own)) for own in parts], np.int64)
    padded = np.empty((len(parts), lengths.max(initial=0)), LIST_TYPES[name])
    for line, own in zip(padded, parts, strict=True):
        at = 0
        for part in own:
            line[at : at + len(part)] = np.asarray(part, padded.dtype)
            at += len(part)
        line[at:] = pad
    return padded, lengths


def _value_of(records: list[Any], name: str) -> Any:
    """Of a field that a rollout's row lacks. A grader may change a score, but its note does not replace the content."""
    if name == "id":
        return min(records, key=lambda record: record["position"])["id"]
    setters = [record for record in records if record.get(name) is not None]
    own = [record[name] for record in setters if record["role"] != "grader" or FIELDS.get(name) is float]
    if not own:
        return None
    return sum(own) if name == "num_input_tokens" else own[-1]


def _one_each(values: list[Any], kind: object) -> NDArray[Any]:
    """An unset float is NaN. Any other column with an unset value holds objects, and None there."""
    if kind is float or (kind in (int, bool) and None not in values):
        return np.array(values, _SCALAR_TYPES[kind])
    return np.fromiter(values, object, len(values))
