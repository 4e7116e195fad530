"""Which attempt of a store a client writes in."""

import os
from threading import Event

from ._errors import log
from ._spool.names import Names


class Membership:
    """A client's part in one attempt.

    Records belong to the membership of the moment when they were handed over, so those that are still queued at a
    `rejoin()` cannot slip into the next attempt.
    """

    def __init__(self, attempt: int | None = None, *, awaits_rewind: bool = False) -> None:
        # Unknown until the first add is answered, or the rewind that begins it is made.
        self.attempt = attempt
        self.awaits_rewind = awaits_rewind
        # Stands for the attempt in the spool.
        self.key = Names().next()
        # The server's refusal. Nothing is sent after it: a grade may be meant for a refused rollout.
        self.fence: str | None = None
        self.warns_if_behind = True
        # One for each batch in a background writer, with the process that sends it. A forked child sends none of them.
        self._queued: dict[Event, int] = {}

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.attempt,), {"fence": self.fence, "warns_if_behind": self.warns_if_behind}

    def settle(self, attempt: int | None) -> None:
        self.attempt = attempt
        self.awaits_rewind = False

    def hear(self, store: str, current: int) -> None:
        """Takes the attempt in the reply to an add."""
        if self.attempt is None:
            self.attempt = current
        elif current > self.attempt and self.warns_if_behind:
            self.warns_if_behind = False
            log.warning(
                "The store %r is in attempt %d, and this client holds attempt %d, so its grades go to the rollouts of "
                "attempt %d. To grade the resumed run, call rejoin()",
                *(store, current, self.attempt, self.attempt),
            )

    def note_queued(self, done: Event) -> None:
        self._queued[done] = os.getpid()

    def note_done(self, done: Event) -> None:
        del self._queued[done]
        done.set()

    def drain(self) -> None:
        """Waits until all that was queued so far is acknowledged, is in the spool or has failed."""
        for done, pid in self._queued.copy().items():
            if pid == os.getpid():
                done.wait()


# A client's, by the store's name. All the objects that it hands out for one store share the entry.
Memberships = dict[str, Membership]
