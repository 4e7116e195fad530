"""The calls that read groups."""

from .. import shapes
from .._errors import invalid
from .._http.steps import Steps, Stream
from .._store import Store
from .incoming import revive_group
from .pages import Columns, Filters, common_query
from .paging import stream, whole_page


def list_groups(
    store: Store,
    size: int,
    *,
    incomplete: bool = False,
    filters: Filters = None,
    where: Filters = None,
    columns: Columns = None,
    from_: int = 0,
    limit: int | None = None,
    skip_flat: bool = False,
    wait_secs: int | None = None,
    shard: tuple[int, int] | None = None,
    as_of: int | None = None,
    consistent: bool = False,
) -> Steps[shapes.GroupList]:
    """One page of the groups that have `size` rewarded rollouts. Save its `next` with your checkpoint.

    It waits up to `wait_secs` (20 at most) for `limit` groups. `shard=(rank, world)` takes one rank's share of them.
    """
    query = common_query(filters, where, columns, as_of, consistent, from_=from_, size=size, incomplete=incomplete)
    query |= {"limit": limit, "skip_flat": skip_flat, "wait": wait_secs, "shard": shard and f"{shard[0]}/{shard[1]}"}
    if shard:
        check_shard(shard, limit)
    page = yield from whole_page(store, "groups", query)
    found = [revive_group(group) for group in page.items]
    listed: shapes.GroupList = {"groups": found, "next": page.next, "has_more": page.has_more, "version": page.version}
    if shard:
        listed["is_full"] = page.is_full
    return listed


def groups(
    store: Store,
    size: int,
    *,
    incomplete: bool = False,
    filters: Filters = None,
    where: Filters = None,
    columns: Columns = None,
    from_: int = 0,
    limit: int | None = None,
    skip_flat: bool = False,
    as_of: int | None = None,
    consistent: bool = False,
) -> Stream[shapes.Group]:
    """Every complete group, a page at a time. To resume after one, pass its `completed_at + 1` as `from_`."""
    query = common_query(filters, where, columns, as_of, consistent, from_=from_, size=size, incomplete=incomplete)
    return stream(store, "groups", {**query, "skip_flat": skip_flat}, limit, lambda items: map(revive_group, items))


def check_shard(shard: tuple[int, int], limit: int | None) -> None:
    """With more ranks than groups, some would never get any."""
    rank, world = shard
    if not 0 <= rank < world <= (limit or 0):
        raise invalid(f"shard: expected (rank, world) with 0 <= rank < world <= limit, found {shard} and limit {limit}")
