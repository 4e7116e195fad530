"""One page of a listing, as JSON or as Arrow."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from .._errors import RolloutStoreError
from .._http.steps import Steps
from .._http.transport import ARROW_TYPE, JSON_TYPE, decode_json, json_body, query_text
from .._store import Store

Columns = Sequence[str] | None
Filters = Mapping[str, object] | None
Query = Mapping[str, Any]
Listing = Literal["records", "trajectories", "groups", "stats"]

# API Gateway takes 10,240 bytes for the request line and the headers together.
MAX_QUERY_BYTES = 6000
_ITEMS = {"records": "records", "trajectories": "rollouts", "groups": "groups", "stats": "rows"}
_CURSOR = (b"next", b"has_more", b"version", b"is_full")


class Page(NamedTuple):
    # A list of dicts, or a pyarrow table.
    items: Any
    next: Any
    has_more: bool
    version: int
    size: int
    # Of a shard: whether its page has `limit` groups. The shard may be empty even so.
    is_full: bool


def common_query(
    filters: Filters, where: Filters, columns: Columns, as_of: int | None, consistent: bool, **rest: object
) -> dict[str, Any]:
    names = columns if columns is None or isinstance(columns, str) else ",".join(columns)
    from_ = rest.pop("from_", None)
    shared = {"filters": filters, "where": where, "columns": names, "as_of": as_of, "consistent": consistent}
    return {**shared, "from": from_, **rest}


def can_resume(listing: Listing, query: Query) -> bool:
    """An offset would be counted again, and an order needs every row. `lib/shapes/partial.ts` has the same rule."""
    if query.get("offset") or query.get("order"):
        return False
    return listing != "stats" or (query["limit"] is None and query["by"].split(",")[0] == "step")


def read_page(store: Store, listing: Listing, query: Query, *, as_arrow: bool = False) -> Steps[Page]:
    """If the read can be resumed, the server may cut the page short, even to nothing."""
    query = {"partial": can_resume(listing, query), **query}
    transport, accept = store._transport, ARROW_TYPE if as_arrow else JSON_TYPE
    if len(query_text(query)) <= MAX_QUERY_BYTES:
        sent = transport.call("GET", f"{store._path}/{listing}", query, accept=accept)
    else:
        path = f"{store._path}/query/{listing}"
        sent = transport.call("POST", path, body=json_body(query), content_type=JSON_TYPE, accept=accept)
    body = (yield from sent).body
    if as_arrow:
        return _arrow_page(body)
    reply = decode_json(body)
    return _page(reply[_ITEMS[listing]], reply, body)


def _page(items: Any, reply: Mapping[str, Any], body: bytes) -> Page:
    return Page(items, reply["next"], reply["has_more"], reply["version"], len(body), reply.get("is_full", False))


def _arrow_page(body: bytes) -> Page:
    import pyarrow as pa

    try:
        table = pa.ipc.open_stream(body).read_all()
    except (pa.ArrowInvalid, OSError):
        raise RolloutStoreError("INTERNAL", f"The reply {body[:80]!r} is not Arrow; check ROLLOUT_URL") from None
    said = {name.decode(): decode_json(value) for name, value in table.schema.metadata.items() if name in _CURSOR}
    return _page(table.replace_schema_metadata({"version": str(said["version"])}), said, body)
