"""The blocking client. Each method is a call that `_async_client.py` has too."""

from collections.abc import Callable, Iterable
from functools import wraps
from itertools import chain
from typing import Any, Concatenate

from . import _admin as admin
from . import _attempts as attempt_calls
from . import _tokenizer as tokenizer_calls
from ._episode.shared_writer import episode
from ._http.blocking import P, iterate, iterator, method, run
from ._http.steps import Stream
from ._read import batch as batch_calls
from ._read import calls as read_calls
from ._read import payloads as payload_calls
from ._store import Store
from ._write import calls as write_calls
from ._write.annotate_many import annotate_many
from ._write.attach import attach
from ._write.writer import MAX_BUFFER_BYTES, BackgroundWriter


def _reader(call: Callable[Concatenate[Store, P], Stream[Any]]) -> Callable[Concatenate[Store, P], Any]:
    """Makes a `pyarrow.RecordBatchReader` of a stream of tables. The first is read at once, for its schema."""

    @wraps(call)
    def read(store: Store, /, *args: P.args, **options: P.kwargs) -> Any:
        tables = iterate(call(store, *args, **options))
        import pyarrow as pa

        first = next(tables)
        batches = (batch for table in chain([first], tables) for batch in table.to_batches())
        return pa.RecordBatchReader.from_batches(first.schema, batches)

    return read


class StoreClient(Store):
    """One store, over HTTP. Get it from `RolloutClient`.

    Reads share their options: `where` picks rollouts, `filters` picks among records, only `columns` are read, `as_of`
    reads that version, `consistent` seals first, and `from_` is the first position to consider.
    """

    add = method(write_calls.add)
    annotate = method(write_calls.annotate)
    annotate_many = method(annotate_many)
    attach = method(attach)
    episode = episode
    write_state = method(write_calls.write_state)
    write_info = method(write_calls.write_info)
    flush = method(write_calls.flush)

    get = method(read_calls.get)
    blob = method(read_calls.blob)
    tensors = method(payload_calls.tensors)
    trajectory = method(read_calls.trajectory)
    list_records = method(read_calls.list_records)
    records = iterator(read_calls.records)
    records_arrow = _reader(read_calls.records_arrow)

    list_rollouts = method(read_calls.list_rollouts)
    rollouts = iterator(read_calls.rollouts)
    rollouts_arrow = _reader(read_calls.rollouts_arrow)
    stats = method(read_calls.stats)

    list_groups = method(read_calls.list_groups)
    groups = iterator(read_calls.groups)
    batch = method(batch_calls.batch)

    info = method(admin.info)
    update = method(admin.update)
    observe = method(admin.observe)
    cleanup = method(admin.cleanup)
    rewind = method(attempt_calls.rewind)
    rejoin = method(attempt_calls.rejoin)
    erase = method(admin.erase)
    set_tokenizer = method(tokenizer_calls.set_tokenizer)
    tokenizer = method(tokenizer_calls.tokenizer)

    def writer(self, *, max_buffer_bytes: int = MAX_BUFFER_BYTES) -> BackgroundWriter:
        """A writer that holds up to `max_buffer_bytes` in memory, and the rest in the spool. Use it in a `with`."""
        return BackgroundWriter(self, max_buffer_bytes)


class RolloutClient(admin.Service):
    """A Rollout Store service, over HTTP. Threads and processes may share it, and it needs no closing.

    `url` defaults to `ROLLOUT_URL`, and then to `http://127.0.0.1:3000`; `token` to `ROLLOUT_TOKEN`; `ca_file`, a
    private certificate authority, to `ROLLOUT_CA_FILE`. After a lost reply or an overload, a request is sent again up
    to `retries` times. A try ends after `timeout_secs` of silence.
    """

    list_stores = method(admin.list_stores)
    list_runs = method(admin.list_runs)
    delete_store = method(admin.delete_store)
    purge_store = method(admin.purge_store)
    create_token = method(admin.create_token)

    def store(self, name: str) -> StoreClient:
        """Makes no request, so the store need not exist yet."""
        return StoreClient(self._transport, name, self._memberships)

    def create_store(
        self, name: str, *, exist_ok: bool = False, config: Any = None, tags: Iterable[str] | None = None
    ) -> StoreClient:
        """With `exist_ok`, a store that exists gains the `tags`, and a `config` takes the place of its own."""
        run(admin.create_store(self, name, exist_ok, config, tags))
        return self.store(name)
