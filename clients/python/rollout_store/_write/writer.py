import asyncio
import os
from collections.abc import Iterable
from copy import copy
from importlib import import_module
from typing import Any

from .._episode.delivery import Delivery
from .._episode.episode import Episode
from .._errors import RolloutStoreError, invalid, log, unsent
from .._http.blocking import load_lazy_parts, run
from .._limits import MIB
from .._membership import Membership
from .._optional import has_arrow
from .._store import Store
from . import conflicts
from .outbox import RETRIES, Outbox
from .outgoing import NewRecord, Outgoing, identify
from .parcels import Errors, Parcel

MAX_BUFFER_BYTES = 64 * MIB


class BackgroundWriter:
    """Sends in the background, and keeps what it cannot send in the spool, on disk.

    Once `close()` ends, every record is either stored or named in its error. A normal exit waits until each is stored
    or in the spool.
    """

    _creates_store = False

    def __init__(self, store: Store, max_buffer_bytes: int) -> None:
        if max_buffer_bytes < 0:
            raise invalid("max_buffer_bytes: expected 0 or more")
        # Here, and not on the writer's thread, which a fork or the exit could catch half way through an import.
        load_lazy_parts()
        if has_arrow():
            import_module(".arrow_body", __package__).load_lazy_parts()
        self._store = store
        self._max_buffer_bytes = max_buffer_bytes
        # By process. A forked child starts afresh: it has no thread, a lock may be held, and the parent sends.
        self._outboxes: dict[int, Outbox] = {}
        self._errors: dict[int, Errors] = {}
        self._is_closed = False
        if self._outbox.spool.names():
            self._outbox.put(None)

    def add(self, records: Iterable[NewRecord]) -> list[str]:
        """Copies and queues the records, and answers their ids. While the buffer is full it waits for the disk.

        A bad record is logged, left out, and named by `close()`. Once the writer has learnt that a rewind ended its
        attempt, this raises `FencedError`, until the store's `rejoin()`.
        """
        ids = self._queue(records)
        self._outbox.make_room()
        return ids

    def episode(self, **fields: Any) -> Episode:
        """As a store's, but leaving its block does not wait for the service. `close()` accounts for its records."""
        return Episode(Delivery(self, awaits_service=False), fields)

    def close(self) -> None:
        """Waits for everything queued. Raises `UnsentRecordsError` with each record that was not acknowledged.

        If the caller chose any id, this also seals, to warn of the records whose ids were taken.
        """
        self._is_closed = True
        outbox = self._outbox
        outbox.close(rounds=max(1, (self._store._transport.retries + 1) // (RETRIES + 1)))
        if not outbox.trouble:
            run(conflicts.check(self._store, seal=True))
        spooled = outbox.courier.account(outbox.trouble)
        if errors := spooled | self._errors.get(os.getpid(), {}):
            raise unsent(errors, str(outbox.spool.path) if spooled else None)

    def __enter__(self) -> "BackgroundWriter":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def _outbox(self) -> Outbox:
        pid = os.getpid()
        return self._outboxes.get(pid) or self._outboxes.setdefault(
            pid, Outbox(self._store, self._max_buffer_bytes, self._fail, self._creates_store)
        )

    def _queue(self, records: Iterable[NewRecord]) -> list[str]:
        membership = self._store._membership
        ids: list[str] = []
        prepared: list[Outgoing] = []
        for id, prepare in identify(records):
            ids.append(id)
            try:
                prepared.append(prepare())
            except RolloutStoreError as error:
                self._fail({id: copy(error)})
        self._require_open(ids, membership)
        self._put(prepared, membership)
        return ids

    def _require_open(self, ids: list[str], membership: Membership) -> None:
        if self._is_closed:
            raise invalid("This writer is closed; make a new one")
        if ids and membership.fence:
            raise unsent(dict.fromkeys(ids, RolloutStoreError("FENCED", membership.fence)))

    def _put(self, prepared: list[Outgoing], membership: Membership) -> Parcel | None:
        outbox = self._outbox
        if prepared and outbox.is_stuck():
            self._fail(dict.fromkeys((record.id for record in prepared), outbox.lost()))
        elif prepared:
            return outbox.put(Parcel(membership, prepared))
        return None

    def _fail(self, errors: Errors) -> None:
        self._errors.setdefault(os.getpid(), {}).update(errors)
        # Said now as well, since close() may be days away, or never come.
        log.error("%s", unsent(errors))


class AsyncBackgroundWriter:
    """A `BackgroundWriter` that waits without holding up the event loop. Use it in an `async with`."""

    def __init__(self, store: Store, max_buffer_bytes: int) -> None:
        self._writer = BackgroundWriter(store, max_buffer_bytes)
        # One task waits on a thread, and the others behind it. A thread each would use up the loop's executor.
        self._turn_to_wait = asyncio.Lock()

    async def add(self, records: Iterable[NewRecord]) -> list[str]:
        ids = self._writer._queue(records)
        if not self._writer._outbox.has_room():
            async with self._turn_to_wait:
                await asyncio.to_thread(self._writer._outbox.make_room)
        return ids

    def episode(self, **fields: Any) -> Episode:
        return self._writer.episode(**fields)

    async def close(self) -> None:
        await asyncio.to_thread(self._writer.close)

    async def __aenter__(self) -> "AsyncBackgroundWriter":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
