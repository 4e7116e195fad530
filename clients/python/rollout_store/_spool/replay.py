"""Sends a spool's entries. No lock is taken: each is safe to send twice, and a note settles what could differ."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from .._admin import observe, update
from .._errors import RolloutStoreError, UnsentRecordsError, ignoring, invalid, log
from .._http.steps import Compute, Steps
from .._membership import Membership
from .._store import Store
from .._tokenizer import set_tokenizer
from .._values import id_text
from .._write.outgoing import Outgoing, json_line
from .._write.sender import send_records
from .folder import Entry, Spool
from .names import secs_of
from .rewinds import carry_out, is_overtaken, plan_rewind
from .scope import refusal_by

# Nothing else would get through either, so the entries keep their order.
STOPS_ALL = ("OVERLOADED", "INTERNAL", "UNAUTHENTICATED")
# Another token may send it, or the store may yet be made. Any other refusal is for good.
HOLDS_ONE = ("FORBIDDEN", "NOT_FOUND")


class Replayer:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.spool = Spool(store._transport.url, store.name)
        self._told: set[str] = set()

    def replay(self, name: str) -> Steps[None]:
        """Raises if the service cannot be used."""
        try:
            found = yield Compute(partial(_read, self.spool, name))
            if isinstance(found, Exception):
                raise found
            if found:
                refusal = yield from _send(self.store, self.spool, name, found)
                self.spool.remove(name)
                if refusal:
                    self.note_stay(name, refusal)
        except RolloutStoreError as error:
            if error.code in STOPS_ALL:
                raise
            if error.code in HOLDS_ONE or self.spool.set_aside(name, error):
                self.note_stay(name, error)
        except OSError as error:
            raise RolloutStoreError("INTERNAL", f"The spool {self.spool.path} cannot be used: {error}") from None

    def note_stay(self, name: str, error: RolloutStoreError) -> None:
        """Warns of the first entry that stays for each kind of reason."""
        self.warn_once(
            error.code,
            f"The store {self.store.name!r} did not take {name}. It stays in the spool {self.spool.path}, and "
            f"`rollout-store sync` lists all that does. The reason: {error}",
        )

    def warn_once(self, topic: str, message: str) -> None:
        if topic not in self._told:
            self._told.add(topic)
            log.warning("%s", message)


def records_of(entry: Entry) -> list[Outgoing]:
    def outgoing(at: int, line: bytes) -> Outgoing:
        row = json.loads(line)
        id, rollout_id = id_text(row["id"], "id"), id_text(row.get("rollout_id"), "rollout_id")
        has_payload = row.get("binary_payload") is not None
        return Outgoing(at, id, entry.head["own_ids"], rollout_id, {}, None, line.decode(), has_payload, len(line))

    lines = entry.body.split(b"\n")[:-1] if entry.head["kind"] == "add" else []
    return [outgoing(at, line) for at, line in enumerate(lines)]


def create_if_allowed(store: Store) -> Steps[None]:
    # An append token may not create a store, but may well add to it.
    with ignoring("ALREADY_EXISTS", "FORBIDDEN"):
        yield from store._transport.post("/rollouts", {"name": store.name})


def offer_tokenizer(store: Store, file: bytes) -> Steps[None]:
    with _unless_refused("The store %r was not given the tokenizer, so the viewer may show ids: %s", store):
        yield from set_tokenizer(store, file)


def offer_config(store: Store, file: bytes, attempt: int | None) -> Steps[None]:
    """Only in its own attempt, or it would take the place of a later run's."""
    with _unless_refused("The store %r was not given the trainer's arguments: %s", store):
        yield from update(store, merge_config=json.loads(file), if_attempt=attempt)


@contextmanager
def _unless_refused(warning: str, store: Store) -> Iterator[None]:
    try:
        yield
    except RolloutStoreError as error:
        if error.code in STOPS_ALL:
            raise
        # An append token is a choice, and no fault.
        (log.info if error.code == "FORBIDDEN" else log.warning)(warning, store.name, error)


def _read(spool: Spool, name: str) -> Entry | Exception | None:
    """Answers its error, since one that a `Compute` raises ends the whole call."""
    try:
        return spool.read(name)
    except (RolloutStoreError, OSError) as error:
        return error


