"""A row's lists, put together so that each value sits under its token."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._errors import RolloutStoreError
from .._limits import WITHOUT_TOKEN_IDS
from .sequences import Rollout, Row, Turn, refusal

# Values, and the place in their row at which they start. Later ones cover earlier ones, and what none covers is 0.
Piece = tuple[int, Any]
# A row's length, and its pieces.
Line = tuple[int, list[Piece]]

COLUMNS_TO_LINE_UP = (
    *("role", "reward", "include_in_training", "artifact_type", "sequence_order"),
    *("parent_id", "input_tokens", "output_tokens"),
)


def lines_of(rollouts: Sequence[Rollout], name: str) -> list[Line]:
    """The column's line for each row of these rollouts."""
    rows = [row for rollout in rollouts for row in rollout.rows]
    for record in (record for rollout in rollouts for record in rollout.records):
        if record.get("artifact_type") == WITHOUT_TOKEN_IDS:
            raise refusal(
                record,
                "is a reply that came without the token ids of its prompt or its own, so it cannot be trained on. Ask "
                'vLLM or SGLang for them with logprobs=True, extra_body={"return_token_ids": True}, or give prompt_ids',
            )
    if name in ("input_tokens", "output_tokens"):
        return [_tokens(row, name) for row in rows]
    # A column that no rollout has comes out with no width, which no trainer can mistake.
    if name != "loss_mask" and not any(_given(rollout, name) for rollout in rollouts):
        return [(0, [])] * len(rows)
    if not any(row.prompt_length if name == "input_logprobs" else row.length > row.prompt_length for row in rows):
        return [_as_written(_given(row.rollout, name), name) for row in rows]
    if name == "input_logprobs":
        return [_of_prompt(row, name) for row in rows]
    return [line for rollout in rollouts for line in _of_replies(rollout, name)]


def _tokens(row: Row, name: str) -> Line:
    first, end = (0, row.prompt_length) if name == "input_tokens" else (row.prompt_length, row.length)
    pieces = [piece for turn in row.turns for piece in ((turn.start, turn.prompt), (turn.reply_start, turn.reply))]
    return end - first, [(start - first, tokens) for start, tokens in pieces if first <= start < end]


def _as_written(records: Iterable[Any], name: str) -> Line:
    """With no tokens to put them under, lists are joined."""
    values = [value for record in records for value in record[name]]
    return len(values), [(0, values)]


def _of_prompt(row: Row, name: str) -> Line:
    apart = _apart(row.rollout, name, "input_tokens")
    for record in [record for record in apart if row.end_covered_by(record) is not None][-1:]:
        if len(record[name]) != row.prompt_length:
            raise _misaligned(record, name, f"its rollout's {row.prompt_length} input_tokens")
        return row.prompt_length, [(0, record[name])]
    turns = [turn for turn in row.turns if turn.start < row.prompt_length]
    for turn in turns:
        if _count(turn.record, name) != _count(turn.record, "input_tokens"):
            raise _misaligned(turn.record, name, f"its {_count(turn.record, 'input_tokens')} input_tokens")
    return row.prompt_length, [(turn.start, turn.record[name][-len(turn.prompt) :]) for turn in turns]


def _of_replies(rollout: Rollout, name: str) -> Iterator[Line]:
    turns = [turn for turn in rollout.turns if len(turn.reply)]
    apart = _apart(rollout, name, "output_tokens")
    has_no_mask = name == "loss_mask" and not any(_count(turn.record, name) for turn in turns)
    for row in rollout.rows:
        own, first = [turn for turn in row.turns if len(turn.reply)], row.prompt_length
        later = _later_pieces(row, apart, name, turns)
        covered = max((start + len(values) for start, values in later), default=first)
        pieces = [
            (turn.reply_start, _own_values(turn, name, has_no_mask)) for turn in own if turn.end > covered
        ] + later
        if name == "loss_mask":
            # A reply that several sequences share is trained on once.
            untrained = [turn for turn in own if turn.sequence != row.nth or _is_masked(turn.record)]
            pieces += [(turn.reply_start, np.zeros(len(turn.reply), np.int8)) for turn in untrained]
        yield row.length - first, [(start - first, values) for start, values in pieces]


def _later_pieces(row: Row, apart: Sequence[Any], name: str, turns: Sequence[Turn]) -> list[Piece]:
    """Of the records with values and no tokens, as from a later pass of a reference model, less those that are covered.

    Each covers the sequence that ends with its parent, or else the whole rollout, with the environment's tokens or not.
    """
    pieces: list[Piece] = []
    covered = -1
    for record in reversed(apart):
        if covered < row.length and (end := row.end_covered_by(record)) is not None and end > covered:
            pieces, covered = _pieces_of(record, row, end, name, turns) + pieces, end
    return pieces


def _pieces_of(record: Any, row: Row, end: int, name: str, turns: Sequence[Turn]) -> list[Piece]:
    is_of_row = record.get("parent_id") is not None or len(row.rollout.rows) == 1
    covered = [turn for turn in row.turns if len(turn.reply) and turn.end <= end] if is_of_row else turns
    counts = [len(turn.reply) for turn in covered]
    if is_of_row and len(record[name]) == end - row.prompt_length:
        return [(row.prompt_length, record[name])]
    if len(record[name]) != sum(counts):
        raise _misaligned(record, name, f"its rollout's {sum(counts)} output_tokens")
    split = zip(covered, np.split(np.asarray(record[name], float), np.cumsum(counts)[:-1]), strict=False)
    return [(turn.reply_start, values) for turn, values in split if turn in row.turns]


def _own_values(turn: Turn, name: str, has_no_mask: bool) -> NDArray[Any]:
    record, count = turn.record, len(turn.reply)
    values: NDArray[Any] = record.get(name, ())
    if len(values) == count:
        return values
    if (name == "loss_mask" and _is_masked(record)) or (not len(values) and is_not_trained_on(record)):
        return np.broadcast_to(0, count)
    if has_no_mask:
        return np.broadcast_to(1, count)
    raise _misaligned(record, name, f"its {count} output_tokens")


def _is_masked(turn: Any) -> bool:
    return turn.get("include_in_training") is False and turn.get("reward") is None


def is_not_trained_on(turn: Any) -> bool:
    is_all_zeros = _count(turn, "loss_mask") > 0 and not np.any(turn["loss_mask"])
    return turn["role"] in ("system", "user", "tool") or _is_masked(turn) or is_all_zeros


def _given(rollout: Rollout, name: str) -> list[Any]:
    """The records that have values, but for a judge's own."""
    tokens = "input_tokens" if name == "input_logprobs" else "output_tokens"
    having = [record for record in rollout.records if _count(record, name)]
    return [record for record in having if record["role"] != "grader" or not _count(record, tokens)]


def _apart(rollout: Rollout, name: str, tokens: str) -> list[Any]:
    return [record for record in rollout.records if _count(record, name) and not _count(record, tokens)]


def _count(record: Any, name: str) -> int:
    return len(record.get(name, ()))


def _misaligned(record: Any, name: str, tokens: str) -> RolloutStoreError:
    fault = (
        f"has {_count(record, name)} {name} for {tokens}. Write one for each token, and give a tool's turn the "
        "role 'tool'"
    )
    return refusal(record, fault, f", or leave {name} out of columns")
