"""One process's parcels for one writer, in memory, and the two threads that empty it.

The sender sends what is in the spool, and then what is here. When it cannot keep up, the keeper moves the parcels to
the spool, oldest first. So all that is in the spool is older than all that is here, and order holds.
"""

import threading
from collections import deque
from collections.abc import Callable
from copy import copy
from random import SystemRandom
from time import monotonic

from .._errors import RolloutStoreError, log
from .._http.blocking import run
from .._store import Store
from . import conflicts
from .courier import Courier
from .outgoing import bytes_of
from .parcels import Errors, Parcel, Rewind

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
    def __init__(self, store: Store, max_bytes: int, fail: Callable[[Errors], None], creates_store: bool) -> None:
        impatient = Store(store._transport.within(RETRIES), store.name, store._memberships)
        self.courier = Courier(impatient, fail, creates_store)
        self.spool = self.courier.spool
        self._max_bytes = max_bytes
        self._changed, self._wake = threading.Condition(), threading.Event()
        self._parcels: deque[Parcel] = deque()
        self._bytes = self._failed_rounds = 0
        self._is_spool_due = self._is_sending = self._is_keeping = self._is_stopped = False
        self._progress_at = monotonic()
        # Why the last request failed, and why the last write to the spool did.
        self.trouble: RolloutStoreError | None = None
        self.disk_fault: str | None = None

    def put(self, parcel: Parcel | None) -> Parcel | None:
        """Answers the parcel that its records go in. With no parcel, it only has the spool looked at."""
        with self._changed:
            if parcel:
                self._append(parcel)
            joined = parcel and self._parcels[-1]
            self._is_spool_due |= parcel is None or isinstance(parcel, Rewind)
            # The keeper is no daemon, so a normal exit waits until each parcel is acknowledged or in the spool.
            jobs = [] if self._is_sending else [(self._send_all, True)]
            jobs += [] if self._is_keeping else [(self._keep_when_due, False)]
            self._is_sending = self._is_keeping = True
        for job, is_daemon in jobs:
            # A thread that starts during the exit would be refused, or not waited for.
            if _is_exiting():
                job()
            else:
                threading.Thread(target=job, name="rollout-store-writer", daemon=is_daemon).start()
        return joined

    def is_at_work(self) -> bool:
        return self._is_sending and not self.trouble

    def has_room(self) -> bool:
        return self._bytes <= self._max_bytes

    def is_stuck(self) -> bool:
        """Neither the service nor the disk takes anything, and memory is full."""
        return bool(self.trouble and self.disk_fault and not self.has_room())

    def make_room(self, *, waits_for_service: bool = True) -> None:
        """On the disk or, if that takes nothing, by a service that works."""
        if not (self.has_room() or self.disk_fault):
            self._keep_all()
        if waits_for_service:
            self._wait(lambda: self.has_room() or self.is_stuck())

    def wait(self, timeout_secs: float, *, tries_again: bool = False) -> bool:
        """Until all is acknowledged, which it answers, or a request fails or the time is up. The rest is spooled."""
        if tries_again:
            self._try_again()
        self._wait(lambda: not self._is_sending or self._failed_rounds > 0, timeout_secs)
        self._keep_all()
        return not self._is_sending

    def close(self, rounds: int) -> None:
        """Sends until so many rounds in a row have failed."""

        def has_given_up() -> bool:
            return self._failed_rounds >= (rounds if self.trouble and self.trouble.code == "OVERLOADED" else 1)

        self._try_again()
        self._wait(lambda: not self._is_sending or has_given_up())
        self.stop()

    def stop(self) -> None:
        """After the request that is under way. What is left goes to the spool."""
        with self._changed:
            self._is_stopped = True
            self._wake.set()
            self._changed.wait_for(lambda: not (self._is_sending or self._is_keeping))

    def warn_of_leftovers(self) -> bool:
        if leftovers := self.courier.leftovers():
            log.warning(
                "The store %r has not taken all rollouts. They are in the spool %s; run `rollout-store sync`",
                *(self.courier.store.name, self.spool.path),
            )
        return bool(leftovers)

    def lost(self) -> RolloutStoreError:
        trouble = self.trouble or RolloutStoreError("OVERLOADED", "The service is too slow")
        return RolloutStoreError(trouble.code, f"{trouble}. {self.disk_fault}")

    def _wait(self, until: Callable[[], bool], timeout_secs: float | None = None) -> None:
        with self._changed:
            self._changed.wait_for(until, timeout_secs)

    def _append(self, parcel: Parcel) -> None:
        last, size = self._parcels[-1] if self._parcels else None, bytes_of(parcel.records)
        self._bytes += size
        # Whatever arrives while one parcel is under way goes out together as the next.
        if last and last.is_open and last.records and parcel.records and last.membership is parcel.membership:
            last.records.extend(parcel.records)
            last.size += size
            return
        self.courier.label(parcel)
        parcel.queued_at, parcel.size = monotonic(), size
        parcel.membership.note_queued(parcel.done)
        self._parcels.append(parcel)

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

    def _try(self, parcel: Parcel | None) -> RolloutStoreError | None:
        try:
            if parcel is None:
                for _ in self.courier.send_spool():
                    self._note(None)
                    if self._is_stopped:
                        break
            elif not (self.courier.send(parcel, self._release) or self._keep(parcel)):
                return RolloutStoreError("FORBIDDEN", "A rewind was refused, and what follows it is held back")
            run(conflicts.check_if_due(self.courier.store))
            return None
        except Exception as error:
            with self._changed:
                self._is_spool_due |= parcel is None
            # If this thread died, close() would wait for ever.
            if isinstance(error, RolloutStoreError):
                return copy(error)
            return RolloutStoreError("INTERNAL", f"Sending failed with {error!r}")

    def _note(self, trouble: RolloutStoreError | None) -> None:
        with self._changed:
            self.trouble = trouble
            self._failed_rounds = self._failed_rounds + 1 if trouble else 0
            self._progress_at = self._progress_at if trouble else monotonic()
            self._changed.notify_all()

    def _keep_when_due(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: not self._is_sending, KEEP_EVERY_SECS)
                has_stalled = _is_exiting() and monotonic() - self._progress_at > MEMORY_SECS
                if not self._parcels and (has_stalled or not self._is_sending):
                    self._is_keeping = False
                    self._changed.notify_all()
                    break
                is_late = bool(self._parcels) and monotonic() - self._parcels[0].queued_at > MEMORY_SECS
                is_due = is_late or self.trouble or not self.has_room() or not self._is_sending
            if is_due and not self._keep_all() and not self._is_sending:
                self._give_up()
        if _is_exiting():
            self.warn_of_leftovers()

    def _keep_all(self) -> bool:
        """On any thread. False if the disk did not take them all."""
        with self._changed:
            due = deque(self._parcels)
        # One by one, so that each frees its memory.
        while due:
            if not self._keep(due.popleft()):
                return False
        return True

    def _keep(self, parcel: Parcel) -> bool:
        name, path = self.courier.store.name, self.spool.path
        with self._changed:
            parcel.is_open = False
        with parcel.lock:
            if parcel not in self._parcels:
                return True
            try:
                self.courier.keep(parcel)
            except OSError as error:
                self._note_disk_fault(f"The spool {path} cannot be written ({error})")
                self.courier.warn_once("disk", f"Rollouts for {name!r} wait in memory. {self.disk_fault}")
                return False
            with self._changed:
                self._is_spool_due, self.disk_fault = True, None
                self._release(parcel)
        if trouble := self.trouble:
            self.courier.warn_once(
                "spool",
                f"Rollouts for {name!r} wait in the spool {path} until the service takes them. If this process ends "
                f"first, run `rollout-store sync`. The reason: {trouble}",
            )
        return True

    def _note_disk_fault(self, fault: str) -> None:
        with self._changed:
            self.disk_fault = f"{fault}; free some space, or set ROLLOUT_SPOOL_DIR"
            # So that a rewind on another thread does not wait for as long as the outage lasts.
            for parcel in self._parcels if self.trouble else ():
                parcel.done.set()
            self._changed.notify_all()

    def _give_up(self) -> None:
        for parcel in list(self._parcels):
            if parcel.records:
                self.courier.fail(dict.fromkeys((record.id for record in parcel.records), self.lost()))
            self._release(parcel)

    def _release(self, parcel: Parcel) -> None:
        with self._changed:
            if parcel in self._parcels:
                self._parcels.remove(parcel)
                self._bytes -= parcel.size
                parcel.membership.note_done(parcel.done)
            self._changed.notify_all()


def _is_exiting() -> bool:
    return not threading.main_thread().is_alive()
