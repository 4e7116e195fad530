"""A different record under a taken id is set aside by a seal, long after its add returned. This tells its writer."""

import logging
import os
from collections import deque
from dataclasses import dataclass, field
from time import monotonic
from typing import NamedTuple
from urllib.parse import quote

from .._errors import RolloutStoreError, log
from .._http.steps import Steps
from .._http.transport import Transport

# Twice the default time between seals.
CHECK_EVERY_SECS = 60
# Writes of one process that are remembered while nothing seals them.
MAX_WRITES = 100_000
# Allows for the clocks of the servers, which time the writes.
_MARGIN_SECS = 5


class _Write(NamedTuple):
    token: str
    acknowledged_at: float
    # The store's count of records set aside, at some time before the write. While that stands, the write has none.
    known_conflicts: int


@dataclass
class _Pending:
    # A deque needs no lock.
    writes: deque[_Write] = field(default_factory=lambda: deque(maxlen=MAX_WRITES))
    checked_at: float = 0
    # An append token may not.
    may_ask: bool = True


# Shared by all objects for one store, since `client.store(name)` and unpickling make a new one each time. The key has
# the process id, or a forked child would report its parent's writes too.
_pending: dict[tuple[object, ...], _Pending] = {}


class UncheckedWrites:
    """The writes of this process that hold ids of the caller's choice, until their seal has been looked at."""

    def __init__(self, transport: Transport, store_path: str, name: str) -> None:
        self.known_conflicts = 0
        self._transport = transport
        self._path = store_path
        self._name = name

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self._transport, self._path, self._name)

    def note(self, token: str, known_conflicts: int) -> None:
        if not self._own.may_ask:
            return
        if not self._own.writes:
            self._own.checked_at = monotonic()
        self._own.writes.append(_Write(token, monotonic(), known_conflicts))

    def check_if_due(self) -> Steps[None]:
        if monotonic() - self._own.checked_at >= CHECK_EVERY_SECS:
            yield from self.check()

    def check(self, *, seal: bool = False) -> Steps[None]:
        """Warns of the conflicts in the writes that are sealed. Without any, it costs one request for them all.

        The records are safe whatever happens here, so it raises nothing and does not wait for a store that is down.
        """
        if not self._own.writes:
            return
        self._own.checked_at = monotonic()
        try:
            if seal:
                yield from self._transport.call("POST", f"{self._path}/flush", may_retry=False)
            asked_at = monotonic()
            observed = yield from self._transport.get(f"{self._path}/observe", may_retry=False)
            lag_secs = observed["flush_lag_ms"] / 1000 + _MARGIN_SECS if observed["unflushed_segments"] else 0
            conflicts = self.known_conflicts = observed["conflicting_rows"] + observed["fenced_rows"]
            yield from self._check_each(conflicts, asked_at - lag_secs)
        except RolloutStoreError as error:
            if error.code == "FORBIDDEN" and self._own.may_ask:
                self._own.may_ask = False
                log.warning(
                    "This token may not read %r, so you will not hear if a record is set aside because its id is "
                    "taken. Watch conflicting_rows in observe with another token, or leave the ids out",
                    self._name,
                )
            if error.code in ("FORBIDDEN", "NOT_FOUND"):
                self._own.writes.clear()
            else:
                # A check that seals is a writer's last, so no later one will tell.
                level = logging.WARNING if seal else logging.INFO
                log.log(level, "Could not ask %r whether it set any record aside: %s", self._name, error)

    def _check_each(self, conflicts: int, sealed_before: float) -> Steps[None]:
        writes = self._own.writes
        for _ in range(len(writes)):
            try:
                write = writes.popleft()
            except IndexError:
                return
            is_settled = write.known_conflicts == conflicts and write.acknowledged_at < sealed_before
            try:
                if write.known_conflicts != conflicts:
                    is_settled = yield from self._report(write.token)
            finally:
                if not is_settled:
                    writes.append(write)

    def _report(self, token: str) -> Steps[bool]:
        """Warns of one write's conflicts, and answers whether there is no more to learn of it."""
        try:
            reply = yield from self._transport.get(f"{self._path}/writes/{quote(token, safe='')}", may_retry=False)
        except RolloutStoreError as error:
            # The write went to an earlier store of this name.
            if error.code in ("NOT_FOUND", "INVALID_REQUEST"):
                return True
            raise
        if count := reply.get("conflicting_rows"):
            log.warning(
                "%d record(s) of the write %s were set aside: the store %r has different records under their ids. "
                "Its route /rejected has them. If a step is being run again, rewind the store first.",
                *(count, token, self._name),
            )
        if count := reply.get("fenced_rows"):
            log.warning(
                "%d record(s) of the write %s were set aside: a rewind of the store %r ended their attempt. "
                "Its route /rejected has them.",
                *(count, token, self._name),
            )
        return bool(reply["state"] != "durable")

    @property
    def _own(self) -> _Pending:
        return _pending.setdefault((os.getpid(), self._transport.identity, self._name), _Pending())
