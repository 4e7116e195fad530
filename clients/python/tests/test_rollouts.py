import json

import pytest

from rollout_store._read import paging


@pytest.fixture
def filled(store):
    """Twenty rollouts in two steps, each of a prompt and a graded reply."""
    for n in range(20):
        first = {"rollout_id": n, "step": n // 10, "problem_id": n // 2, "dataset": "ab"[n % 2], "role": "user"}
        last = {"rollout_id": n, "sequence_order": 1, "content": f"exit({n})", "output_tokens": [1] * n}
        grade = {"reward": n, "metrics": {"format": n % 2}, "stop_reason": "length" if n > 16 else "stop"}
        store.add([first, last | grade])
    store.flush()
    return store


@pytest.fixture
def small_pages(monkeypatch):
    for name in ("WIDE", "ROLLOUTS"):
        monkeypatch.setattr(paging, name, paging.PageSizes(3, 3, 10**6))


def ids(rows):
    return [int(row["rollout_id"]) for row in rows]


def test_rollouts_page_by_position_or_in_order_and_stay_at_one_version(filled, small_pages):
    assert ids(filled.rollouts(order="-reward", limit=7)) == [19, 18, 17, 16, 15, 14, 13]
    rows = filled.rollouts(columns=["reward", "metrics.format"])
    assert repr(sorted(next(rows).items())) == repr(
        [("metrics.format", 0.0), ("position", 0), ("reward", 0.0), ("rollout_id", "0")]
    )
    filled.annotate(19, reward=-1, flush=True)
    assert [row["reward"] for row in rows] == list(range(1, 20))


def test_a_page_that_is_followed_waits_only_for_what_is_left(filled, proxy, proxied, monkeypatch):
    monkeypatch.setattr(paging, "monotonic", lambda: 15 * len(proxy.requests))
    empty = (200, {}, json.dumps({"groups": [], "has_more": True, "next": 1, "version": 40}).encode())
    proxy.answer_with(empty, empty)
    assert proxied.list_groups(1, limit=1, wait_secs=20)["groups"]
    assert [request.path.split("wait=")[1].split("&")[0] for request in proxy.requests] == ["20", "5", "0"]


def test_an_arrow_reader_reads_a_page_when_it_is_needed(filled, proxy, proxied, small_pages):
    pytest.importorskip("pyarrow")
    reader = proxied.rollouts_arrow(columns=["reward", "metrics.format"])
    assert (len(proxy.requests), reader.schema.metadata) == (1, {b"version": b"40"})
    assert reader.read_all()["metrics.format"].to_pylist() == [0, 1] * 10
    tokens = filled.records_arrow(filters={"role": "assistant"}, columns=["output_tokens"], limit=8).read_all()
    assert tokens["output_tokens"].to_pylist() == [[1] * n for n in range(8)]
    for empty in (filled.rollouts_arrow(where={"step": 9}), filled.records_arrow(limit=0)):
        assert "reward" in empty.schema.names and empty.read_all().num_rows == 0
