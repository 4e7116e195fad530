"""The calls that look after a store, and those on the service as a whole."""

from collections.abc import Iterable
from contextlib import nullcontext
from typing import Literal, cast

from . import shapes
from ._errors import ErrorCode, RolloutStoreError, ignoring
from ._http.steps import Steps
from ._http.transport import JSON_TYPE, Transport, json_body
from ._limits import ERASE_ROLLOUTS
from ._membership import Memberships
from ._read.incoming import revive_time
from ._spool.folder import Spool
from ._store import Store, store_path
from ._values import id_text, id_texts
from ._write import conflicts


class Service:
    def __init__(
        self,
        url: str | None = None,
        *,
        token: str | None = None,
        retries: int = 10,
        timeout_secs: float = 120,
        ca_file: str | None = None,
    ) -> None:
        self._transport = Transport(url, token, retries, timeout_secs, ca_file)
        self._memberships: Memberships = {}


def create_store(service: Service, name: str, exist_ok: bool) -> Steps[None]:
    body = json_body({"name": name})
    done_if: ErrorCode | None = None if exist_ok else "ALREADY_EXISTS"
    with ignoring("ALREADY_EXISTS") if exist_ok else nullcontext():
        yield from service._transport.call("POST", "/rollouts", body=body, content_type=JSON_TYPE, done_if=done_if)
        # A store that may have been there all along keeps its attempt, or a fenced worker would get in by opening it.
        service._memberships.pop(name, None)


def list_stores(service: Service) -> Steps[list[shapes.StoreEntry]]:
    return cast(list[shapes.StoreEntry], (yield from service._transport.get("/rollouts"))["stores"])


def delete_store(service: Service, name: str) -> Steps[shapes.DeleteResult]:
    """Frees the name at once, and says within how long cleanup removes the bytes."""
    reply = yield from service._transport.call("DELETE", store_path(name), done_if="NOT_FOUND")
    service._memberships.pop(name, None)
    # Or it would be sent to the next store of this name.
    spool = Spool(service._transport.url, name)
    for entry in spool.names():
        spool.set_aside(entry, RolloutStoreError("NOT_FOUND", "Its store was deleted"))
    secs = reply.headers.get("purge-within-secs")
    return {} if secs is None else {"purge_within_secs": None if secs == "never" else float(secs)}


def purge_store(service: Service, name: str) -> Steps[shapes.PurgeResult]:
    """Removes the bytes of the deleted stores of this name now. It never touches a live one."""
    purged_stores = 0
    while True:
        result = yield from service._transport.post(f"{store_path(name)}/purge")
        purged_stores = max(purged_stores, result["purged_stores"])
        if result["complete"]:
            return {"purged_stores": purged_stores, "complete": True}


def create_token(
    service: Service,
    access: Literal["read", "write", "append"],
    stores: str,
    *,
    ttl_secs: int,
    rollouts: str | int | None = None,
) -> Steps[shapes.Token]:
    """A token for one store, or for a prefix that ends in `*`. It takes the admin token to make one.

    `rollouts`, an id or such a prefix, limits an append token to those rollouts.
    """
    scope = {} if rollouts is None else {"rollouts": id_text(rollouts, "rollouts")}
    reply = yield from service._transport.post(
        "/tokens", {"access": access, "stores": stores, "ttl_secs": ttl_secs, **scope}
    )
    return {"token": reply["token"], "expires_at": revive_time(reply["expires_at"])}


def info(store: Store) -> Steps[shapes.StoreInfo]:
    return store._transport.get(store._path)


def observe(store: Store) -> Steps[shapes.Observation]:
    return store._transport.get(f"{store._path}/observe")


def cleanup(store: Store) -> Steps[shapes.CleanupResult]:
    """Seals, merges and sweeps. Call again while `complete` is false."""
    result: shapes.CleanupResult = yield from store._transport.post(f"{store._path}/cleanup")
    yield from conflicts.check(store)
    return result


def erase(
    store: Store, rollout_ids: Iterable[str | int] | None = None, *, before: int | None = None, dry_run: bool = False
) -> Steps[shapes.EraseResult]:
    """Removes whole rollouts from every version and for good: those named, or those that began below a position."""
    ids = id_texts(rollout_ids, "rollout_ids")
    path, options = f"{store._path}/erase", {"before": before, "dry_run": dry_run}
    if not ids:
        return cast(shapes.EraseResult, (yield from store._transport.post(path, {**options, "rollout_ids": ids})))
    erased_rows = 0
    for at in range(0, len(ids), ERASE_ROLLOUTS):
        reply = yield from store._transport.post(path, {**options, "rollout_ids": ids[at : at + ERASE_ROLLOUTS]})
        erased_rows += reply["erased_rows"]
    return {"erased_rows": erased_rows}
