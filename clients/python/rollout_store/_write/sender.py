import gzip
import re
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import copy
from functools import partial
from typing import Any

from .. import _limits as limits
from .._errors import RolloutStoreError, unsent
from .._http.steps import Compute, Steps, side_by_side
from .._http.transport import ARROW_TYPE
from .._membership import Membership
from .._optional import has_arrow
from .._store import Store
from . import conflicts, outgoing
from .outgoing import Outgoing, bytes_of, json_line, split_into_adds, weight_of
from .payload_uploads import (
    as_sent,
    awaits_upload,
    has_lost_uploads,
    upload_id_of,
    upload_payloads,
    with_payloads_inside,
)
from .upload import post_any_size

# JSON mostly compresses to under half. Arrow goes as it is, with some room left for its offsets.
JSON_TARGET_BYTES = 2 * limits.WIRE_BYTES
ARROW_TARGET_BYTES = 0.95 * limits.WIRE_BYTES


def send_records(
    store: Store,
    records: Sequence[Outgoing],
    membership: Membership,
    *,
    flush: bool = False,
    skip: Callable[[str, RolloutStoreError], None] | None = None,
) -> Steps[list[str]]:
    """Sends one add after another, so that they are sealed in order, and answers the write tokens.

    With `skip`, a record that the server refuses is reported there and the rest go on.
    """
    tokens: list[str] = []
    adds = deque(split_into_adds(records, ARROW_TARGET_BYTES if _has_arrays(records) else JSON_TARGET_BYTES))
    while adds:
        if membership.fence:
            fenced = RolloutStoreError("FENCED", membership.fence)
            raise unsent({record.id: fenced for rest in adds for record in rest})
        add = adds.popleft()
        has_own_ids = any(record.has_own_id for record in add)
        try:
            add = yield from upload_payloads(store, add)
            body, content_type, decoded_bytes = yield Compute(partial(_encode, add))
            if len(smaller := _cut_to_fit(add, len(body), decoded_bytes)) > 1:
                adds.extendleft(reversed(smaller))
                continue
            # The last seal takes in the earlier adds too.
            query = {"flush": flush and not adds, "attempt": membership.attempt, "payloads": upload_id_of(add)}
            reply = yield from _uploading_ahead(
                store, adds, post_any_size(store, "records", body, content_type, **query)
            )
        except RolloutStoreError as error:
            if has_lost_uploads(add, error):
                adds.appendleft(with_payloads_inside(add))
                continue
            if error.code == "FENCED":
                membership.fence = str(error)
            elif error.write_token:
                if has_own_ids:
                    conflicts.watch(store, error.write_token)
                raise
            reason = _as_the_caller_counts(error, add)
            if error.record is None or skip is None:
                raise unsent({record.id: reason for rest in (add, *adds) for record in rest}) from None
            skip(add.pop(error.record).id, reason)
            # In halves, or a batch full of bad records would go whole once for each of them.
            adds.extendleft(reversed(split_into_adds(add, weight_of(add) / 2)))
            continue
        tokens.append(reply["write_token"])
        membership.hear(store.name, reply["attempt"])
        if has_own_ids:
            conflicts.watch(store, tokens[-1])
    return tokens


def _uploading_ahead(store: Store, adds: deque[list[Outgoing]], post: Steps[Any]) -> Steps[Any]:
    """Carries out `post`, and meanwhile uploads the next add's payloads."""

    def upload() -> Steps[None]:
        # That add tries again in its turn.
        with suppress(RolloutStoreError):
            adds[0] = yield from upload_payloads(store, adds[0])

    if not (adds and any(map(awaits_upload, adds[0]))):
        return (yield from post)
    return (yield from side_by_side([post, upload()]))[0]


def _has_arrays(records: Sequence[Outgoing]) -> bool:
    return any(record.arrays or record.may_go_apart for record in records)


def _encode(add: list[Outgoing]) -> tuple[bytes, str, int]:
    """The body, its media type, and its size once decoded. Text alone goes as JSON, which can be compressed."""
    add = as_sent(add)
    if _has_arrays(add) and has_arrow():
        from .arrow_body import arrow_body

        if body := arrow_body(add):
            return body, ARROW_TYPE, len(body)
    lines = b"".join(map(json_line, add))
    return gzip.compress(lines, compresslevel=1), "application/gzip", len(lines)


def _cut_to_fit(add: list[Outgoing], wire_bytes: int, decoded_bytes: int) -> list[list[Outgoing]]:
    """One rollout that is too large for a request stays whole, and goes by upload, for as long as the server allows."""
    if wire_bytes > limits.WIRE_BYTES:
        smaller = split_into_adds(add, 0.8 * weight_of(add) * limits.WIRE_BYTES / wire_bytes)
        if len(smaller) > 1:
            return smaller
    if decoded_bytes <= outgoing.MAX_ADD_BYTES:
        return [add]
    # Arrays that had to go as JSON are several times their size.
    max_bytes = 0.8 * bytes_of(add) * outgoing.MAX_ADD_BYTES / decoded_bytes
    return split_into_adds(add, max_bytes, max_bytes)


def _as_the_caller_counts(error: RolloutStoreError, add: list[Outgoing]) -> RolloutStoreError:
    """The server counts records and lines within one request.

    The error is a new one, with no traceback: a writer keeps it, and must not keep the records with it.
    """
    if error.record is None:
        return copy(error)
    at = add[error.record].at
    fault = re.sub(r" \(line \d+\)$", "", str(error).removeprefix(f"records[{error.record}]"))
    return RolloutStoreError(error.code, f"records[{at}]{fault}", record=at)
