"""A seal sets records aside long after their add returned. This asks the service about them, and tells their writer."""

import logging
import os
from dataclasses import dataclass, field
from time import monotonic

from .. import _limits as limits
from .._errors import RolloutStoreError, ignoring, log
from .._http.steps import Steps
from .._store import Store

# Twice the default time between seals.
CHECK_EVERY_SECS = 60
# Writes of one process that are remembered while nothing seals them.
MAX_WRITES = 100_000

_WHY = {
    "conflicting_rows": "different records have their ids. If a step is being run again, rewind the store first",
    "fenced_rows": "a rewind ended their attempt",
    "damaged_rows": "storage damaged the write. Send them again",
}


@dataclass
class _Watched:
    # Oldest first. Of several threads that ask about a write, the one that takes it out tells, so there is no lock.
    tokens: dict[str, bool] = field(default_factory=dict)
    checked_at: float = 0


# Shared by all objects for one store, since `client.store(name)` and unpickling make a new one each time. The key has
# the process id, or a forked child would report its parent's writes too.
_watched: dict[tuple[object, ...], _Watched] = {}


def watch(store: Store, write_token: str) -> None:
    watched = _watched_in(store)
    if not watched.tokens:
        watched.checked_at = monotonic()
    if len(watched.tokens) < MAX_WRITES:
        watched.tokens[write_token] = True


def check_if_due(store: Store) -> Steps[None]:
    if monotonic() - _watched_in(store).checked_at >= CHECK_EVERY_SECS:
        yield from check(store)


def check(store: Store, *, seal: bool = False) -> Steps[None]:
    """The records are safe whatever happens here, so it raises nothing and does not wait for a store that is down."""
    watched, transport = _watched_in(store), store._transport.within(0)
    watched.checked_at = monotonic()
    tokens = list(watched.tokens)
    try:
        if seal and tokens:
            # An append token may not.
            with ignoring("FORBIDDEN"):
                yield from transport.post(f"{store._path}/flush")
        for at in range(0, len(tokens), limits.WRITES_AT_ONCE):
            asked = tokens[at : at + limits.WRITES_AT_ONCE]
            reply = yield from transport.post(f"{store._path}/writes", {"write_tokens": asked})
            sealed = {token for token in {*asked} - {*reply["unsealed"]} if watched.tokens.pop(token, False)}
            writes = [write for write in reply["set_aside"] if write["write_token"] in sealed]
            for write, kind in ((write, kind) for write in writes for kind in _WHY if write.get(kind)):
                log.warning(
                    "%d record(s) of the write %s were set aside, and `rollout-store rejected %s` lists them: %s",
                    *(write[kind], write["write_token"], store.name, _WHY[kind]),
                )
            # Seals take the oldest first, so none is sealed after one that is not.
            if reply["unsealed"]:
                break
    except RolloutStoreError as error:
        if error.code == "NOT_FOUND":
            watched.tokens.clear()
        else:
            # A check that seals is a writer's last, so no later one will tell.
            level = logging.WARNING if seal else logging.INFO
            log.log(level, "Could not ask %r whether it set any record aside: %s", store.name, error)


def _watched_in(store: Store) -> _Watched:
    return _watched.setdefault((os.getpid(), store._transport.identity, store.name), _Watched())
