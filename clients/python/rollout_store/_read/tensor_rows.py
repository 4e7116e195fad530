"""Which records' tensors make a row of a batch, and where each lies. That follows from their shapes alone."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from .._errors import RolloutStoreError, invalid
from .._fields import FIELDS
from .alignment import Line, is_not_trained_on
from .sequences import Row, refusal


class Source(NamedTuple):
    record: Any
    # The tokens of the whole sequence that it covers, and whether it was given for the whole of that.
    start: int
    end: int
    is_whole: bool


def sources_of(rows: Sequence[Row], name: str) -> list[list[Source]]:
    """For each row, in order, less those that a later one covers."""
    found = [list(_sources(row, name)) for row in rows]
    if rows and not any(found):
        raise invalid(
            f"columns: {name!r} is no field, and no rollout of this batch has a tensor of that name; name a tensor, or "
            f"one of {', '.join(FIELDS)}"
        )
    for row, own in zip(rows, found, strict=True):
        covering = [nth for nth, one in enumerate(own) if one.start <= row.prompt_length and one.end >= row.length - 1]
        last = max((nth for nth in covering if own[nth].start == 0 or not own[nth].is_whole), default=0)
        del own[:last]
    return found


def tensor_lines(
    rows: Sequence[Row], name: str, sources: Sequence[list[Source]], arrays: Mapping[str, Any]
) -> list[Line]:
    """`arrays` has each record's tensors, by its id."""
    is_whole = any(source.is_whole for own in sources for source in own)
    lines, model = [], None
    for row, own in zip(rows, sources, strict=True):
        first, pieces = 0 if is_whole else row.prompt_length, []
        _require_covered(row, name, own, is_whole)
        for record, start, end, _ in own:
            array = arrays[record["id"]].get(name)
            if array is None or array.shape[:1] != (end - start,):
                raise _refusal(
                    record, name, f"has other tensor_shapes for {name} than its payload. Let the client set them"
                )
            model = array if model is None else model
            if (array.dtype, array.shape[1:]) != (model.dtype, model.shape[1:]):
                found, other = (f"{one.dtype}{list(one.shape[1:])}" for one in (array, model))
                fault = f"has {name} of {found} for each token, and another has {other}. Give all one dtype and shape"
                raise _refusal(record, name, fault)
            pieces.append((start - first, array))
        # The environment's last token has its 0, as its others do.
        ends_sampled = any(len(turn.reply) and not is_not_trained_on(turn.record) for turn in row.turns[-1:])
        lacks_last = max((source.end for source in own), default=row.length) == row.length - 1
        is_short = lacks_last and (is_whole or ends_sampled)
        lines.append((row.length - first - is_short, pieces))
    return lines


def _sources(row: Row, name: str) -> Iterator[Source]:
    turns = {turn.record["id"]: turn for turn in row.rollout.turns}
    for record in row.rollout.records:
        described = (record.get("tensor_shapes") or {}).get(name)
        if not isinstance(described, Mapping):
            continue
        if turn := turns.get(record["id"]):
            end, starts = turn.end if turn in row.turns else None, [turn.reply_start, 0, turn.start]
        elif record.get("parent_id") is not None or len(row.rollout.rows) == 1:
            end, starts = row.end_covered_by(record), [row.prompt_length, 0]
        else:
            raise _refusal(record, name, f"has {name}, and its rollout has several sequences. Name one by parent_id")
        if end is not None:
            yield _place(record, name, described, starts, end)


def _place(record: Any, name: str, described: Mapping[str, Any], starts: Sequence[int], end: int) -> Source:
    """The first of `starts` is that of the output. The last token's row may be missing."""
    count = next(iter(described.get("shape") or ()), None)
    tries = [(start, nth > 0) for nth, start in enumerate(starts)]
    tries = [(described["start"], True)] if "start" in described else tries
    for last in (end, end - 1):
        for start, is_whole in tries:
            if count == last - start and start >= 0:
                return Source(record, start, last, is_whole)
    fault = f"has {name} of the shape {described.get('shape')}, for {end - starts[0]} output tokens of {end} in all"
    raise _refusal(record, name, f"{fault}. Give its first axis a row for each of either")


def _require_covered(row: Row, name: str, sources: Sequence[Source], is_whole: bool) -> None:
    """Only the environment's tokens may go without, and then only where the tensor follows the output."""
    for turn in row.turns:
        if not is_whole and is_not_trained_on(turn.record):
            continue
        at = turn.start if is_whole else turn.reply_start
        for source in sorted(sources, key=lambda source: source.start):
            at = max(at, source.end) if source.start <= at else at
        if at < min(turn.end, row.length - 1) or (not sources and len(turn.reply)):
            whole = ", and another of this batch has it for a whole sequence" if is_whole else ""
            raise _refusal(turn.record, name, f"has no {name} for its token at {at}{whole}. Give it for every token")


def _refusal(record: Any, name: str, fault: str) -> RolloutStoreError:
    return refusal(record, fault, f", or leave {name} out of columns")
