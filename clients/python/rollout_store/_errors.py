import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from .shapes import ErrorCode as ErrorCode

log = logging.getLogger("rollout_store")


class RolloutStoreError(Exception):
    """After the code `OVERLOADED` send again, after `INTERNAL` tell the operator, and else mend the request."""

    def __init__(
        self,
        code: ErrorCode,
        message: str,
        write_token: str | None = None,
        record: int | None = None,
        timed_out: bool = False,
    ) -> None:
        super().__init__(message)
        self.code: ErrorCode = code
        # Set when the records of an add are durable and only making them visible failed.
        self.write_token = write_token
        # Set when the error is about one record: its index among those that the caller passed.
        self.record = record
        # A read ran out of time, and asking again would not help.
        self.timed_out = timed_out

    def __reduce__(self) -> tuple[object, ...]:
        # Process pools pickle a worker's error, and by default would call its class with the message alone.
        # A copy also comes this way, and so has no traceback, which would hold the records.
        return Exception.__new__, (type(self), *self.args), vars(self)


class UnsentRecordsError(RolloutStoreError):
    """The records in `ids` were not acknowledged, each for its reason in `errors`. All the others are stored.

    `spool` is the folder in which a background writer has kept some of them, if it has.
    """

    def __init__(self, errors: Mapping[str, RolloutStoreError], spool: str | None = None) -> None:
        self.spool = spool
        self.errors = dict(errors)
        self.ids = list(errors)
        first = next((error for error in errors.values() if error.code == "FENCED"), errors[self.ids[0]])
        named = ", ".join(map(repr, self.ids[:5])) + (", ..." if len(self.ids) > 5 else "")
        message = f"{len(self.ids)} record(s) were not acknowledged ({named}): {first}"
        if spool:
            message += f". What could be kept is in the spool {spool}; run `rollout-store sync`"
        super().__init__(first.code, message, record=first.record)


class FencedError(UnsentRecordsError):
    """A rewind has ended the attempt that these records belong to. `store.rejoin()` takes the current one."""


def unsent(errors: Mapping[str, RolloutStoreError], spool: str | None = None) -> UnsentRecordsError:
    is_fenced = any(error.code == "FENCED" for error in errors.values())
    return (FencedError if is_fenced else UnsentRecordsError)(errors, spool)


def invalid(message: str) -> RolloutStoreError:
    return RolloutStoreError("INVALID_REQUEST", message)


@contextmanager
def ignoring(*codes: ErrorCode) -> Iterator[None]:
    try:
        yield
    except RolloutStoreError as error:
        if error.code not in codes:
            raise
