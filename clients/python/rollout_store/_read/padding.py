"""Rollouts as a trainer's arrays, with a row for each sequence."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._fields import FIELDS, LIST_TYPES, ROLLOUT_COLUMNS, is_rollout_column
from .._tensors import decode, is_tensor_name
from .alignment import Line, lines_of
from .members import Member
from .sequences import Rollout
from .tensor_rows import sources_of, tensor_lines

_SCALAR_TYPES: dict[object, Any] = {float: np.float64, int: np.int64, bool: np.bool_}


class Layout:
    """A batch before its tensors are fetched."""

    def __init__(self, members: Sequence[Member], columns: Sequence[str]) -> None:
        self._members, self._columns = members, columns
        self._rollouts = [Rollout(member.records) for member in members]
        self._rows = [row for rollout in self._rollouts for row in rollout.rows]
        self._sources = {name: sources_of(self._rows, name) for name in columns if is_tensor_name(name)}
        ids = (source.record["id"] for rows in self._sources.values() for own in rows for source in own)
        self.payload_ids = list(dict.fromkeys(ids))

    def arrays(
        self, folded: Mapping[str, Any], payloads: Mapping[str, bytes], pad_token_id: int, packed: bool
    ) -> dict[str, Any]:
        """`folded` has the rollouts' own columns, by their ids. It uses up the members' records."""
        batch: dict[str, Any] = {"lengths": {}} | ({"offsets": {}} if packed else {})
        tensors = {id: decode(payload, id) for id, payload in payloads.items()}
        counts = np.array([len(rollout.rows) for rollout in self._rollouts], np.intp)
        unfilled: dict[str, tuple[list[Line], NDArray[Any]]] = {}
        for name in self._columns:
            if name in LIST_TYPES:
                unfilled[name] = lines_of(self._rollouts, name), np.empty(0, LIST_TYPES[name])
            elif name in self._sources:
                lines = tensor_lines(self._rows, name, self._sources[name], tensors)
                unfilled[name] = lines, next((one for _, pieces in lines for _, one in pieces), np.empty(0, np.float32))
            else:
                batch[name] = self._scalars(name, folded).repeat(counts)
        # From here on only its lines hold what was read of a column, which so goes once its array is filled.
        for rollout in self._rollouts:
            rollout.release()
        for name in list(unfilled):
            lines, model = unfilled.pop(name)
            lengths = batch["lengths"][name] = np.array([length for length, _ in lines], np.int64)
            pad = pad_token_id if name in ("input_tokens", "output_tokens") else 0
            batch[name] = _filled(lines, lengths, model, pad, packed)
            if packed:
                batch["offsets"][name] = np.concatenate([[0], lengths.cumsum()])
        of_rollouts = _rewards(self._members) | {
            "rollout_id": _one_each([one.rollout_id for one in self._members], str)
        }
        return {
            **batch,
            **{name: values.repeat(counts) for name, values in of_rollouts.items()},
            "sequence_id": _one_each([row.id for row in self._rows], str),
            "sequence_lengths": np.array([(row.prompt_length, row.length) for row in self._rows], np.int64).reshape(
                -1, 2
            ),
        }

    def _scalars(self, name: str, folded: Mapping[str, Any]) -> NDArray[Any]:
        if not is_rollout_column(name):
            return _one_each([_value_of(member.records, name) for member in self._members], FIELDS.get(name))
        values = [folded.get(member.rollout_id, {}).get(name) for member in self._members]
        values = [value or {} for value in values] if name == "metrics" else values
        return _one_each(values, ROLLOUT_COLUMNS.get(name, float))


def _rewards(members: Sequence[Member]) -> dict[str, NDArray[Any]]:
    """A group's mean and the population's std are of its rollouts' finite rewards."""
    rewards = _one_each([member.reward for member in members], float)
    groups = np.unique([member.completed_at for member in members], return_inverse=True)[1]
    means, stds = np.full((2, len(members)), np.nan)
    for own in np.split(np.arange(len(members)), np.flatnonzero(np.diff(groups)) + 1):
        if len(finite := rewards[own][np.isfinite(rewards[own])]):
            # Equal rewards have exactly that mean and no spread, whatever a sum would round to.
            is_flat = finite.min() == finite.max()
            means[own], stds[own] = (finite[0], 0) if is_flat else (finite.mean(), finite.std())
    return {"reward": rewards, "group": groups, "group_reward_mean": means, "group_reward_std": stds}


def _filled(
    lines: Sequence[Line], lengths: NDArray[np.int64], model: NDArray[Any], pad: int, packed: bool
) -> NDArray[Any]:
    """A null among floats becomes NaN."""
    shape = (lengths.sum(),) if packed else (len(lines), lengths.max(initial=0))
    filled = np.zeros((*shape, *model.shape[1:]), model.dtype)
    for row, (length, pieces) in zip(np.split(filled, lengths.cumsum()) if packed else filled, lines, strict=False):
        for start, values in pieces:
            row[start : start + len(values)] = np.asarray(values, filled.dtype)
        if pad:
            row[length:] = pad
    return filled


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
