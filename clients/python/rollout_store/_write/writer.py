import asyncio
import os
import threading
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from importlib import import_module
from typing import NamedTuple

from .._errors import RolloutStoreError, UnsentRecordsError, invalid, log, unsent
from .._http.blocking import load_lazy_parts, run
from .._membership import Membership
from .._optional import has_arrow
from .._store import Store
from .limits import MIB
from .outgoing import NewRecord, Outgoing, bytes_of, identify, prepare
from .sender import send_records

MAX_BUFFER_BYTES = 64 * MIB


class _Batch(NamedTuple):
    records: list[Outgoing]
    membership: Membership
    done: threading.Event


@dataclass
class _Buffer:
    changed: threading.Condition = field(default_factory=threading.Condition)
    waiting: deque[_Batch] = field(default_factory=deque)
    # Of the waiting records, and of those under way.
    unsent_bytes: int = 0
    is_sending: bool = False
    errors: dict[str, RolloutStoreError] = field(default_factory=dict)


class BackgroundWriter:
    """Sends in the background. Once `close()` ends, every record is either stored or named in its error.

    Its thread lives only while there is something to send, and is no daemon, so a normal exit waits for it.
    """

    def __init__(self, store: Store, max_buffer_bytes: int) -> None:
        if max_buffer_bytes < 0:
            raise invalid("max_buffer_bytes: expected 0 or more")
        # Here, and not on the writer's thread, which a fork or the exit could catch half way through an import.
        load_lazy_parts()
        if has_arrow():
            import_module(".arrow_body", __package__).load_lazy_parts()
        self._store = store
        self._max_buffer_bytes = max_buffer_bytes
        self._buffers: dict[int, _Buffer] = {}
        self._is_closed = False

    def add(self, records: Iterable[NewRecord]) -> list[str]:
        """Copies and queues the records, and answers their ids. It waits only while the buffer is full.

        A bad record is logged, left out, and named by `close()`. Once the writer has learnt that a rewind ended its
        attempt, this raises `FencedError`, until the store's `rejoin()`.
        """
        ids = self._queue(records)
        self._wait_for_room()
        return ids

    def close(self) -> None:
        """Waits for everything queued. Raises `UnsentRecordsError` with each record that was not acknowledged.

        If the caller chose any id, this also seals, to warn of the records whose ids were taken.
        """
        buffer = self._buffer()
        with buffer.changed:
            self._is_closed = True
        self._wait_until_sent()
        run(self._store._unchecked.check(seal=True))
        if buffer.errors:
            raise unsent(buffer.errors)

    def __enter__(self) -> "BackgroundWriter":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _queue(self, records: Iterable[NewRecord]) -> list[str]:
        membership = self._store._membership
        ids: list[str] = []
        prepared: list[Outgoing] = []
        for identified in identify(records):
            ids.append(identified.id)
            try:
                prepared.append(prepare(identified))
            except RolloutStoreError as error:
                self._skip(identified.id, error)
        buffer = self._buffer()
        with buffer.changed:
            if self._is_closed:
                raise invalid("This writer is closed; make a new one")
            if ids and membership.fence:
                raise unsent(dict.fromkeys(ids, RolloutStoreError("FENCED", membership.fence)))
            # A thread that starts during the exit would be refused, or not waited for.
            sends_here = not buffer.is_sending and not threading.main_thread().is_alive()
            if not buffer.is_sending and not sends_here:
                threading.Thread(target=self._drain, name="rollout-store-writer", daemon=False).start()
            buffer.is_sending = True
            if not buffer.waiting or buffer.waiting[-1].membership is not membership:
                buffer.waiting.append(_Batch([], membership, membership.note_queued()))
            buffer.waiting[-1].records.extend(prepared)
            buffer.unsent_bytes += bytes_of(prepared)
        if sends_here:
            self._drain()
        return ids

    def _has_room(self) -> bool:
        return self._buffer().unsent_bytes <= self._max_buffer_bytes

    def _wait_for_room(self) -> None:
        buffer = self._buffer()
        with buffer.changed:
            buffer.changed.wait_for(self._has_room)

    def _wait_until_sent(self, timeout_secs: float | None = None) -> bool:
        buffer = self._buffer()
        with buffer.changed:
            return buffer.changed.wait_for(lambda: not buffer.is_sending, timeout_secs)

    def _buffer(self) -> _Buffer:
        """A forked child starts afresh: it has no thread, the lock may be held, and the parent sends the queue."""
        return self._buffers.setdefault(os.getpid(), _Buffer())

    def _drain(self) -> None:
        """Whatever arrives while one batch is under way goes out together as the next."""
        buffer = self._buffer()
        while True:
            with buffer.changed:
                buffer.is_sending = bool(buffer.waiting)
                buffer.changed.notify_all()
                if not buffer.waiting:
                    return
                records, membership, done = buffer.waiting.popleft()
            try:
                if records and membership.fence:
                    self._fail({record.id: RolloutStoreError("FENCED", membership.fence) for record in records})
                elif records:
                    self._send(records, membership)
            except UnsentRecordsError as error:
                self._fail(error.errors)
            except Exception as error:
                # If this thread died, add() and close() would wait for ever.
                reason = RolloutStoreError("INTERNAL", f"Sending failed with {error!r}")
                self._fail({record.id: reason for record in records})
            with buffer.changed:
                buffer.unsent_bytes -= bytes_of(records)
            membership.note_done(done)

    def _send(self, records: list[Outgoing], membership: Membership) -> None:
        run(send_records(self._store, records, membership, skip=self._skip))
        run(self._store._unchecked.check_if_due())

    def _skip(self, id: str, error: RolloutStoreError) -> None:
        # A copy, since the original's traceback would keep the record's memory.
        self._fail({id: RolloutStoreError(error.code, str(error), record=error.record)})

    def _fail(self, errors: dict[str, RolloutStoreError]) -> None:
        buffer = self._buffer()
        with buffer.changed:
            buffer.errors.update(errors)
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
        if not self._writer._has_room():
            async with self._turn_to_wait:
                await asyncio.to_thread(self._writer._wait_for_room)
        return ids

    async def close(self) -> None:
        await asyncio.to_thread(self._writer.close)

    async def __aenter__(self) -> "AsyncBackgroundWriter":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
