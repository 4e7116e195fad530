"""`open_tables`, on the folder of the tests' server. test_docs.py runs it on a bucket."""

from pathlib import Path
from typing import Any

import pytest

from rollout_store import RolloutStoreError, StoreClient, open_tables

lance = pytest.importorskip("lance")


def turns(count: int, attempt: str = "a") -> list[dict[str, Any]]:
    return [{"rollout_id": f"{attempt}{n}", "step": n % 3, "content": attempt, "reward": n} for n in range(count)]


def read(store: StoreClient, column: str = "rollout_id", **options: Any) -> list[Any]:
    return open_tables(store, columns=[column], **options).read_all()[column].to_pylist()


def observing(monkeypatch: pytest.MonkeyPatch, store: StoreClient, **changes: Any) -> None:
    observed = store.observe() | changes
    monkeypatch.setattr(store, "observe", lambda: observed)


def test_rewound_and_erased_rows_are_left_out_though_the_tables_hold_them(store: StoreClient) -> None:
    store.add(turns(6), flush=True)
    store.cleanup()
    store.rewind(step=2)
    store.add(turns(2, "b"), flush=True)
    store.erase(["a0", "b1"])
    observed = store.observe()
    assert sum(lance.dataset(uri).count_rows() for uri in observed["tables"]) == 8

    assert read(store) == ["a1", "a3", "a4", "b0"]
    assert read(store, filter="reward >= 2") == ["a3", "a4"]
    whole, served = open_tables(store).read_all(), store.records_arrow().read_all()
    assert whole.schema.metadata[b"version"] == str(observed["version"]).encode()
    assert whole.to_pylist() == served.to_pylist()


def test_a_hundred_thousand_hidden_ranges(store: StoreClient, monkeypatch: pytest.MonkeyPatch, tmp_path: Path) -> None:
    import pyarrow as pa

    lance.write_dataset(pa.table({"position": range(300_000)}), tmp_path / "table")
    hidden = [{"from": at, "until": at + 2} for at in range(0, 300_000, 3)]
    observing(monkeypatch, store, tables=[str(tmp_path / "table")], hidden=hidden)
    assert read(store, "position") == list(range(2, 300_000, 3))


def test_a_column_that_an_older_table_lacks_is_null_there(
    store: StoreClient, monkeypatch: pytest.MonkeyPatch, tmp_path: Path
) -> None:
    store.add([{"rollout_id": "r", "done": True}], flush=True)
    [uri] = store.observe()["tables"]
    lance.write_dataset(lance.dataset(uri).to_table().drop_columns("done"), tmp_path / "older")
    observing(monkeypatch, store, tables=[str(tmp_path / "older"), uri])
    assert read(store, "done") == [None, True]


def test_an_empty_store_has_no_rows(store: StoreClient) -> None:
    assert read(store) == []


def test_a_damaged_table_is_an_error(store: StoreClient, monkeypatch: pytest.MonkeyPatch) -> None:
    observing(monkeypatch, store, damaged_tables=[{"uri": "t.lance", "reason": "a file is missing"}])
    with pytest.raises(RolloutStoreError, match=r"t\.lance is damaged: a file is missing; run `rollout-store repair"):
        open_tables(store)


@pytest.mark.parametrize("columns", ["reward", [], ["rewrad"], ["fingerprint"], ["binary_payload"]])
def test_bad_columns_are_refused(store: StoreClient, columns: Any) -> None:
    with pytest.raises(RolloutStoreError, match=r"^columns: "):
        open_tables(store, columns=columns)
