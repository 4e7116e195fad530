"""The call that adds arrays to the rows of a batch."""

from collections.abc import Mapping
from itertools import accumulate
from typing import Any

from .. import shapes
from .._errors import invalid
from .._http.steps import Steps
from .._limits import LAST_IN_SEQUENCE
from .._membership import Membership
from .._optional import require
from .._store import Store
from .calls import add_as

LISTS = ("output_logprobs", "ref_logprobs", "advantages", "loss_mask")


def attach(store: Store, batch: Mapping[str, Any], /, **arrays: Any) -> Steps[shapes.Added]:
    """Adds arrays to a batch's rows, to be read again by their names in `columns`. The latest of a name wins.

    Each is padded or packed as `output_tokens` is, or is a list with an array for each row. It may also follow each
    row's whole sequence, prompt and output end to end, with or without the last token.
    """
    require("numpy", "attach")
    from .._tensors import Placed

    if not arrays:
        raise invalid("attach: give arrays by name, such as values=array")
    records: list[dict[str, Any]] = [
        {"rollout_id": rollout_id, "parent_id": id, "role": "grader", "sequence_order": LAST_IN_SEQUENCE}
        for rollout_id, id in zip(batch["rollout_id"], batch["sequence_id"], strict=True)
    ]
    lengths = batch["sequence_lengths"].tolist()
    for name, given in arrays.items():
        rows, is_whole = _rows_of(name, given, lengths, "offsets" in batch)
        for record, row in zip(records, rows, strict=True):
            if name in LISTS:
                record[name] = row
            else:
                record.setdefault("tensors", {})[name] = Placed(row, 0) if is_whole else row
    # A later attempt may have other rollouts of these ids.
    membership = Membership(batch["attempt"])
    membership.warns_if_behind = False
    return (yield from add_as(store, records, membership, False))


def _rows_of(name: str, given: Any, lengths: list[list[int]], is_packed: bool) -> tuple[list[Any], bool]:
    """Each row's own part, and whether that follows its whole sequence."""
    outputs = [length - prompt for prompt, length in lengths]
    wholes = [] if name in LISTS else [[max(0, length - short) for _, length in lengths] for short in (0, 1)]
    shape = tuple(getattr(given, "shape", ()))
    for counts in (outputs, *wholes):
        if isinstance(given, list | tuple):
            fits = [len(row) for row in given] == counts
        else:
            fits = shape[:1] == (sum(counts),) if is_packed else shape[:2] == (len(counts), max(counts, default=0))
        if not fits:
            continue
        if shape and is_packed:
            rows = [given[end - count : end] for count, end in zip(counts, accumulate(counts), strict=True)]
        else:
            rows = [row[:count] for row, count in zip(given, counts, strict=True)]
        return rows, counts is not outputs
    expected = f"({sum(outputs)}, ...)" if is_packed else f"({len(outputs)}, {max(outputs, default=0)}, ...)"
    raise invalid(
        f"attach: {name} has the shape {shape or 'of a list'}, which does not follow this batch; give it the shape of "
        f"output_tokens, {expected}, or a list with each row's own length"
    )
