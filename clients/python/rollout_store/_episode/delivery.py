"""One episode's records on their way through a background writer, all in the attempt in which it began."""

import os
from collections.abc import Iterable, Sequence
from threading import Event
from typing import TYPE_CHECKING

from .._errors import RolloutStoreError, unsent
from .._write.outgoing import NewRecord, identify
from .._write.parcels import Errors

if TYPE_CHECKING:
    from .._write.writer import BackgroundWriter

_REJOINED = "The client has joined another attempt since this episode began. Drop it, and begin a new one"


class Delivery:
    def __init__(self, writer: "BackgroundWriter", awaits_service: bool) -> None:
        """`awaits_service` is for a writer that nobody closes: each episode then accounts for its own records."""
        self._writer, self._awaits_service = writer, awaits_service
        self._membership = writer._store._membership
        # For each parcel, its names in the spool. The parcel itself would keep its records in memory.
        self._parcels: dict[Event, set[str]] = {}
        self._last_id = ""

    def check(self, id: str) -> None:
        """Raises if the writer is closed or fenced."""
        self._writer._require_open([id], self._membership)

    def send(self, records: Sequence[NewRecord]) -> None:
        """Never waits. If the buffer is full, the writer's own thread moves it to the spool."""
        # The ids are random, so no seal need tell whether they were taken.
        prepared = [prepare()._replace(has_own_id=False) for _, prepare in identify(records)]
        ids = [record.id for record in prepared]
        if self._would_slip_in():
            raise unsent(dict.fromkeys(ids, RolloutStoreError("FENCED", _REJOINED)))
        self._writer._require_open(ids, self._membership)
        if parcel := self._writer._put(prepared, self._membership):
            self._parcels[parcel.done], self._last_id = parcel.files, ids[-1]

    def is_settled(self) -> bool:
        """Whether each record is acknowledged, refused, or spooled in an outage. A writer's episode needs only room."""
        outbox = self._writer._outbox
        if not self._awaits_service:
            return outbox.has_room() or outbox.is_stuck()
        return all(done.is_set() for done in self._parcels) and not (outbox.is_at_work() and self._is_spooled())

    def refused(self, ids: Iterable[str]) -> Errors:
        """Those that the writer has given up so far."""
        errors = self._writer._errors.get(os.getpid())
        if not errors:
            return {}
        return {id: errors.pop(id) if self._awaits_service else errors[id] for id in ids if id in errors}

    def held_up(self) -> RolloutStoreError | None:
        """Once it is settled, why its records are not stored. An outage is no fault, if the spool has them."""
        outbox = self._writer._outbox
        if not self._awaits_service:
            return None
        if outbox.trouble and outbox.disk_fault:
            return unsent({self._last_id: outbox.lost()})
        if self._membership.fence and any(self._parcels.values()):
            return unsent({self._last_id: RolloutStoreError("FENCED", self._membership.fence)})
        if (trouble := outbox.trouble) and trouble.code != "OVERLOADED" and self._is_spooled():
            return unsent({self._last_id: trouble}, str(outbox.spool.path))
        return None

    def _would_slip_in(self) -> bool:
        """Into a later attempt. The service fences neither records of no known attempt, nor an end with no turns."""
        own, current = self._membership, self._writer._store._membership
        is_unfenced = own.attempt is None or not self._parcels
        return is_unfenced and current is not own and current.attempt != (own.attempt or 0)

    def _is_spooled(self) -> bool:
        spool = self._writer._outbox.spool
        return any(spool.is_waiting(name) for names in self._parcels.values() for name in tuple(names))
