"""The call that annotates many rollouts at once.

A record's id follows from all that the call says of its rollout, and from how many records that rollout has. So a call
that is made again finds its own records to be the last, and leaves them out. If something else was said in between,
it is stored again, since the latest wins.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from hashlib import sha256
from typing import Any

from .. import shapes
from .._errors import RolloutStoreError, ignoring
from .._http.steps import Compute, Steps
from .._limits import LAST_IN_SEQUENCE, WIRE_BYTES
from .._membership import Membership
from .._read.pages import ITEMS, Listing, Query
from .._read.paging import whole_page
from .._store import Store
from .._values import to_json
from . import conflicts
from .annotation_rows import Annotation, annotations_in
from .calls import flush as flush_store
from .outgoing import Outgoing, identify
from .sender import send_records

# Of the ids in one request, which has other parameters too.
IDS_BYTES = WIRE_BYTES - 4096

ByRollout = Mapping[str, Sequence[Annotation]]
# By the rollout's id: the id of each of its annotations.
Ids = dict[str, list[str]]


def annotate_many(store: Store, rows: Any, *, flush: bool = False) -> Steps[shapes.Added]:
    """Takes dicts or a dataframe, with `rollout_id` and the options of `annotate`, or columns such as `metrics.hacked`.

    A missing value says nothing. A bad row, or a rollout that does not exist, raises before anything is stored.
    Calling it again with the same rows stores nothing twice, if the token may read.
    """
    by_rollout: ByRollout = yield Compute(partial(_by_rollout, rows))
    ids: Ids | None = None
    stored: Ids = {}
    # An append token cannot look, so its ids are random.
    with ignoring("FORBIDDEN"):
        rollouts = yield from _find_rollouts(store, by_rollout)
        ids, earlier = yield Compute(partial(_name, by_rollout, rollouts))
        found = yield from _look_up(store, "records", "id", [own[-1] for own in earlier.values()], {"columns": "id"})
        stored = {rollout_id: own for rollout_id, own in earlier.items() if own[-1] in found}
    records: list[Outgoing] = yield Compute(partial(_records, by_rollout, ids, stored))
    if flush and not records:
        yield from flush_store(store)
    # A label is of no attempt, so the client neither sends its own nor takes one from the reply.
    tokens = yield from send_records(store, records, Membership(), flush=flush)
    yield from conflicts.check(store) if flush else conflicts.check_if_due(store)
    placed = {record.at: record.id for record in records}
    placed |= {one.at: id for key, own in stored.items() for one, id in zip(by_rollout[key], own, strict=True)}
    return {"ids": [placed[at] for at in sorted(placed)], "write_tokens": tokens}


def _by_rollout(rows: Any) -> ByRollout:
    by_rollout: dict[str, list[Annotation]] = {}
    for annotation in annotations_in(rows):
        by_rollout.setdefault(annotation.rollout_id, []).append(annotation)
    return by_rollout


def _find_rollouts(store: Store, by_rollout: ByRollout) -> Steps[dict[str, Any]]:
    """An annotation under a mistyped id would be a new rollout, and count in the stats."""
    options = {"columns": "num_records", "consistent": True}
    found = yield from _look_up(store, "trajectories", "rollout_id", list(by_rollout), options)
    if missing := [rollout_id for rollout_id in by_rollout if rollout_id not in found]:
        at, more = by_rollout[missing[0]][0].at, f", nor {len(missing) - 1} more of them" if missing[1:] else ""
        message = f"rows[{at}]: the store {store.name!r} has no rollout {missing[0]!r}{more}; check the ids"
        raise RolloutStoreError("NOT_FOUND", message, record=at)
    return found


def _look_up(store: Store, listing: Listing, key: str, ids: Sequence[str], options: Query) -> Steps[dict[str, Any]]:
    found: dict[str, Any] = {}
    for some in _in_requests(ids):
        page = yield from whole_page(store, listing, {"filters": {key: {"in": some}}, **options})
        found |= {item[key]: item for item in page[ITEMS[listing]]}
        # One seal covers every write that was acknowledged before the call.
        options = {**options, "consistent": None}
    return found


def _in_requests(ids: Sequence[str]) -> Iterator[list[str]]:
    some: list[str] = []
    size = 0
    for id in ids:
        length = len(to_json(id, "rollout_id")) + 1
        if some and size + length > IDS_BYTES:
            yield some
            some, size = [], 0
        some.append(id)
        size += length
    if some:
        yield some


def _name(by_rollout: ByRollout, rollouts: Mapping[str, Any]) -> tuple[Ids, Ids]:
    """The ids that the annotations get now, and those that they have if they are the rollout's last records."""
    ids: Ids = {}
    earlier: Ids = {}
    for rollout_id, own in by_rollout.items():
        position, count = rollouts[rollout_id]["position"], rollouts[rollout_id]["num_records"]
        said = to_json([rollout_id, position, [one.fields for one in own]], "rows")
        stem = f"annotation-{sha256(said.encode()).hexdigest()[:24]}"
        ids[rollout_id] = [f"{stem}-{count + nth}" for nth in range(len(own))]
        if count > len(own):
            earlier[rollout_id] = [f"{stem}-{count - len(own) + nth}" for nth in range(len(own))]
    return ids, earlier


def _records(by_rollout: ByRollout, ids: Ids | None, stored: Ids) -> list[Outgoing]:
    """A rollout's annotations lie together, so that one request has them all."""
    due = [
        (one, ids and ids[key][nth])
        for key, own in by_rollout.items()
        if key not in stored
        for nth, one in enumerate(own)
    ]
    records = (
        {"id": id, "rollout_id": one.rollout_id, "role": "grader", "sequence_order": LAST_IN_SEQUENCE, **one.fields}
        for one, id in due
    )
    return [prepare()._replace(at=one.at) for (one, _), (_, prepare) in zip(due, identify(records), strict=True)]
