"""The calls that look after a store, and those on the service as a whole."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, cast

from . import shapes
from ._errors import ErrorCode, RolloutStoreError, invalid
from ._http.steps import Steps
from ._http.transport import JSON_TYPE, Transport, decode_json
from ._limits import ERASE_ROLLOUTS, STORES_AT_ONCE
from ._membership import Memberships
from ._read.incoming import revive_time
from ._spool.folder import Spool
from ._store import Store, store_path
from ._values import id_text, id_texts, to_json
from ._write import conflicts

# None is a value, which removes the config.
UNCHANGED: Any = ...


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


def create_store(service: Service, name: str, exist_ok: bool, config: Any, tags: Iterable[str] | None) -> Steps[None]:
    config, tags = UNCHANGED if config is None else config, _tag_list(tags, "tags")
    body = _body(config, name=name, tags=tags)
    done_if: ErrorCode | None = None if exist_ok else "ALREADY_EXISTS"
    try:
        yield from service._transport.call("POST", "/rollouts", body=body, content_type=JSON_TYPE, done_if=done_if)
        # A store that may have been there all along keeps its attempt, or a fenced worker would get in by opening it.
        service._memberships.pop(name, None)
        return
    except RolloutStoreError as error:
        if not (exist_ok and error.code == "ALREADY_EXISTS"):
            raise
    if config is not UNCHANGED or tags:
        yield from update(Store(service._transport, name, {}), config=config, add_tags=tags)


def list_stores(
    service: Service, *, tag: str | Iterable[str] | None = None, search: str | None = None
) -> Steps[list[shapes.StoreEntry]]:
    """In natural order. They have every `tag`, and each word of `search` within their name or a tag."""
    return _list(service, "/rollouts", tag, search)


def list_runs(
    service: Service, *, tag: str | Iterable[str] | None = None, search: str | None = None
) -> Steps[list[shapes.RunEntry]]:
    """The same stores as `list_stores`, each with its counts, its last step and the reward there."""
    return _list(service, "/runs", tag, search)


def _list(service: Service, path: str, tag: str | Iterable[str] | None, search: str | None) -> Steps[list[Any]]:
    query = {"tag": [tag] if isinstance(tag, str) else _tag_list(tag, "tag"), "search": search, "limit": STORES_AT_ONCE}
    page = yield from service._transport.get(path, query)
    stores: list[Any] = page["stores"]
    while "next" in page:
        page = yield from service._transport.get(path, {**query, "from": page["next"]})
        stores += page["stores"]
    return stores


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
    """Its version, attempt, tags and config."""
    return store._transport.get(store._path)


def standing(store: Store) -> Steps[shapes.StoreInfo]:
    """Its version and attempt. It leaves out the config, which may be large."""
    return store._transport.get(store._path, {"config": "false"})


def update(
    store: Store,
    *,
    config: Any = UNCHANGED,
    merge_config: Mapping[str, Any] | None = None,
    tags: Iterable[str] | None = None,
    add_tags: Iterable[str] | None = None,
    remove_tags: Iterable[str] | None = None,
    if_attempt: int | None = None,
) -> Steps[shapes.StoreInfo]:
    """Changes the config and the tags, all or nothing. `config` and `tags` take the place of all that the store had.

    `merge_config` sets some keys, and leaves the others. It raises if a rewind has ended the attempt `if_attempt`.
    """
    lists = {"tags": tags, "add_tags": add_tags, "remove_tags": remove_tags}
    given = {name: _tag_list(value, name) for name, value in lists.items()}
    body = _body(config, merge_config=merge_config, if_attempt=if_attempt, **given)
    reply = yield from store._transport.call("PATCH", store._path, body=body, content_type=JSON_TYPE)
    return cast(shapes.StoreInfo, decode_json(reply.body))


def _body(config: Any, **others: object) -> bytes:
    given = {name: value for name, value in others.items() if value is not None}
    return to_json(given if config is UNCHANGED else {**given, "config": config}, "body").encode()


def _tag_list(tags: Iterable[str] | None, place: str) -> list[str] | None:
    if isinstance(tags, str):
        raise invalid(f"{place}: expected a list of tags, found one; put it in a list")
    return None if tags is None else list(tags)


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
