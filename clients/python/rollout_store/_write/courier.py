"""Takes a writer's parcels to the service or the spool, and accounts for those not stored. The outbox says when."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from copy import copy

from .._errors import RolloutStoreError, UnsentRecordsError, log
from .._http.blocking import run
from .._membership import Membership
from .._spool.folder import REFUSED, WAITING
from .._spool.names import Names
from .._spool.replay import STOPS_ALL, Replayer, create_if_allowed, offer_config, offer_tokenizer, records_of
from .._spool.rewinds import carry_out, plan_rewind
from .._store import Store
from .outgoing import Outgoing, json_line, split_into_adds
from .parcels import Config, Errors, Parcel, Rewind, Tokenizer
from .sender import JSON_TARGET_BYTES, send_records


class Courier(Replayer):
    def __init__(self, store: Store, fail: Callable[[Errors], None], creates_store: bool) -> None:
        super().__init__(store)
        self.fail = fail
        # Until its first records are sent.
        self._creates_store = creates_store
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
        if isinstance(parcel, Tokenizer):
            run(offer_tokenizer(self.store, parcel.file))
        elif isinstance(parcel, Config):
            if membership.awaits_rewind:
                return False
            run(offer_config(self.store, parcel.file, membership.attempt))
        elif not (self._send_rewind(parcel) if isinstance(parcel, Rewind) else self._send_records(parcel)):
            return False
        with parcel.lock:
            if parcel.files:
                self.spool.note_attempt(membership.key, membership.attempt)
            for name in parcel.files:
                self.spool.remove(name)
                self._owners.pop(name, None)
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
        for name in self._write(parcel):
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
        if rewind and name == rewind.name and self._waive(rewind, error):
            return
        if error.code == "FENCED" and name in self._owners:
            self._owners[name].fence = str(error)
        if self.spool.is_waiting(name):
            self._held[name] = copy(error)
        super().note_stay(name, error)

    def _send_records(self, parcel: Parcel) -> bool:
        if parcel.membership.awaits_rewind:
            return False
        if self._creates_store:
            run(create_if_allowed(self.store))
        errors: Errors = {}
        try:
            run(send_records(self.store, parcel.records, parcel.membership, skip=errors.__setitem__))
        except UnsentRecordsError as error:
            if error.code in STOPS_ALL:
                self._set_aside(parcel, errors)
                with parcel.lock:
                    parcel.records = [record for record in parcel.records if record.id in error.errors]
                raise error.errors[error.ids[0]] from None
            errors.update(error.errors)
        self._set_aside(parcel, errors)
        self._creates_store = False
        return True

    def _send_rewind(self, rewind: Rewind) -> bool:
        try:
            if rewind.plan is None:
                plan = run(plan_rewind(self.store, rewind.targets))
                with rewind.lock:
                    # Any process may take it from the spool, and all must send the same request.
                    rewind.plan = self.spool.pin(f"{rewind.name}.plan", plan) if rewind.files else plan
            assert rewind.plan is not None
            rewind.membership.settle(run(carry_out(self.store, rewind.plan)))
        except RolloutStoreError as error:
            if error.code in STOPS_ALL:
                raise
            return self._waive(rewind, error)
        return True

    def _waive(self, rewind: Rewind, error: RolloutStoreError) -> bool:
        """An append token cannot see that a store is empty, and must still be able to log a new run."""
        if error.code != "FORBIDDEN" or "step" in rewind.targets[0]:
            return False
        log.warning(
            "The store %r was not rewound for a new run: %s. If it has an earlier run, each step will count the "
            "rollouts of both. A rewind needs a write token",
            *(self.store.name, error),
        )
        with rewind.lock:
            rewind.membership.settle(None)
            if rewind.files:
                with suppress(OSError):
                    self.spool.pin(f"{rewind.name}.attempt", {"attempt": None})
                self.spool.remove(rewind.name)
        return True

    def _write(self, parcel: Parcel, why: RolloutStoreError | None = None) -> Iterator[str]:
        """Gives the name of each file that it has written."""
        if isinstance(parcel, Tokenizer):
            self.spool.write(parcel.name, {"kind": "tokenizer"}, [parcel.file])
            yield parcel.name
        if isinstance(parcel, Rewind):
            if parcel.plan:
                self.spool.pin(f"{parcel.name}.plan", parcel.plan)
            self.spool.write(parcel.name, {"kind": "rewind", "member": parcel.name, "targets": parcel.targets}, [])
            yield parcel.name
        member = {
            "member": parcel.membership.key,
            # Before the attempt, which is set first when the rewind is made.
            "follows_rewind": parcel.membership.awaits_rewind,
            "attempt": parcel.membership.attempt,
        }
        if isinstance(parcel, Config):
            self.spool.write(parcel.name, {"kind": "config", **member}, [parcel.file])
            yield parcel.name
        head = {"kind": "add", **member, "creates": self._creates_store, "scope": self.store._transport.scope}
        for part, add in enumerate(_as_json_adds(parcel.records)):
            name = f"{parcel.name}-{part:06d}"
            about = {"records": len(add), "own_ids": any(record.has_own_id for record in add)}
            self.spool.write(name, head | about, map(json_line, add), why)
            yield name

    def _set_aside(self, parcel: Parcel, errors: Errors) -> None:
        """Keeps refused records, never to be sent again: an entry for each code, with the first reason."""
        for code in dict.fromkeys(error.code for error in errors.values()):
            alike = {id: error for id, error in errors.items() if error.code == code}
            self.fail(alike)
            records = [record for record in parcel.records if record.id in alike]
            try:
                list(self._write(Parcel(parcel.membership, records, self._names.next()), next(iter(alike.values()))))
            except OSError as error:
                log.warning("Refused records could not be kept in the spool %s: %s", self.spool.path, error)
                # Those have the only copy, and so must stay.
                parcel.files.clear()


def _as_json_adds(records: Sequence[Outgoing]) -> Iterator[list[Outgoing]]:
    """Arrays are several times their size as JSON, so each piece is cut again once it is text."""
    for piece in split_into_adds(records, JSON_TARGET_BYTES / 4):
        lines = (json_line(record) for record in piece)
        as_text = [
            record._replace(arrays={}, payload=None, rest=line[:-1].decode(), size=len(line))
            for record, line in zip(piece, lines, strict=True)
        ]
        yield from split_into_adds(as_text, JSON_TARGET_BYTES)