def _send(store: Store, spool: Spool, name: str, entry: Entry) -> Steps[RolloutStoreError | None]:
    if entry.head["kind"] == "add":
        return (yield from _add(store, spool, name, entry))
    if entry.head["kind"] == "rewind":
        yield from _rewind(store, spool, entry.head)
    elif entry.head["kind"] == "config":
        # It waits for its rewind, as records do. If that was refused, it has no attempt and goes.
        with ignoring("INVALID_REQUEST"):
            yield from offer_config(store, entry.body, (yield from _attempt_for(store, spool, name, entry.head)))
    else:
        yield from offer_tokenizer(store, entry.body)
    return None


def _rewind(store: Store, spool: Spool, head: dict[str, Any]) -> Steps[None]:
    key = head["member"]
    if spool.note(f"{key}.attempt"):
        return
    if not spool.note(f"{key}.plan"):
        plan = yield from plan_rewind(store, head["targets"])
        # Another process may have made this very rewind meanwhile, and then its plan is there.
        if (yield from is_overtaken(store, spool, head, plan)) and not spool.note(f"{key}.plan"):
            raise RolloutStoreError(
                "ALREADY_EXISTS", "A later run has begun in the store, and this rewind would hide it"
            )
        spool.pin(f"{key}.plan", plan)
    spool.pin(f"{key}.attempt", {"attempt": (yield from carry_out(store, spool.note(f"{key}.plan")))})


def _add(store: Store, spool: Spool, name: str, entry: Entry) -> Steps[RolloutStoreError | None]:
    """Answers why some records were refused, if any were. Those stay, and the others go."""
    head = entry.head
    if head["creates"]:
        yield from create_if_allowed(store)
    membership = Membership((yield from _attempt_for(store, spool, name, head)))
    # No rejoin() would move these records.
    membership.warns_if_behind = False
    records = yield Compute(partial(records_of, entry))
    outside = [refusal_by(head.get("scope"), store.name, record.id, record.rollout_id) for record in records]
    bad: dict[str, RolloutStoreError] = {}

    def skip(id: str, error: RolloutStoreError) -> None:
        if error.code in HOLDS_ONE:
            raise error
        bad[id] = error

    try:
        yield from send_records(store, [one for one in records if not outside[one.at]], membership, skip=skip)
    except UnsentRecordsError as error:
        raise error.errors[error.ids[0]] from None
    spool.note_attempt(head["member"], membership.attempt)
    if refusal := next(filter(None, [*outside, *bad.values()]), None):
        lines = [json_line(one) for one in records if outside[one.at] or one.id in bad]
        spool.write(name, {**head, "records": len(lines)}, lines, refusal)
    return refusal


def _attempt_for(store: Store, spool: Spool, name: str, head: dict[str, Any]) -> Steps[int | None]:
    key = head["member"]
    if head["attempt"] is not None:
        return int(head["attempt"])
    # In this order, since the note is written before the rewind's file goes.
    is_behind_rewind = head["follows_rewind"] and spool.is_waiting(key)
    note: dict[str, int | None] | None = spool.note(f"{key}.attempt")
    if note:
        return note["attempt"]
    if is_behind_rewind:
        raise RolloutStoreError("FORBIDDEN", "They wait for their rewind, which needs a write token")
    if head["follows_rewind"]:
        raise invalid("Their rewind was refused, so they would mix with another attempt")
    with ignoring("FORBIDDEN"):
        # Settled before the add, so that a late copy of it cannot land in a later attempt.
        return spool.note_attempt(key, (yield from _attempt_when_made(store, spool, name)))
    return None


def _attempt_when_made(store: Store, spool: Spool, name: str) -> Steps[int]:
    rewinds = (yield from observe(store))["rewinds"]
    begun = [ended + 1 for ended, rewind in enumerate(rewinds) if rewind.get("at", 0) / 1000 <= secs_of(name)]
    # The service dates a rewind by its arrival. One that waited in this spool counts from when it was asked for.
    notes = [spool.note(f"{rewind}.attempt") for rewind in spool.names(".plan") if rewind < name]
    begun += [note["attempt"] or 0 for note in notes if note]
    return min(max(begun, default=0), len(rewinds))
