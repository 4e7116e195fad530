"""A store as a trainer's log. Nothing here raises or waits long: training matters more than its record."""

from collections.abc import Callable, Sequence

from .._admin import make_store
from .._client import RolloutClient, StoreClient
from .._errors import FencedError, RolloutStoreError, log
from .._http.blocking import run
from .._membership import Membership
from .._tokenizer import file_of
from .._write.limits import MIB
from .._write.outgoing import NewRecord, Outgoing
from .._write.writer import BackgroundWriter

# Several large steps, so that a slow store costs nothing.
MAX_BUFFER_BYTES = 1024 * MIB
WAIT_SECS = 30
BLOCKING_RETRIES = 5


class RunLog(BackgroundWriter):
    """Every id that it is given starts with the step and a dash, which is how a warning names what was lost."""

    def __init__(self, client: RolloutClient | None, name: str) -> None:
        self._client = client or RolloutClient(retries=8, timeout_secs=WAIT_SECS)
        # For the calls on the trainer's own thread. Its other ranks wait at a barrier, and that has a time limit.
        # It has memberships of its own, or its rewind would wait without limit for what is queued here.
        self.impatient = StoreClient(self._client._transport.within(BLOCKING_RETRIES, WAIT_SECS), name, {})
        self._is_created = False
        self._tokenizer: bytes | None = None
        self.name = name
        super().__init__(self._client.store(name), MAX_BUFFER_BYTES)

    @property
    def attempt(self) -> int | None:
        return self._store.attempt

    def join(self, attempt: int | None) -> None:
        self._store._join(attempt)

    def offer_tokenizer(self, tokenizer: object) -> None:
        """It follows the next rollouts. It is read here, since the sender's thread must not share it with training."""
        try:
            self._tokenizer = file_of(tokenizer)
        except Exception as error:
            self._note_no_tokenizer(error)

    def log_step(self, step: int, make_records: Callable[[], Sequence[NewRecord]]) -> None:
        if not self._has_room():
            self._warn(f"step {step}", f"over {MAX_BUFFER_BYTES // MIB} MiB are still waiting to be sent")
            return
        try:
            self._queue(make_records())
        except FencedError:
            self._warn(f"step {step}", "the store was rewound, by another run or by hand, and this run is fenced")
        except Exception as error:
            self._warn(f"step {step}", f"its rollouts could not be read ({error!r})")

    def wait(self, *, is_last: bool = False) -> None:
        """For what is queued. At the end of a run it also seals, and warns of records that were set aside."""
        if not self._wait_until_sent(WAIT_SECS):
            log.warning(
                "The store %r has not taken all rollouts after %d s; they are still being sent", self.name, WAIT_SECS
            )
        elif is_last:
            run(self.impatient._unchecked.check(seal=True))

    def _send(self, records: list[Outgoing], membership: Membership) -> None:
        if not self._is_created:
            try:
                run(make_store(self._client._transport, self.name, exist_ok=True))
            except RolloutStoreError as error:
                # An append token may not create a store, but may well add to it.
                if error.code != "FORBIDDEN":
                    self._fail({record.id: error for record in records})
                    return
            self._is_created = True
        super()._send(records, membership)
        tokenizer, self._tokenizer = self._tokenizer, None
        try:
            if tokenizer:
                self._client.store(self.name).set_tokenizer(tokenizer)
        except RolloutStoreError as error:
            self._note_no_tokenizer(error)

    def _note_no_tokenizer(self, error: Exception) -> None:
        # An append token is a choice, and no fault.
        note = log.info if getattr(error, "code", None) == "FORBIDDEN" else log.warning
        note("The store %r was not given the tokenizer, so the viewer may show ids: %s", self.name, error)

    def _fail(self, errors: dict[str, RolloutStoreError]) -> None:
        steps = ", ".join(dict.fromkeys(id[: id.index("-", 1)] for id in errors))
        self._warn(f"{len(errors)} record(s) of step {steps}", str(next(iter(errors.values()))))

    def _warn(self, what: str, why: str) -> None:
        log.warning("Not stored in %r: %s. Training goes on. The reason: %s", self.name, what, why)
