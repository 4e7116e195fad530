"""Following a listing's cursor. The server may answer with a short or empty page when it runs out of time."""

import sys
from collections.abc import Callable, Iterable
from math import ceil
from time import monotonic
from typing import Any, NamedTuple

from .._errors import RolloutStoreError
from .._http.steps import Items, Steps, Stream, T
from .._store import Store
from .._write.limits import MIB
from .pages import Listing, Page, Query, can_resume, read_page


class PageSizes(NamedTuple):
    first_limit: int
    max_limit: int
    target_bytes: int


# Just under what a reply can carry without a detour through the bucket.
WIDE = PageSizes(32, 20_000, 3 * MIB)
# Each page of rollouts may cost the server a pass over the whole run, which outweighs the detour.
ROLLOUTS = PageSizes(10_000, 500_000, 32 * MIB)


def stream(
    store: Store,
    listing: Listing,
    query: Query,
    limit: int | None,
    unpack: Callable[[Any], Iterable[T]],
    *,
    as_arrow: bool = False,
) -> Stream[T]:
    """To the end, or for `limit` items. Rollouts differ a thousandfold in size, so pages adapt."""
    sizes = ROLLOUTS if listing == "trajectories" else WIDE
    left, size = sys.maxsize if limit is None else limit, sizes.first_limit
    # Records and groups keep their places, so those follow a live run. A rollout can come to match behind the cursor.
    is_pinned = as_arrow or listing == "trajectories" or (listing == "records" and query["where"] is not None)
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
        yield Items(unpack(page.items))
        if not page.has_more or count == left:
            return
        query = _after(query, page, is_pinned)
        left -= count
        if count:
            size = max(1, min(sizes.max_limit, size * 8, count * sizes.target_bytes // page.size))


def whole_page(store: Store, listing: Listing, query: Query) -> Steps[Page]:
    """The page that `query` asks for, in as many requests as the server needs to fill it."""
    if not can_resume(listing, query):
        return (yield from read_page(store, listing, query))
    items: list[Any] = []
    limit, wait_secs, started_at = query.get("limit"), query.get("wait"), monotonic()
    while True:
        rest = None if limit is None else limit - len(items)
        page = yield from read_page(store, listing, {**query, "limit": rest})
        items += page.items
        is_full = page.is_full if query.get("shard") else limit is not None and len(items) >= limit
        if is_full or not page.has_more:
            return page._replace(items=items)
        query = _after(query, page, is_pinned=not wait_secs)
        if wait_secs:
            query = {**query, "wait": max(0, ceil(started_at + wait_secs - monotonic()))}


def _after(query: Query, page: Page, is_pinned: bool) -> Query:
    # One seal covers every write that was acknowledged before the call.
    moved = {**query, "offset" if query.get("order") else "from": page.next, "consistent": False}
    return {**moved, "as_of": page.version} if is_pinned and query["as_of"] is None else moved
