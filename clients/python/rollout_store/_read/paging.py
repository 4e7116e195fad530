"""Following a list's cursor: pass `next` back as `from`."""

import sys
from collections.abc import Callable
from math import ceil
from time import monotonic
from typing import Any, NamedTuple

from .._errors import RolloutStoreError
from .._http.steps import Items, Steps, Stream
from .._limits import MIB
from .._store import Store
from .incoming import revive_group, revive_record, revive_rollout
from .pages import ITEMS, Listing, Page, Query, read_page


class PageSizes(NamedTuple):
    first_limit: int
    max_limit: int
    target_bytes: int


# Just under what a reply can carry without a detour through the bucket.
WIDE = PageSizes(32, 20_000, 3 * MIB)
# Each page of rollouts may cost the server a pass over the whole run, which outweighs the detour.
ROLLOUTS = PageSizes(10_000, 500_000, 32 * MIB)

_REVIVE: dict[Listing, Callable[[Any], Any]] = {
    "records": revive_record,
    "trajectories": revive_rollout,
    "groups": revive_group,
    "stats": dict,
}


def stream(store: Store, listing: Listing, query: Query, *, as_arrow: bool = False) -> Stream[Any]:
    """To the end, or for `limit` items. Rollouts differ a thousandfold in size, so pages adapt."""
    sizes = ROLLOUTS if listing == "trajectories" else WIDE
    left, size = query.get("limit", sys.maxsize), sizes.first_limit
    # Records and groups keep their places, so those follow a live run. A rollout can come to match behind the cursor.
    is_pinned = as_arrow or listing == "trajectories" or (listing == "records" and "where" in query)
    # Arrow needs a page even for a limit of 0, which has its schema.
    while left != 0 or as_arrow:
        asked = min(size, left)
        try:
            page = yield from read_page(store, listing, {**query, "limit": asked}, as_arrow=as_arrow)
        except RolloutStoreError as error:
            if error.code != "TOO_LARGE" or error.timed_out or asked == 1:
                raise
            size = max(1, asked // 4)
            continue
        count = len(page.items)
        yield Items([page.items] if as_arrow else map(_REVIVE[listing], page.items))
        if not page.cursor["has_more"] or count == left:
            return
        query = _after(query, page, is_pinned)
        left -= count
        if count:
            size = max(1, min(sizes.max_limit, size * 8, count * sizes.target_bytes // page.size))


def whole_page(store: Store, listing: Listing, query: Query) -> Steps[Any]:
    """The page that `query` asks for, in as many requests as the server needs to fill it."""
    items: list[Any] = []
    limit, wait_secs, started_at = query.get("limit"), query.get("wait"), monotonic()
    while True:
        page = yield from read_page(store, listing, {**query, "limit": None if limit is None else limit - len(items)})
        items += map(_REVIVE[listing], page.items)
        if page.cursor.get("is_full", limit is not None and len(items) >= limit) or not page.cursor["has_more"]:
            return {ITEMS[listing]: items, **page.cursor}
        query = _after(query, page, is_pinned=not wait_secs)
        if wait_secs:
            query = {**query, "wait": max(0, ceil(started_at + wait_secs - monotonic()))}


def _after(query: Query, page: Page, is_pinned: bool) -> Query:
    # One seal covers every write that was acknowledged before the call, and the cursor is past the offset.
    moved = {**query, "from": page.cursor["next"], "consistent": None, "offset": None}
    return {"as_of": page.cursor["version"], **moved} if is_pinned else moved
