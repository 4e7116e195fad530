"""What a background writer is handed. Each parcel can be sent from memory, or put into the spool."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from threading import Event, Lock

from .._errors import RolloutStoreError, UnsentRecordsError, log
from .._http.steps import Steps
from .._membership import Membership
from .._spool.folder import Spool
from .._spool.replay import STOPS_ALL, create_if_allowed, offer_tokenizer
from .._spool.rewinds import Plan, Target, carry_out, plan_rewind
from .._spool.scope import Scope
from .._store import Store
from .outgoing import Outgoing, json_line, split_into_adds
from .sender import JSON_TARGET_BYTES, send_records

# By the id of the record.
Errors = dict[str, RolloutStoreError]
Refuse = Callable[["Records", Errors], None]


class Parcel(ABC):
    def __init__(self, membership: Membership) -> None:
        self.membership = membership
        # Its place in the spool, which is given as it is queued.
        self.name = ""
        self.queued_at = 0.0
        self.size = 0
        self.records: list[Outgoing] = []
        # Until a thread takes it, more records may join it.
        self.is_open = True
        # Held while it is written to the spool, which may happen while it is being sent.
        self.lock = Lock()
        self.files: set[str] = set()
        self.done = Event()

    @abstractmethod
    def send(self, store: Store, spool: Spool, refuse: Refuse) -> Steps[bool]:
        """Answers False if it must wait in the spool, and raises if the service cannot be used."""

    @abstractmethod
    def write(self, spool: Spool) -> Iterator[str]:
        """Gives the name of each file that it has written."""


class Records(Parcel):
    def __init__(
        self, membership: Membership, records: list[Outgoing], creates: Callable[[], bool], scope: Scope | None
    ) -> None:
        super().__init__(membership)
        self.records = records
        self._creates, self._scope = creates, scope

    def send(self, store: Store, spool: Spool, refuse: Refuse) -> Steps[bool]:
        if self.membership.awaits_rewind:
            return False
        if self._creates():
            yield from create_if_allowed(store)
        errors: Errors = {}
        try:
            yield from send_records(store, self.records, self.membership, skip=errors.__setitem__)
        except UnsentRecordsError as error:
            if error.code in STOPS_ALL:
                refuse(self, errors)
                with self.lock:
                    self.records = [record for record in self.records if record.id in error.errors]
                raise error.errors[error.ids[0]] from None
            errors.update(error.errors)
        refuse(self, errors)
        return True

    def write(self, spool: Spool) -> Iterator[str]:
        return self.write_as(spool, self.name, self.records)

    def write_as(
        self, spool: Spool, stem: str, records: list[Outgoing], why: RolloutStoreError | None = None
    ) -> Iterator[str]:
        head = {
            "kind": "add",
            "member": self.membership.key,
            # Before the attempt, which is set first when the rewind is made.
            "follows_rewind": self.membership.awaits_rewind,
            "attempt": self.membership.attempt,
            "creates": self._creates(),
            "scope": self._scope,
        }
        for part, add in enumerate(_as_json_adds(records)):
            name = f"{stem}-{part:06d}"
            about = {"records": len(add), "own_ids": any(record.has_own_id for record in add)}
            spool.write(name, head | about, map(json_line, add), why)
            yield name


class Rewind(Parcel):
    """Its membership is that of the attempt which it begins."""

    def __init__(self, membership: Membership, targets: Sequence[Target]) -> None:
        super().__init__(membership)
        self.targets = targets
        self.plan: Plan | None = None

    def send(self, store: Store, spool: Spool, refuse: Refuse) -> Steps[bool]:
        try:
            if self.plan is None:
                plan = yield from plan_rewind(store, self.targets)
                with self.lock:
                    # Any process may take it from the spool, and all must send the same request.
                    self.plan = spool.pin(f"{self.name}.plan", plan) if self.files else plan
            assert self.plan is not None
            self.membership.settle((yield from carry_out(store, self.plan)))
        except RolloutStoreError as error:
            if error.code in STOPS_ALL:
                raise
            return self.waive(store, spool, error)
        return True

    def waive(self, store: Store, spool: Spool, error: RolloutStoreError) -> bool:
        """An append token cannot see that a store is empty, and must still be able to log a new run."""
        if error.code != "FORBIDDEN" or "step" in self.targets[0]:
            return False
        log.warning(
            "The store %r was not rewound for a new run: %s. If it has an earlier run, each step will count the "
            "rollouts of both. A rewind needs a write token",
            *(store.name, error),
        )
        with self.lock:
            self.membership.settle(None)
            if self.files:
                with suppress(OSError):
                    spool.pin(f"{self.name}.attempt", {"attempt": None})
                spool.remove(self.name)
        return True

    def write(self, spool: Spool) -> Iterator[str]:
        if self.plan:
            spool.pin(f"{self.name}.plan", self.plan)
        spool.write(self.name, {"kind": "rewind", "member": self.name, "targets": self.targets}, [])
        yield self.name


class Tokenizer(Parcel):
    def __init__(self, membership: Membership, file: bytes) -> None:
        super().__init__(membership)
        self._file = file

    def send(self, store: Store, spool: Spool, refuse: Refuse) -> Steps[bool]:
        yield from offer_tokenizer(store, self._file)
        return True

    def write(self, spool: Spool) -> Iterator[str]:
        spool.write(self.name, {"kind": "tokenizer"}, [self._file])
        yield self.name


def _as_json_adds(records: Sequence[Outgoing]) -> Iterator[list[Outgoing]]:
    """Arrays are several times their size as JSON, so each piece is cut again once it is text."""
    for piece in split_into_adds(records, JSON_TARGET_BYTES / 4):
        lines = (json_line(record) for record in piece)
        as_text = [
            record._replace(arrays={}, payload=None, rest=line[:-1].decode(), size=len(line))
            for record, line in zip(piece, lines, strict=True)
        ]
        yield from split_into_adds(as_text, JSON_TARGET_BYTES)
