"""Sends a spool's entries. No lock is taken: each is safe to send twice, and a note settles what could differ."""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any

from .._admin import make_store, observe
from .._errors import RolloutStoreError, UnsentRecordsError, invalid, log
from .._http.steps import Compute, Steps
from .._membership import Membership
from .._store import Store
from .._tokenizer import set_tokenizer
from .._values import id_text
from .._write.outgoing import Outgoing, json_line
from .._write.sender import send_records
from .folder import REFUSED, Entry, Spool
from .names import secs_of
from .rewinds import carry_out, is_overtaken, plan_rewind
from .scope import refusal_by

# Nothing else would get through either, so the entries keep their order.
STOPS_ALL = ("OVERLOADED", "INTERNAL", "UNAUTHENTICATED")
# Another token may send it, or the store may yet be made. Any other refusal is for good.
HOLDS_ONE = ("FORBIDDEN", "NOT_FOUND")


def spool_of(store: Store) -> Spool:
    return Spool(store._transport.url, store.name)


def replay(
    store: Store, spool: Spool, names: Iterable[str], tell: Callable[[str, RolloutStoreError], None]
) -> Steps[None]:
    """Raises if the service cannot be used. `tell` hears of each other entry that stays."""
    for name in names:
        try:
            found = yield Compute(partial(_read, spool, name))
            if isinstance(found, Exception):
                raise found
            if found:
                refusal = yield from _send(store, spool, name, found)
                spool.remove(name)
                if refusal:
                    tell(name, refusal)
        except RolloutStoreError as error:
            if error.code in STOPS_ALL:
                raise
            if error.code in HOLDS_ONE or spool.set_aside(name, error):
                tell(name, error)
        except OSError as error:
            raise RolloutStoreError("INTERNAL", f"The spool {spool.path} cannot be used: {error}") from None


def warner(store: Store, spool: Spool) -> Callable[[str, RolloutStoreError], None]:
    """Warns of the first entry that stays for each kind of reason."""
    told: set[str] = set()

    def warn(name: str, error: RolloutStoreError) -> None:
        if error.code not in told:
            told.add(error.code)
            log.warning(
                "The store %r did not take %s. It stays in the spool %s, and `rollout-store sync` lists all that does. "
                "The reason: %s",
                *(store.name, name, spool.path, error),
            )

    return warn


def records_of(entry: Entry) -> list[Outgoing]:
    def outgoing(at: int, line: bytes) -> Outgoing:
        row = json.loads(line)
        id, rollout_id = id_text(row["id"], "id"), id_text(row.get("rollout_id"), "rollout_id")
        has_payload = row.get("binary_payload") is not None
        return Outgoing(at, id, entry.head["own_ids"], rollout_id, {}, None, line.decode(), has_payload, len(line))

    lines = entry.body.split(b"\n")[:-1] if entry.head["kind"] == "add" else []
    return [outgoing(at, line) for at, line in enumerate(lines)]


def create_if_allowed(store: Store) -> Steps[None]:
    try:
        yield from make_store(store._transport, store.name, exist_ok=True)
    except RolloutStoreError as error:
        # An append token may not create a store, but may well add to it.
        if error.code != "FORBIDDEN":
            raise


def offer_tokenizer(store: Store, file: bytes) -> Steps[None]:
    try:
        yield from set_tokenizer(store, file)
    except RolloutStoreError as error:
        if error.code in STOPS_ALL:
            raise
        # An append token is a choice, and no fault.
        note = log.info if error.code == "FORBIDDEN" else log.warning
        note("The store %r was not given the tokenizer, so the viewer may show ids: %s", store.name, error)


def _read(spool: Spool, name: str) -> Entry | Exception | None:
    """Answers its error, since one that a `Compute` raises ends the whole call."""
    try:
        return spool.read(name)
    except (RolloutStoreError, OSError) as error:
        return error


def _send(store: Store, spool: Spool, name: str, entry: Entry) -> Steps[RolloutStoreError | None]:
    if entry.head["kind"] == "add":
        return (yield from _add(store, spool, name, entry))
    yield from (
        _rewind(store, spool, entry.head) if entry.head["kind"] == "rewind" else offer_tokenizer(store, entry.body)
    )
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
    head, note = entry.head, f"{entry.head['member']}.attempt"
    if head["creates"]:
        yield from create_if_allowed(store)
    membership = Membership((yield from _attempt_for(store, spool, name, head)))
    # No rejoin() would move these records.
    membership.warns_if_behind = False
    records = yield Compute(partial(records_of, entry))
    bad: dict[str, RolloutStoreError] = {}
    allowed: list[Outgoing] = []
    outside: list[Outgoing] = []
    refusal = None
    for record in records:
        why = refusal_by(head.get("scope"), store.name, record.id, record.rollout_id)
        (outside if why else allowed).append(record)
        refusal = refusal or why

    def skip(id: str, error: RolloutStoreError) -> None:
        if error.code in HOLDS_ONE:
            raise error
        bad[id] = error

    try:
        yield from send_records(store, allowed, membership, skip=skip)
    except UnsentRecordsError as error:
        raise error.errors[error.ids[0]] from None
    if membership.attempt is not None:
        # Sending is what frees a full disk.
        with suppress(OSError):
            spool.pin(note, {"attempt": membership.attempt})
    refusal = refusal or next(iter(bad.values()), None)
    if refusal:
        lines = [json_line(record) for record in outside + [one for one in allowed if one.id in bad]]
        spool.write(name, {**head, "records": len(lines)}, lines, REFUSED)
        spool.explain(name, refusal)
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
    try:
        attempt = yield from _attempt_when_made(store, spool, name)
    except RolloutStoreError as error:
        if error.code != "FORBIDDEN":
            raise
        return None
    # Settled before the add, so that a late copy of it cannot land in a later attempt.
    with suppress(OSError):
        attempt = spool.pin(f"{key}.attempt", {"attempt": attempt})["attempt"]
    return attempt


def _attempt_when_made(store: Store, spool: Spool, name: str) -> Steps[int]:
    rewinds = (yield from observe(store))["rewinds"]
    begun = [ended + 1 for ended, rewind in enumerate(rewinds) if rewind.get("at", 0) / 1000 <= secs_of(name)]
    # The service dates a rewind by its arrival. One that waited in this spool counts from when it was asked for.
    notes = [spool.note(f"{rewind}.attempt") for rewind in spool.names(".plan") if rewind < name]
    begun += [note["attempt"] or 0 for note in notes if note]
    return min(max(begun, default=0), len(rewinds))
