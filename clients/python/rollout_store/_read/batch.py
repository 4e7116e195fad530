"""The call that waits for a page of groups, and gives it as a trainer's arrays."""

from collections.abc import Mapping, Sequence
from functools import partial
from math import ceil, inf, isnan
from time import monotonic
from typing import Any

from .._admin import standing
from .._attempts import attempt_at
from .._errors import RolloutStoreError, invalid, log
from .._fields import is_rollout_column
from .._http.steps import Compute, Pause, Steps
from .._limits import GROUP_WAIT_SECS
from .._optional import has_arrow, require
from .._store import Store
from .calls import list_rollouts
from .pages import Page, Query, read_page
from .payloads import fetch_payloads

# A wrong size, or a `where` that nothing passes, looks just like slow workers.
LONG_WAIT_SECS = 300.0
TRAINING_COLUMNS = ("input_tokens", "output_tokens", "output_logprobs", "loss_mask")


def batch(
    store: Store,
    size: int,
    limit: int,
    *,
    from_: int = 0,
    columns: Sequence[str] = TRAINING_COLUMNS,
    where: Mapping[str, object] | None = None,
    filters: Mapping[str, object] | None = None,
    skip_flat: bool = False,
    shard: tuple[int, int] = (0, 1),
    pad_token_id: int = 0,
    packed: bool = False,
    failed: bool = False,
    timeout_secs: float | None = None,
) -> Steps[dict[str, Any]]:
    """Waits for `limit` groups of `size`, and answers them as numpy arrays with a row for each sequence.

    `input_tokens` is a sequence's first prompt, and `output_tokens` all that follows. Each list or tensor among
    `columns` is padded on the right, and `batch["lengths"][column]` has the lengths. With `packed` the rows lie end to
    end, from `batch["offsets"][column]` on. Each row also has its rollout's `reward`, `group` (0, 1, ...),
    `group_reward_mean`, `group_reward_std` and `rollout_id`. Save `next`, `version` and `attempt` with a checkpoint.
    Excluded rollouts are left out, and so are those whose reward is NaN, unless `failed`. With `shard=(rank, world)`
    the ranks share the `limit` groups, and all get the same `next`. After `timeout_secs` it raises `TimeoutError`, and
    no group is used up.
    """
    require("numpy", "batch")
    from .._tensors import BATCH_KEYS, is_tensor_name
    from .alignment import COLUMNS_TO_LINE_UP
    from .members import members_of
    from .padding import Layout

    # With more ranks than groups, some would never get any.
    if not 0 <= shard[0] < shard[1] <= limit:
        raise invalid(f"shard: expected (rank, world) with 0 <= rank < world <= limit, found {shard} and limit {limit}")
    asked = columns.split(",") if isinstance(columns, str) else columns
    names = [name for name in asked if name not in ("rollout_id", "reward", *BATCH_KEYS)]
    of_rollouts = [name for name in names if is_rollout_column(name)]
    of_records = ["tensor_shapes" if is_tensor_name(name) else name for name in names if name not in of_rollouts]
    to_read = ",".join(dict.fromkeys([*of_records, *COLUMNS_TO_LINE_UP]))
    query = {"filters": filters, "where": where, "columns": to_read, "from": from_, "size": size, "limit": limit}
    pages = yield from _full_page(store, {**query, "skip_flat": skip_flat}, shard, timeout_secs)
    members = yield Compute(partial(members_of, [page.items for page in pages]))
    members = [member for member in members if failed or not isnan(member.reward or 0)]
    cursor, version = pages[0].cursor["next"], max(page.cursor["version"] for page in pages)
    # The members have copies.
    del pages
    rows = yield from _rows(store, members, of_rollouts, version)
    layout = yield Compute(partial(Layout, members, names))
    payloads = yield from fetch_payloads(store, layout.payload_ids, version)
    arrays = yield Compute(partial(layout.arrays, rows, payloads, pad_token_id, packed))
    return {
        **arrays,
        "next": cursor,
        "version": version,
        "attempt": (yield from attempt_at(store, version)),
    }


def _full_page(store: Store, query: Query, shard: tuple[int, int], timeout_secs: float | None) -> Steps[list[Page]]:
    size, limit, from_ = query["size"], query["limit"], query["from"]
    started_at, warn_after_secs = monotonic(), LONG_WAIT_SECS
    ends_at = started_at + (inf if timeout_secs is None else timeout_secs)
    while True:
        wait_secs = ceil(max(0, min(GROUP_WAIT_SECS, store._transport.timeout_secs / 2, ends_at - monotonic())))
        pages = yield from _share(store, {**query, "wait": wait_secs}, *shard)
        if pages[0].cursor["is_full"]:
            return pages
        if monotonic() >= ends_at:
            raise TimeoutError(f"The store {store.name!r} had fewer than {limit} groups of {size} from {from_} on")
        if (waited_secs := monotonic() - started_at) >= warn_after_secs:
            warn_after_secs = 2 * waited_secs
            log.warning(
                "batch has waited %d s for %d groups of %d in %r, from %s on. If workers are writing, check the size, "
                "where and skip_flat; list_groups(%d, incomplete=True) shows the groups that lack rewards",
                *(waited_secs, limit, size, store.name, from_, size),
            )
        query = {**query, "from": pages[0].cursor["next"]}
        if not pages[0].cursor["has_more"]:
            yield Pause(0.05)


def _share(store: Store, query: Query, rank: int, world: int) -> Steps[list[Page]]:
    """A share that is too large for one reply is read as the shares of two ranks in a world of twice the size."""
    try:
        return [(yield from read_page(store, "groups", {**query, "shard": f"{rank}/{world}"}, as_arrow=has_arrow()))]
    except RolloutStoreError as error:
        if error.code != "TOO_LARGE" or error.timed_out or rank + world >= query["limit"]:
            raise
    # Current values choose the page of a lone reader, and its halves get the same page only with `as_of`. The page
    # that several ranks share is chosen by the values at completion, and only without it.
    if world == 1:
        query = {**query, "wait": None, "as_of": (yield from standing(store))["version"]}
    while True:
        first = yield from _share(store, query, rank, 2 * world)
        if not first[0].cursor["is_full"]:
            return first
        # Not partial: a half that ran out of time would come back empty, and its groups would be skipped.
        second = yield from _share(store, {**query, "wait": None, "partial": False}, rank + world, 2 * world)
        # A rewind between the two makes them halves of different pages.
        if second[0].cursor["is_full"] and second[0].cursor["next"] == first[0].cursor["next"]:
            return first + second


def _rows(store: Store, members: Sequence[Any], columns: Sequence[str], version: int) -> Steps[dict[str, Any]]:
    """The server folds a rollout's own columns, so that they are the same here as in every list."""
    if not (members and columns):
        return {}
    where = {"rollout_id": {"in": [member.rollout_id for member in members]}}
    first = min(record["position"] for member in members for record in member.records)
    page = yield from list_rollouts(store, where=where, columns=columns, from_=first, as_of=version)
    return {row["rollout_id"]: row for row in page["rollouts"]}
