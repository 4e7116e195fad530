"""The calls that add records, and that follow a write until it is visible."""

from collections.abc import Iterable, Mapping
from urllib.parse import quote

from .. import shapes
from .._errors import RolloutStoreError, ignoring, invalid
from .._http.steps import Steps
from .._limits import LAST_IN_SEQUENCE
from .._membership import Membership
from .._read.calls import trajectory
from .._store import Store
from . import conflicts
from .outgoing import NewRecord, identify
from .sender import send_records


def add(store: Store, records: Iterable[NewRecord], *, flush: bool = False) -> Steps[shapes.Added]:
    """Durable on return, and not visible until a seal: call `flush()`, or pass `flush=True`.

    Any amount goes. It stops at the first request that fails, and `UnsentRecordsError` names what is left. After a
    rewind by another client, that error is a `FencedError`, and from then on any record gets it, until `rejoin()`.
    """
    return add_as(store, records, store._membership, flush)


def add_as(store: Store, records: Iterable[NewRecord], membership: Membership, seals: bool) -> Steps[shapes.Added]:
    prepared = [prepare() for _, prepare in identify(records)]
    if seals and not prepared:
        yield from flush(store)
    tokens = yield from send_records(store, prepared, membership, flush=seals)
    yield from conflicts.check(store) if seals else conflicts.check_if_due(store)
    return {"ids": [record.id for record in prepared], "write_tokens": tokens}


def annotate(
    store: Store,
    rollout_id: str | int,
    *,
    reward: float | None = None,
    metrics: Mapping[str, float | None] | None = None,
    include_in_training: bool | None = None,
    exclude_reason: str | None = None,
    note: str | None = None,
    grader_id: str | None = None,
    flush: bool = False,
) -> Steps[shapes.Added]:
    """Regrades, labels or excludes a rollout, or leaves a note on it. The latest wins, and none is fenced."""
    said = {
        "reward": reward,
        "metrics": metrics,
        "include_in_training": include_in_training,
        "exclude_reason": exclude_reason,
        "content": note,
    }
    if all(value is None for value in said.values()):
        raise invalid("annotate: give a reward, metrics, include_in_training, an exclude_reason or a note")
    if include_in_training and exclude_reason is None:
        # Text cannot be unset, and a rollout that is back in training should not keep the reason it was out.
        said["exclude_reason"] = ""
    if not (yield from _may_exist(store, rollout_id)):
        raise RolloutStoreError("NOT_FOUND", f"The store {store.name!r} has no rollout {rollout_id!r}; check the id")
    record = {"rollout_id": rollout_id, "role": "grader", "sequence_order": LAST_IN_SEQUENCE, "grader_id": grader_id}
    # A label is of no attempt, so the client neither sends its own nor takes one from the reply.
    return (yield from add_as(store, [{**record, **said}], Membership(), flush))


def _may_exist(store: Store, rollout_id: str | int) -> Steps[bool]:
    """An annotation under a mistyped id would be a new rollout, and count in the stats."""
    # An append token cannot look.
    with ignoring("FORBIDDEN"):
        for consistent in (False, True):
            if (yield from trajectory(store, rollout_id, columns=["id"], consistent=consistent)):
                return True
        return False
    return True


def write_state(store: Store, write_token: str, *, wait_secs: int = 0) -> Steps[shapes.WriteState]:
    """The state of a write, after waiting up to `wait_secs` (25 at most) for it to become visible."""
    return (yield from write_info(store, write_token, wait_secs=wait_secs))["state"]


def write_info(store: Store, write_token: str, *, wait_secs: int = 0) -> Steps[shapes.WriteInfo]:
    """As `write_state`, with how many of the write's records were set aside, for taken ids or by a rewind."""
    path = f"{store._path}/writes/{quote(write_token, safe='')}"
    return store._transport.get(path, {"wait": wait_secs})


def flush(store: Store) -> Steps[shapes.FlushResult]:
    """Makes every acknowledged record visible. Call again while `complete` is false."""
    result: shapes.FlushResult = yield from store._transport.post(f"{store._path}/flush")
    yield from conflicts.check(store)
    return result
