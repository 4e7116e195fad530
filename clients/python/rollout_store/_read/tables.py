"""A store's records, straight from its Lance tables. Those still hold the rows that a rewind or an erasure hid."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .._client import StoreClient
from .._errors import RolloutStoreError, invalid
from .._fields import FIELDS
from .._optional import has

# Payloads are stored apart from the tables.
COLUMNS = [name for name in FIELDS if name != "binary_payload"]
# Lance's defaults suit narrow rows, and would hold gigabytes of tokens.
_SCAN = {"batch_size": 1024, "batch_readahead": 2, "fragment_readahead": 2, "io_buffer_size": 256 * 2**20}


def open_tables(
    store: StoreClient,
    *,
    columns: Sequence[str] | None = None,
    filter: str | None = None,
    storage_options: Mapping[str, str] | None = None,
) -> Any:
    """The visible records of the current version, in order, as a `pyarrow.RecordBatchReader` that bypasses the service.

    `filter` is a condition in Lance's SQL. It and `storage_options` go to Lance, which needs read access to the
    bucket or the folder. The schema's metadata has the `version`.
    """
    if not has("lance"):
        raise invalid("open_tables needs pylance; install it, or rollout-store[lance]")
    import lance
    import numpy as np
    import pyarrow as pa

    names = _names_of(columns)
    observed = store.observe()
    for damaged in observed["damaged_tables"]:
        cure = f"run `rollout-store repair {store.name}`"
        raise RolloutStoreError("INTERNAL", f"The table {damaged['uri']} is damaged: {damaged['reason']}; {cure}")
    tables = [lance.dataset(uri, storage_options=dict(storage_options or {})) for uri in observed["tables"]]
    # A table has the columns of the release that wrote it.
    types = {field.name: field.type for table in tables for field in table.schema}
    schema = pa.schema([(name, types.get(name, pa.null())) for name in names], {"version": str(observed["version"])})
    # The ranges ascend and do not overlap, so a position is hidden if an odd number of edges lie at or below it.
    edges = np.array([edge for span in observed["hidden"] for edge in (span["from"], span["until"])], np.int64)

    def batches() -> Iterator[Any]:
        for table in tables:
            stored = [name for name in table.schema.names if name in names or name == "position"]
            for batch in table.scanner(stored, filter, scan_in_order=True, **_SCAN).to_batches():
                is_shown = np.searchsorted(edges, batch["position"].to_numpy(), side="right") % 2 == 0
                shown = batch if is_shown.all() else batch.filter(is_shown)
                arrays = [shown[name] if name in stored else pa.nulls(len(shown), types.get(name)) for name in names]
                yield pa.RecordBatch.from_arrays(arrays, schema=schema)

    return pa.RecordBatchReader.from_batches(schema, batches())


def _names_of(columns: Sequence[str] | None) -> list[str]:
    if columns is None:
        return COLUMNS
    if isinstance(columns, str) or not columns:
        raise invalid("columns: expected a list of one or more names")
    for name in columns:
        if name not in COLUMNS:
            raise invalid(f"columns: the tables have no {name!r}; choose from {', '.join(COLUMNS)}")
    return list(dict.fromkeys(columns))
