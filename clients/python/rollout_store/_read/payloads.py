"""The calls that fetch payloads in bulk, and as tensors."""

from collections.abc import Sequence
from typing import Any

from .._http.steps import Steps
from .._optional import require
from .._store import Store
from .calls import blob


def fetch_payloads(store: Store, ids: Sequence[str], version: int) -> Steps[dict[str, bytes]]:
    """By the ids of their records, which that version shows."""
    payloads = {}
    for id in ids:
        query = {"id": id, "as_of": version}
        payloads[id] = (
            yield from store._transport.call("GET", f"{store._path}/records/-/blob", query, accept="*/*")
        ).body
    return payloads


def tensors(store: Store, id: str | int) -> Steps[dict[str, Any] | None]:
    """A record's tensors, as numpy arrays by name; None if it has no payload."""
    require("numpy", "tensors")
    from .._tensors import decode

    payload = yield from blob(store, id)
    return None if payload is None else {name: array.copy() for name, array in decode(payload, str(id)).items()}
