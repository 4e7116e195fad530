"""The calls that fetch payloads in bulk, and as tensors."""

from collections.abc import Mapping, Sequence
from typing import Any

from .._errors import RolloutStoreError
from .._http.steps import Steps, side_by_side
from .._optional import require
from .._store import Store
from .calls import blob

# Few enough to fetch before their URLs expire.
IDS_AT_ONCE = 256


def fetch_payloads(store: Store, ids: Sequence[str], version: int) -> Steps[dict[str, bytes]]:
    """By the ids of their records, which that version shows."""
    payloads: dict[str, bytes] = {}
    for start in range(0, len(ids), IDS_AT_ONCE):
        some = list(ids[start : start + IDS_AT_ONCE])
        reply = yield from store._transport.post(f"{store._path}/query/payloads", {"ids": some, "as_of": version})
        signed = {payload["id"]: payload for payload in reply["payloads"]}
        bodies = yield from side_by_side(_fetch(store, id, version, signed.get(id)) for id in some)
        payloads.update(zip(some, bodies, strict=True))
    return payloads


def _fetch(store: Store, id: str, version: int, signed: Mapping[str, str] | None) -> Steps[bytes]:
    """A URL may expire, or its payload be erased or damaged. The blob route then has the bytes, or says why not."""
    try:
        if signed:
            return (yield from store._transport.download(signed["url"], signed["checksum"])).body
    except RolloutStoreError as error:
        if error.code == "OVERLOADED":
            raise
    query = {"id": id, "as_of": version}
    return (yield from store._transport.call("GET", f"{store._path}/records/-/blob", query, accept="*/*")).body


def tensors(store: Store, id: str | int) -> Steps[dict[str, Any] | None]:
    """A record's tensors, as numpy arrays by name; None if it has no payload."""
    require("numpy", "tensors")
    from .._tensors import decode

    payload = yield from blob(store, id)
    return None if payload is None else {name: array.copy() for name, array in decode(payload, str(id)).items()}
