"""A store's episodes share one writer, so that thousands of them need two threads, and share their requests."""

from copy import copy
from typing import Any
from weakref import WeakKeyDictionary

from .._http.transport import Transport
from .._store import Store
from .._write.writer import MAX_BUFFER_BYTES, BackgroundWriter
from .delivery import Delivery
from .episode import Episode

# Not on the client, which must pickle. An idle writer has no thread, and goes when its client does.
_writers: WeakKeyDictionary[Transport, dict[str, BackgroundWriter]] = WeakKeyDictionary()


def episode(store: Store, **fields: Any) -> Episode:
    """Records an agent's calls as one rollout with these fields. Use it in a `with` or an `async with`.

    Leaving the block waits until its records are acknowledged or, in an outage, are in the spool.
    """
    writers = _writers.setdefault(store._transport, {})
    if store.name not in writers:
        # With the client's own transport, the writer would keep its key alive.
        own = Store(copy(store._transport), store.name, store._memberships)
        writers.setdefault(store.name, BackgroundWriter(own, MAX_BUFFER_BYTES))
    return Episode(Delivery(writers[store.name], awaits_service=True), fields)
