"""The asyncio client. Each method is a call that `_client.py` has too."""

from collections.abc import Iterable
from typing import Any

from . import _admin as admin
from . import _attempts as attempt_calls
from . import _tokenizer as tokenizer_calls
from ._episode.shared_writer import episode
from ._http.awaiting import iterator, method, run
from ._read import batch as batch_calls
from ._read import calls as read_calls
from ._read import payloads as payload_calls
from ._store import Store
from ._write import calls as write_calls
from ._write.annotate_many import annotate_many
from ._write.attach import attach
from ._write.writer import MAX_BUFFER_BYTES, AsyncBackgroundWriter


class AsyncStoreClient(Store):
    """A `StoreClient` whose methods are awaited. Its iterators take `async for`, and the Arrow ones give tables."""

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
    records_arrow = iterator(read_calls.records_arrow)

    list_rollouts = method(read_calls.list_rollouts)
    rollouts = iterator(read_calls.rollouts)
    rollouts_arrow = iterator(read_calls.rollouts_arrow)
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

    def writer(self, *, max_buffer_bytes: int = MAX_BUFFER_BYTES) -> AsyncBackgroundWriter:
        """A writer that holds up to `max_buffer_bytes` in memory, and the rest in the spool."""
        return AsyncBackgroundWriter(self, max_buffer_bytes)


class AsyncRolloutClient(admin.Service):
    """A `RolloutClient` whose methods are awaited. Tasks, loops and processes may share it, and it needs no closing."""

    list_stores = method(admin.list_stores)
    list_runs = method(admin.list_runs)
    delete_store = method(admin.delete_store)
    purge_store = method(admin.purge_store)
    create_token = method(admin.create_token)

    def store(self, name: str) -> AsyncStoreClient:
        """Makes no request, so the store need not exist yet."""
        return AsyncStoreClient(self._transport, name, self._memberships)

    async def create_store(
        self, name: str, *, exist_ok: bool = False, config: Any = None, tags: Iterable[str] | None = None
    ) -> AsyncStoreClient:
        """With `exist_ok`, a store that exists gains the `tags`, and a `config` takes the place of its own."""
        await run(admin.create_store(self, name, exist_ok, config, tags))
        return self.store(name)
