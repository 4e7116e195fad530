"""Takes a writer's parcels to the service or the spool, and accounts for those not stored. The outbox says when."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from .._errors import RolloutStoreError, log
from .._http.blocking import run
from .._membership import Membership
from .._spool.folder import REFUSED, WAITING
from .._spool.names import Names
from .._spool.replay import Replayer, records_of
from .._store import Store
from .parcels import Errors, Parcel, Records, Rewind


class Courier(Replayer):
    def __init__(self, store: Store, fail: Callable[[Errors], None]) -> None:
        super().__init__(store)
        self.fail = fail
        self.has_sent = False
        self._names = Names()
        # Other writers' entries are sent if they are older than this. Later ones have a writer of their own.
        self._horizon = self._names.next()
        self._own_rewind: Rewind | None = None
        # The entries that this token may not send.
        self._held: Errors = {}
        # Of this writer's entries in the spool, so that a fence which one meets reaches the client.
        self._owners: dict[str, Membership] = {}

    def label(self, parcel: Parcel) -> None:
        """Gives it its place in the spool."""
        parcel.name = self._names.next()
        if isinstance(parcel, Rewind):
            parcel.membership.key = self._horizon = parcel.name
            self._own_rewind = parcel

    def send(self, parcel: Parcel, release: Callable[[Parcel], None]) -> bool:
        """Answers False if it must wait in the spool, and raises if the service cannot be used."""
        membership = parcel.membership
        self.learn_attempt(membership)
        if not run(parcel.send(self.store, self.spool, self._set_aside)):
            return False
        with parcel.lock:
            if parcel.files:
                self.spool.note_attempt(membership.key, membership.attempt)
            for name in parcel.files:
                self.spool.remove(name)
                self._owners.pop(name, None)
            self.has_sent |= isinstance(parcel, Records)
            release(parcel)
        return True

    def send_spool(self) -> Iterator[None]:
        """Gives way after each entry, and raises if the service cannot be used."""
        for name in self.spool.names():
            if (self._names.maker in name or name < self._horizon) and name not in self._held:
                run(self.replay(name))
                self._owners.pop(name, None)
                yield
        self.learn_attempt(self.store._membership)

    def keep(self, parcel: Parcel) -> None:
        """Raises `OSError` if the disk does not take it. The caller holds its lock."""
        for name in parcel.write(self.spool):
            parcel.files.add(name)
            self._owners[name] = parcel.membership

    def learn_attempt(self, membership: Membership) -> None:
        """Any process may have sent its rewind, or its first add."""
        if membership.attempt is None:
            with suppress(OSError, RolloutStoreError):
                if note := self.spool.note(f"{membership.key}.attempt"):
                    membership.settle(note["attempt"])

    def leftovers(self) -> list[tuple[str, str]]:
        """The name and ending of each entry of this writer in the spool."""
        return [
            (name, end) for end in (WAITING, REFUSED) for name in self.spool.names(end) if self._names.maker in name
        ]

    def account(self, trouble: RolloutStoreError | None) -> Errors:
        """The records in those, each with its reason. `trouble` is why the last request failed."""
        errors: Errors = {}
        for name, ending in self.leftovers():
            waits = self._held.get(name) or trouble or RolloutStoreError("OVERLOADED", "They were not sent")
            why = waits if ending == WAITING else self.spool.why(name)
            try:
                if entry := self.spool.read(name, ending):
                    errors.update((record.id, why) for record in records_of(entry))
            except RolloutStoreError as error:
                # Its ids cannot be read, so it stands for them.
                errors[f"{name}{ending}"] = error
        return errors

    def note_stay(self, name: str, error: RolloutStoreError) -> None:
        rewind = self._own_rewind
        if rewind and name == rewind.name and rewind.waive(self.store, self.spool, error):
            return
        if error.code == "FENCED" and name in self._owners:
            self._owners[name].fence = str(error)
        if self.spool.is_waiting(name):
            self._held[name] = error._detached()
        super().note_stay(name, error)

    def _set_aside(self, parcel: Records, errors: Errors) -> None:
        """Keeps refused records, never to be sent again: an entry for each code, with the first reason."""
        for code in dict.fromkeys(error.code for error in errors.values()):
            alike = {id: error for id, error in errors.items() if error.code == code}
            self.fail(alike)
            records = [record for record in parcel.records if record.id in alike]
            try:
                list(parcel.write_as(self.spool, self._names.next(), records, next(iter(alike.values()))))
            except OSError as error:
                log.warning("Refused records could not be kept in the spool %s: %s", self.spool.path, error)
                # Those have the only copy, and so must stay.
                parcel.files.clear()
