"""One process's parcels for one writer, and the two threads that empty it.

The sender sends what is in the spool, and then what is in memory. The keeper moves parcels from memory to the spool
when the sender cannot keep up. So all that is in the spool is older than all that is in memory, and order holds.
"""

import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from random import SystemRandom
from time import monotonic

from .._errors import RolloutStoreError, log
from .._http.blocking import run
from .._membership import Membership
from .._spool.folder import REFUSED, WAITING
from .._spool.names import Names
from .._spool.replay import records_of, replay, spool_of, warner
from .._store import Store
from .outgoing import bytes_of
from .parcels import Fail, Parcel, Records, Rewind

# A parcel that is this old goes to the spool, even though no request has failed.
MEMORY_SECS = 10.0
# Between the keeper's rounds, so that small adds share a file.
KEEP_EVERY_SECS = 1.0
MAX_PAUSE_SECS = 10.0
# Of each request in one of the sender's rounds.
RETRIES = 2

_random = SystemRandom()


def pause(wake: threading.Event, secs: float) -> None:
    wake.wait(secs)


class Outbox:
    def __init__(self, store: Store, max_bytes: int, fail: Fail) -> None:
        transport = store._transport
        self._store = Store(transport.within(RETRIES, transport.timeout_secs), store.name, store._memberships)
        self._max_bytes, self._fail = max_bytes, fail
        self.spool = spool_of(store)
        self._names = Names()
        self._changed, self._wake = threading.Condition(), threading.Event()
        self._parcels: deque[Parcel] = deque()
        self._bytes = 0
        # Other writers' entries are sent if they are older than this. Later ones have a writer of their own.
        self._horizon = self._names.next()
        self._is_spool_due = False
        self._is_sending = self._is_keeping = self._is_stopped = self._must_keep = False
        self._rewind: Rewind | None = None
        # The entries that this token may not send.
        self._held: dict[str, RolloutStoreError] = {}
        # Of this writer's entries in the spool, so that a fence which one meets reaches the client.
        self._owners: dict[str, Membership] = {}
        self._told: set[str] = set()
        self._warn_of_stay = warner(store, self.spool)
        self._failed_rounds = 0
        self._progress_at = monotonic()
        self.has_spooled = self.has_sent = False
        # Why the last request failed, and why the last write to the spool did.
        self.trouble: RolloutStoreError | None = None
        self.disk_fault: OSError | None = None

    def send_leftovers(self) -> None:
        if self.spool.names():
            self.put(None)

    def put(self, parcel: Parcel | None) -> None:
        """With no parcel, it only has the spool looked at."""
        with self._changed:
            if parcel:
                self._append(parcel)
            self._is_spool_due |= parcel is None or isinstance(parcel, Rewind)
            # The keeper is no daemon, so a normal exit waits until each parcel is acknowledged or in the spool.
            jobs = [] if self._is_sending else [(self._send_all, True)]
            jobs += [] if self._is_keeping else [(self._keep_all, False)]
            self._is_sending = self._is_keeping = True
            self._changed.notify_all()
        for job, is_daemon in jobs:
            # A thread that starts during the exit would be refused, or not waited for.
            if _is_exiting():
                job()
            else:
                threading.Thread(target=job, name="rollout-store-writer", daemon=is_daemon).start()

    def has_room(self) -> bool:
        return self._bytes <= self._max_bytes

    def is_stuck(self) -> bool:
        """Neither the service nor the disk takes anything, and memory is full."""
        return bool(self.trouble and self.disk_fault and not self.has_room())

    def wait_for_room(self, *, or_disk_fault: bool = False) -> None:
        self._wait(lambda: self.has_room() or self.is_stuck() or (or_disk_fault and self.disk_fault is not None))

    def wait(self, timeout_secs: float, *, tries_again: bool = False) -> None:
        """Until all is acknowledged, a request fails or the time is up. What is left then goes to the spool."""
        if tries_again:
            self._try_again()
        self._wait(lambda: not self._is_sending or self._failed_rounds > 0, timeout_secs)
        self._keep_now()

    def close(self, rounds: int) -> dict[str, RolloutStoreError]:
        """Waits until so many rounds in a row have failed, and answers the spooled records that are not stored."""

        def has_given_up() -> bool:
            return self._failed_rounds >= (rounds if self.trouble and self.trouble.code == "OVERLOADED" else 1)

        self._try_again()
        self._wait(lambda: not self._is_sending or has_given_up())
        self.stop()
        return self._spooled_records() if self.has_spooled else {}

    def stop(self) -> None:
        """After the request that is under way. What is left goes to the spool."""
        with self._changed:
            self._is_stopped = True
            self._wake.set()
            self._changed.wait_for(lambda: not (self._is_sending or self._is_keeping))

    def is_all_sent(self) -> bool:
        return not self._is_sending and not (
            self.has_spooled and (self._own_names(WAITING) or self._own_names(REFUSED))
        )

    def warn_of_leftovers(self) -> None:
        if self.has_spooled and not self.is_all_sent():
            log.warning(
                "The store %r has not taken all rollouts. They are in the spool %s; run `rollout-store sync`",
                *(self._store.name, self.spool.path),
            )

    def learn_attempt(self, membership: Membership) -> None:
        """Any process may have sent its rewind, or its first add."""
        if self.has_spooled and membership.attempt is None:
            with suppress(OSError, RolloutStoreError):
                if note := self.spool.note(f"{membership.key}.attempt"):
                    membership.settle(note["attempt"])

    def _wait(self, until: Callable[[], bool], timeout_secs: float | None = None) -> None:
        with self._changed:
            self._changed.wait_for(until, timeout_secs)

    def _keep_now(self) -> None:
        with self._changed:
            self._must_keep, self.disk_fault = True, None
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self._parcels or self.disk_fault)
            self._must_keep = False

    def _append(self, parcel: Parcel) -> None:
        last, size = self._parcels[-1] if self._parcels else None, bytes_of(parcel.records)
        self._bytes += size
        if last and _can_join(last, parcel):
            last.records.extend(parcel.records)
            last.size += size
            return
        parcel.name, parcel.queued_at, parcel.size = self._names.next(), monotonic(), size
        parcel.done = parcel.membership.note_queued()
        self._parcels.append(parcel)
        if isinstance(parcel, Rewind):
            parcel.membership.key = self._horizon = parcel.name
            self._rewind = parcel

    def _try_again(self) -> None:
        self._failed_rounds = 0
        self._wake.set()

    def _send_all(self) -> None:
        self._progress_at, has_failed = monotonic(), False
        while True:
            with self._changed:
                gives_up = self._is_stopped or (has_failed and _is_exiting())
                if gives_up or not (self._is_spool_due or self._parcels):
                    self._is_sending = False
                    self._changed.notify_all()
                    return
                self._wake.clear()
                parcel, self._is_spool_due = None if self._is_spool_due else self._parcels[0], False
                if parcel:
                    parcel.is_open = False
            trouble = self._try(parcel)
            # Or the records would stay in memory for the whole pause.
            parcel, has_failed = None, trouble is not None
            self._note(trouble)
            if has_failed and not _is_exiting():
                pause(self._wake, min(MAX_PAUSE_SECS, 2 ** min(self._failed_rounds, 10) / 2) * _random.uniform(0.5, 1))

    def _note(self, trouble: RolloutStoreError | None) -> None:
        with self._changed:
            self.trouble = trouble
            self._failed_rounds = self._failed_rounds + 1 if trouble else 0
            self._progress_at = self._progress_at if trouble else monotonic()
            self._changed.notify_all()

    def _try(self, parcel: Parcel | None) -> RolloutStoreError | None:
        try:
            self._send(parcel) if parcel else self._send_spool()
            run(self._store._unchecked.check_if_due())
            return None
        except Exception as error:
            with self._changed:
                self._is_spool_due |= parcel is None
            # A new error, since the traceback holds the records. And if this thread died, close() would wait for ever.
            if isinstance(error, RolloutStoreError):
                return RolloutStoreError(error.code, str(error))
            return RolloutStoreError("INTERNAL", f"Sending failed with {error!r}")

    def _send(self, parcel: Parcel) -> None:
        membership = parcel.membership
        self.learn_attempt(membership)
        try:
            is_sent = run(parcel.send(self._store, self.spool, self._fail))
        finally:
            is_set_aside = self._set_aside(parcel)
        if not is_sent:
            if not self._keep(parcel):
                raise RolloutStoreError("FORBIDDEN", "A rewind was refused, and what follows it is held back")
            return
        with parcel.lock:
            if membership.attempt is not None and parcel.files:
                with suppress(OSError):
                    self.spool.pin(f"{membership.key}.attempt", {"attempt": membership.attempt})
            # They may have the only copy of what was refused.
            for name in parcel.files if is_set_aside else ():
                self.spool.remove(name)
                self._owners.pop(name, None)
            self._release(parcel)
        self.has_sent |= isinstance(parcel, Records)

    def _set_aside(self, parcel: Parcel) -> bool:
        """Keeps its refused records, never to be sent again. False if the disk did not take them."""
        refused, parcel.refused = parcel.refused, []
        try:
            for records, why in refused:
                with self._changed:
                    name = self._names.next()
                records.set_aside(self.spool, name, why)
                self.has_spooled = True
        except OSError as error:
            log.warning("Refused records could not be kept in the spool %s: %s", self.spool.path, error)
            return False
        return True

    def _send_spool(self) -> None:
        for name in self.spool.names():
            is_own = self._names.maker in name
            if self._is_stopped:
                raise self.trouble or RolloutStoreError("OVERLOADED", "The writer was closed")
            if (is_own or name < self._horizon) and name not in self._held:
                run(replay(self._store, self.spool, [name], self._note_stay))
                self._owners.pop(name, None)
                self._note(None)
        self.learn_attempt(self._store._membership)

    def _note_stay(self, name: str, error: RolloutStoreError) -> None:
        if self._rewind and name == self._rewind.name and self._rewind.waive(self._store, self.spool, error):
            return
        if error.code == "FENCED" and name in self._owners:
            self._owners[name].fence = str(error)
        if self.spool.is_waiting(name):
            self._held[name] = RolloutStoreError(error.code, str(error))
        self._warn_of_stay(name, error)

    def _keep_all(self) -> None:
        kept_at = -KEEP_EVERY_SECS

        def is_over() -> bool:
            has_stalled = _is_exiting() and monotonic() - self._progress_at > MEMORY_SECS
            return not self._is_sending or has_stalled

        def is_due() -> bool:
            if not self._parcels:
                return False
            is_late = self.trouble or monotonic() - self._parcels[0].queued_at > MEMORY_SECS
            is_urgent = (self._must_keep or not self.has_room()) and not self.disk_fault
            return bool(is_urgent or not self._is_sending or (is_late and monotonic() - kept_at >= KEEP_EVERY_SECS))

        while True:
            with self._changed:
                # Nothing announces that a parcel has aged, or that the process is exiting.
                while not (is_due() or (not self._parcels and is_over())):
                    self._changed.wait(KEEP_EVERY_SECS / 4)
                if not self._parcels:
                    self._is_keeping = False
                    self._changed.notify_all()
                    break
                due = deque(self._parcels)
            while due and self._keep(due.popleft()):
                pass
            kept_at = monotonic()
            if self.disk_fault and not self._is_sending:
                self._give_up()
        if _is_exiting():
            self.warn_of_leftovers()

    def _keep(self, parcel: Parcel) -> bool:
        with self._changed:
            parcel.is_open = False
        with parcel.lock:
            if parcel not in self._parcels:
                return True
            try:
                for name in parcel.write(self.spool):
                    parcel.files.add(name)
                    self._owners[name] = parcel.membership
                    self.has_spooled = True
            except OSError as error:
                self._note_disk_fault(error)
                return False
            with self._changed:
                self._is_spool_due, self.disk_fault = True, None
                self._release(parcel)
        if self.trouble and "spool" not in self._told:
            self._told.add("spool")
            log.warning(
                "Rollouts for %r wait in the spool %s until the service takes them. If this process ends first, run "
                "`rollout-store sync`. The reason: %s",
                *(self._store.name, self.spool.path, self.trouble),
            )
        return True

    def _note_disk_fault(self, error: OSError) -> None:
        with self._changed:
            self.disk_fault = OSError(error.errno, error.strerror)
            # So that a rewind on another thread does not wait for as long as the outage lasts.
            for parcel in self._parcels if self.trouble else ():
                parcel.done.set()
            self._changed.notify_all()
        if "disk" not in self._told:
            self._told.add("disk")
            log.warning("Rollouts for %r wait in memory. %s", self._store.name, self.why_not_spooled())

    def why_not_spooled(self) -> str:
        return (
            f"The spool {self.spool.path} cannot be written ({self.disk_fault}); free some space, or set "
            "ROLLOUT_SPOOL_DIR"
        )

    def lost(self) -> RolloutStoreError:
        trouble = self.trouble or RolloutStoreError("OVERLOADED", "The service is too slow")
        return RolloutStoreError(trouble.code, f"{trouble}. {self.why_not_spooled()}")

    def _give_up(self) -> None:
        for parcel in list(self._parcels):
            if parcel.records:
                self._fail(dict.fromkeys((record.id for record in parcel.records), self.lost()))
            self._release(parcel)

    def _release(self, parcel: Parcel) -> None:
        with self._changed:
            if parcel in self._parcels:
                self._parcels.remove(parcel)
                self._bytes -= parcel.size
                parcel.membership.note_done(parcel.done)
            self._changed.notify_all()

    def _own_names(self, ending: str) -> list[str]:
        return [name for name in self.spool.names(ending) if self._names.maker in name]

    def _spooled_records(self) -> dict[str, RolloutStoreError]:
        errors: dict[str, RolloutStoreError] = {}
        for ending in (WAITING, REFUSED):
            for name in self._own_names(ending):
                waits = self._held.get(name) or self.trouble or RolloutStoreError("OVERLOADED", "They were not sent")
                why = waits if ending == WAITING else self.spool.why(name)
                try:
                    entry = self.spool.read(name, ending)
                    errors.update(dict.fromkeys((record.id for record in (records_of(entry) if entry else ())), why))
                except RolloutStoreError as error:
                    # Its ids cannot be read, so it stands for them.
                    errors[f"{name}{ending}"] = error
        return errors


def _can_join(last: Parcel, parcel: Parcel) -> bool:
    """Whatever arrives while one parcel is under way goes out together as the next."""
    both_records = isinstance(last, Records) and isinstance(parcel, Records)
    return both_records and last.is_open and last.membership is parcel.membership


def _is_exiting() -> bool:
    return not threading.main_thread().is_alive()
