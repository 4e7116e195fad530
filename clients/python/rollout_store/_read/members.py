"""The rollouts of pages of groups, each with its records."""

import json
from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import numpy as np

from .._fields import LIST_TYPES
from .incoming import revive_group


class Member(NamedTuple):
    completed_at: int
    rollout_id: str
    reward: float | None
    records: list[Any]


def members_of(pages: Iterable[Any]) -> list[Member]:
    """Each page is a list of groups, or an Arrow table of their records."""
    members = (one for page in pages for one in (_from_json(page) if isinstance(page, list) else _from_arrow(page)))
    return sorted(members, key=lambda member: member.completed_at)


def _from_json(groups: list[Any]) -> Iterator[Member]:
    for group in groups:
        for rollout in revive_group(group)["rollouts"]:
            records = [{**record, "rollout_id": rollout["rollout_id"]} for record in rollout["records"]]
            yield Member(group["completed_at"], rollout["rollout_id"], rollout["reward"], records)


def _from_arrow(table: Any) -> Iterator[Member]:
    cells = [_cells(name, table[name]) for name in table.column_names]
    names = table.column_names
    # What is unset is left out, as in JSON.
    records = (
        {name: cell for name, cell in zip(names, row, strict=True) if cell is not None}
        for row in zip(*cells, strict=True)
    )
    for rollout_id, run in groupby(records, lambda record: record["rollout_id"]):
        own = list(run)
        yield Member(own[0]["completed_at"], rollout_id, own[0].get("rollout_reward"), own)


def _cells(name: str, column: Any) -> list[Any]:
    """A list of numbers is a view of a copy of its column, so that each column can be freed by itself."""
    if name not in LIST_TYPES:
        return [None if value is None else _as_in_json(name, value) for value in column.to_pylist()]
    parts = [_numbers(chunk.values, LIST_TYPES[name]) for chunk in column.chunks]
    whole, cells, at = np.concatenate([np.empty(0, LIST_TYPES[name]), *parts]), [], 0
    for chunk, part in zip(column.chunks, parts, strict=True):
        spans = pairwise(chunk.offsets.to_pylist())
        cells += [whole[at + start : at + end] if end > start else None for start, end in spans]
        at += len(part)
    return cells


def _numbers(values: Any, kind: str) -> Any:
    """pyarrow's own conversion imports pandas, if that is installed, which takes 80 MB."""
    if values.null_count or not len(values):
        return values.to_numpy(zero_copy_only=False) if len(values) else np.empty(0, kind)
    return np.frombuffer(values.buffers()[1], kind, values.offset + len(values))[values.offset :]


def _as_in_json(name: str, value: Any) -> Any:
    if name == "relationships":
        return [{key: item for key, item in link.items() if item is not None} for link in value]
    return json.loads(value) if name in ("metadata", "tensor_shapes") else value
