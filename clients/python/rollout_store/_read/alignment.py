"""A rollout's lists, put together so that each value sits under its token."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .._errors import RolloutStoreError, invalid

TOKENS_OF = {
    "input_logprobs": "input_tokens",
    **dict.fromkeys(("output_logprobs", "ref_logprobs", "advantages", "loss_mask"), "output_tokens"),
}


def columns_to_line_up(names: Iterable[str]) -> list[str]:
    """What must be read besides."""
    return ["role", "reward", "include_in_training", *(TOKENS_OF[name] for name in names if name in TOKENS_OF)]


def pieces_of(rollouts: Sequence[Sequence[Any]], name: str) -> list[list[Any]]:
    """For each rollout's records, the lists that make its row of the column when they are joined."""
    as_written = [[record[name] for record in _turns(records) if _count(record, name)] for records in rollouts]
    if name not in TOKENS_OF:
        return as_written
    # A column that no rollout has comes out with no width, which no trainer can mistake.
    if name != "loss_mask" and not _any_has(rollouts, name):
        return as_written
    tokens = TOKENS_OF[name] if _any_has(rollouts, TOKENS_OF[name]) else name
    return [_lined_up(records, name, tokens) for records in rollouts]


def _lined_up(records: Sequence[Any], name: str, tokens: str) -> list[Any]:
    turns = [record for record in _turns(records) if _count(record, tokens)]
    counts = [_count(turn, tokens) for turn in turns]
    # A record with values and no tokens gives them for the whole rollout, as a later pass of a reference model does.
    if apart := [record for record in records if _count(record, name) and not _count(record, tokens)]:
        if _count(apart[-1], name) != sum(counts):
            raise _misaligned(apart[-1], name, f"its rollout's {sum(counts)} {tokens}")
        given = np.split(np.asarray(apart[-1][name]), np.cumsum(counts)[:-1])
    else:
        given = [turn.get(name, ()) for turn in turns]
    has_no_mask = name == "loss_mask" and not any(map(len, given))
    pieces: list[Any] = []
    for turn, count, values in zip(turns, counts, given, strict=True):
        if name == "loss_mask" and _is_masked(turn):
            pieces.append(np.zeros(count))
        elif len(values) == count:
            pieces.append(values)
        elif not len(values) and tokens == "output_tokens" and _is_not_trained_on(turn):
            pieces.append(np.zeros(count))
        elif has_no_mask:
            pieces.append(np.ones(count))
        else:
            raise _misaligned(turn, name, f"its {count} {tokens}")
    return pieces


def _turns(records: Iterable[Any]) -> list[Any]:
    """A judge's own tokens are no part of the rollout."""
    return [record for record in records if record["role"] != "grader"]


def _is_masked(turn: Any) -> bool:
    return turn.get("include_in_training") is False and turn.get("reward") is None


def _is_not_trained_on(turn: Any) -> bool:
    is_all_zeros = _count(turn, "loss_mask") > 0 and not np.any(turn["loss_mask"])
    return turn["role"] in ("system", "user", "tool") or _is_masked(turn) or is_all_zeros


def _any_has(rollouts: Iterable[Iterable[Any]], name: str) -> bool:
    return any(_count(record, name) for records in rollouts for record in records if _is_own(record, name))


def _is_own(record: Any, name: str) -> bool:
    return record["role"] != "grader" or (name in TOKENS_OF and not _count(record, TOKENS_OF[name]))


def _count(record: Any, name: str) -> int:
    return len(record.get(name, ()))


def _misaligned(record: Any, name: str, tokens: str) -> RolloutStoreError:
    return invalid(
        f"batch: the record {record['id']!r} of the rollout {record['rollout_id']!r} has {_count(record, name)} "
        f"{name} for {tokens}. Write one for each token, and give a tool's turn the role 'tool'. To get past this "
        f"rollout, annotate it with include_in_training=False, or leave {name} out of columns"
    )
