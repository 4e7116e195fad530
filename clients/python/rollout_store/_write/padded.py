"""A trainer's padded tensors as records."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from hashlib import sha256
from inspect import signature
from typing import Any
from uuid import uuid4

from .._errors import invalid
from .._fields import FIELDS
from .._optional import require
from .._values import is_float32, shortest_float32

_ARGUMENT_FOR = {"input_tokens": "prompt_ids", "output_tokens": "response_ids", "output_logprobs": "logprobs"}


def from_padded(
    *,
    prompt_ids: Any,
    prompt_mask: Any,
    response_ids: Any,
    response_mask: Any,
    loss_mask: Any = None,
    logprobs: Any = None,
    ref_logprobs: Any = None,
    input_logprobs: Any = None,
    rewards: Any = None,
    advantages: Any = None,
    metrics: Mapping[str, Any] | None = None,
    group_size: int | None = None,
    **fields: Any,
) -> list[dict[str, Any]]:
    """A record for each row of a batch, without its padding: `writer.add(from_padded(...))`.

    The ids and masks are [rows, length], as numpy arrays or torch tensors. A prompt may be padded on either side, and a
    response on the right; a 0 inside `response_mask` keeps its token, with a `loss_mask` of 0, but does not count it
    as output. `rewards` and `advantages` are one for each row, or for each token. Each run of `group_size` rows is a
    group. Any other field of the record, such as `step` or `content`, is one value for all rows or a list with one for
    each.
    """
    require("numpy", "from_padded")
    import numpy as np

    from .arrays import as_numpy

    def checked(name: str, value: Any, *shapes: tuple[int, ...]) -> Any:
        array = as_numpy(value)
        if array.shape not in shapes:
            raise invalid(f"{name}: expected the shape {' or '.join(map(str, shapes))}, found {array.shape}")
        return array

    if name := next((name for name in fields if name in _ARGUMENT_FOR), None):
        raise invalid(f"{name}: it would be stored with its padding; pass it as {_ARGUMENT_FOR[name]}")
    if name := next((name for name in fields if name not in FIELDS and name != "binary_payload"), None):
        known = [*signature(from_padded).parameters, *FIELDS]
        hint = "".join(f"; did you mean {near}?" for near in get_close_matches(name, known, 1))
        raise invalid(f"{name}: neither an argument of from_padded nor a field of the record{hint}")
    prompts, responses = as_numpy(prompt_ids), as_numpy(response_ids)
    if prompts.ndim != 2 or responses.ndim != 2 or len(prompts) != len(responses):
        found = f"{prompts.shape} and {responses.shape}"
        raise invalid(f"prompt_ids, response_ids: expected [rows, length] with the same rows, found {found}")
    rows, grid = len(responses), responses.shape
    if group_size is not None and (group_size < 1 or rows % group_size):
        raise invalid(f"group_size: {rows} rows are not whole groups of {group_size}; pass group_id for each row")
    in_prompt = checked("prompt_mask", prompt_mask, prompts.shape) != 0
    in_response = checked("response_mask", response_mask, grid) != 0
    if len(late := np.flatnonzero(in_response.any(axis=1) & ~in_response[:, :1].any(axis=1))):
        raise invalid(
            f"response_mask: row {late[0]} starts with 0. Pad responses on the right; "
            "to keep a response's first tokens out of the loss, mask them in loss_mask"
        )

    by_token = {"output_tokens": responses, "loss_mask": in_response}
    by_row = {name: _for_each_row(name, value, rows) for name, value in fields.items()}
    optional = (
        ("loss_mask", "loss_mask", loss_mask),
        ("logprobs", "output_logprobs", logprobs),
        ("ref_logprobs", "ref_logprobs", ref_logprobs),
    )
    by_token |= {field: checked(name, value, grid) for name, field, value in optional if value is not None}
    if input_logprobs is not None:
        given = checked("input_logprobs", input_logprobs, prompts.shape)
        by_row["input_logprobs"] = [given[row][in_prompt[row]] for row in range(rows)]
    if rewards is not None:
        given = checked("rewards", rewards, (rows,), grid)
        # Over the whole row, since a reward may sit on a token that is masked out of the loss.
        totals = given if given.ndim == 1 else given.sum(axis=1, dtype=np.float64)
        by_row["reward"] = _listed(totals.astype(np.float32 if is_float32(given) else float))
    if advantages is not None:
        given = checked("advantages", advantages, (rows,), grid)
        if given.ndim == 1:
            by_row["advantage"] = _listed(given)
        else:
            by_token["advantages"] = given
    if metrics:
        parts = {name: _listed(checked(f"metrics.{name}", value, (rows,))) for name, value in metrics.items()}
        by_row["metrics"] = [{name: values[row] for name, values in parts.items()} for row in range(rows)]

    batch_id = uuid4().hex
    records = []
    for row in range(rows):
        prompt = prompts[row][in_prompt[row]]
        # Up to the mask's last 1.
        length = len(in_response[row].tobytes().rstrip(b"\0"))
        records.append(
            {
                "rollout_id": f"{batch_id}-{row}",
                # Equal prompts are one problem, in every step and on every rank.
                "problem_id": sha256(prompt.astype("<i8").tobytes()).hexdigest()[:16],
                "group_id": group_size and f"{batch_id}-{row // group_size}",
                "input_tokens": prompt,
                "num_output_tokens": int(np.count_nonzero(in_response[row])),
                **{name: array[row, :length] for name, array in by_token.items()},
                **{name: values[row] for name, values in by_row.items()},
            }
        )
    if group_size and "group_id" not in fields:
        _check_groups([record["input_tokens"].tobytes() for record in records], group_size)
    return records


def _check_groups(prompts: list[bytes], group_size: int) -> None:
    """A trainer may have shuffled its batch, or balanced it by length, before it is logged."""
    for row, prompt in enumerate(prompts):
        first = row - row % group_size
        if prompt != prompts[first]:
            raise invalid(
                f"group_size: rows {first} and {row} would be one group, but their prompts differ; "
                "pass group_id for each row"
            )


def _listed(array: Any) -> Any:
    plain = array.tolist()
    if not is_float32(array) or array.ndim > 1:
        return plain
    return list(map(shortest_float32, plain)) if array.ndim else shortest_float32(plain)


def _for_each_row(name: str, value: Any, rows: int) -> Sequence[Any]:
    if hasattr(value, "tolist"):
        value = _listed(value)
    if isinstance(value, str | bytes) or not isinstance(value, Sequence):
        return [value] * rows
    if len(value) != rows:
        raise invalid(f"{name}: expected one value, or one for each of the {rows} rows; found {len(value)}")
    return list(value)
