"""The calls that read. Their options are those of the service's routes, as `shapes` lists them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .. import shapes
from .._errors import ignoring, invalid
from .._http.steps import Steps, Stream
from .._optional import require
from .._store import Store
from .._values import id_text
from .incoming import revive_record
from .pages import query_of
from .paging import stream, whole_page

if TYPE_CHECKING:
    from typing_extensions import Unpack


def get(store: Store, id: str | int, **options: Unpack[shapes.ReadOptions]) -> Steps[shapes.RolloutRecord | None]:
    """The record with this id; None if there is none."""
    query = query_of(options, shapes.ReadOptions, id=id_text(id, "id"))
    record = (yield from store._transport.get(f"{store._path}/records/-", query))["record"]
    return None if record is None else revive_record(record)


def blob(store: Store, id: str | int) -> Steps[bytes | None]:
    """A record's payload; None if it has none."""
    with ignoring("NOT_FOUND"):
        query = {"id": id_text(id, "id")}
        return (yield from store._transport.call("GET", f"{store._path}/records/-/blob", query, accept="*/*")).body
    # A missing store is a 404 too, and is an error.
    yield from store._transport.get(store._path)
    return None


def trajectory(
    store: Store, rollout_id: str | int, **options: Unpack[shapes.ReadOptions]
) -> Steps[list[shapes.RolloutRecord]]:
    """A rollout's records, in the order of `sequence_order`."""
    query = query_of(options, shapes.ReadOptions, rollout_id=id_text(rollout_id, "rollout_id"))
    reply = yield from store._transport.get(f"{store._path}/trajectories/-", query)
    return [revive_record(record) for record in reply["records"]]


def list_records(store: Store, **options: Unpack[shapes.ListOptions]) -> Steps[shapes.RecordList]:
    """One page of records. Pass its `next` as `from_` to go on."""
    return whole_page(store, "records", query_of(options, shapes.ListOptions))


def records(store: Store, **options: Unpack[shapes.ListOptions]) -> Stream[shapes.RolloutRecord]:
    """Every matching record, a page at a time."""
    return stream(store, "records", query_of(options, shapes.ListOptions))


def records_arrow(store: Store, **options: Unpack[shapes.ListOptions]) -> Stream[Any]:
    """Every matching record of one version, as Arrow, a page at a time."""
    require("pyarrow", "records_arrow")
    return stream(store, "records", query_of(options, shapes.ListOptions), as_arrow=True)


def list_rollouts(store: Store, **options: Unpack[shapes.RolloutOptions]) -> Steps[shapes.RolloutList]:
    """One page of rollouts, by position or in an `order` such as "-reward". Pass its `next` as `from_` to go on."""
    return whole_page(store, "trajectories", query_of(options, shapes.RolloutOptions))


def rollouts(store: Store, **options: Unpack[shapes.RolloutOptions]) -> Stream[shapes.RolloutRow]:
    """Every matching rollout of one version, a page at a time."""
    return stream(store, "trajectories", query_of(options, shapes.RolloutOptions))


def rollouts_arrow(store: Store, **options: Unpack[shapes.RolloutOptions]) -> Stream[Any]:
    """Every matching rollout of one version, as Arrow, a page at a time."""
    require("pyarrow", "rollouts_arrow")
    return stream(store, "trajectories", query_of(options, shapes.RolloutOptions), as_arrow=True)


def list_groups(store: Store, size: int, **options: Unpack[shapes.GroupOptions]) -> Steps[shapes.GroupList]:
    """One page of the groups that have `size` rewarded rollouts. Save its `next` with your checkpoint.

    It waits up to `wait_secs` (20 at most) for `limit` groups. `shard=(rank, world)` takes one rank's share of them.
    """
    return whole_page(store, "groups", query_of(options, shapes.GroupOptions, size=size))


def groups(store: Store, size: int, **options: Unpack[shapes.GroupOptions]) -> Stream[shapes.Group]:
    """Every complete group, a page at a time. To resume after one, pass its `completed_at + 1` as `from_`."""
    query = query_of(options, shapes.GroupOptions, size=size)
    if "shard" in query or "wait" in query:
        raise invalid("shard and wait_secs apply to one page of a fixed size; use list_groups, with a limit")
    return stream(store, "groups", query)


def stats(
    store: Store, by: str | Sequence[str] = "step", **options: Unpack[shapes.StatsOptions]
) -> Steps[list[shapes.StatsRow]]:
    """Rewards, metrics and counts for each value of `by`: a column such as "step", a list of them, or "group"."""
    page = yield from whole_page(store, "stats", query_of(options, shapes.StatsOptions, by=by))
    rows: list[shapes.StatsRow] = page["rows"]
    return rows
