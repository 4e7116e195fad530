import asyncio
import math

import pytest
from loopback_proxy import DROP

from rollout_store import AsyncRolloutClient, RolloutClient, RolloutStoreError, UnsentRecordsError
from rollout_store._write import annotate_many, sender


@pytest.fixture(autouse=True)
def rollouts(store):
    store.add([{"rollout_id": n, "step": 1, "reward": 0, "content": "an answer"} for n in range(6)])


def said(store, *columns):
    rows = store.rollouts(columns=columns, consistent=True)
    return [tuple(row.get(name) for name in columns) for row in rows]


def test_dicts_are_stored_as_annotate_would_store_them(store):
    rows = [
        {"rollout_id": 0, "reward": 1, "metrics": {"a": True, "b": 2}, "note": "why", "grader_id": "audit"},
        {"rollout_id": "1", "include_in_training": False, "exclude_reason": "down"},
        {"rollout_id": 0, "metrics": {"b": None}, "metrics.c": 3},
        {"rollout_id": 2, "reward": None},
        {"rollout_id": 1, "include_in_training": True},
    ]
    added = asyncio.run(AsyncRolloutClient().store(store.name).annotate_many(iter(rows), flush=True))
    assert [store.get(id)["rollout_id"] for id in added["ids"]] == ["0", "1", "0", "1"]
    assert store.get(added["ids"][0])["content"] == "why"
    first, second, third, *_ = store.rollouts()
    assert (first["reward"], first["metrics"], first["grader_id"]) == (1, {"a": 1, "c": 3}, "audit")
    assert (second["include_in_training"], second["exclude_reason"], third["num_records"]) == (True, "", 1)


def test_in_pandas_a_missing_value_says_nothing(store):
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame(
        {
            "rollout_id": [0, 1, 2],
            "reward": pd.Series([0.9, math.nan, math.nan], dtype="float32"),
            "metrics.hacked": pd.Series([None, True, None], dtype="boolean"),
            "note": ["a", math.nan, None],
        }
    )
    assert len(store.annotate_many(frame.set_index("rollout_id"))["ids"]) == 2
    assert said(store, "reward", "metrics.hacked", "num_records")[:3] == [(0.9, None, 2), (0, 1, 2), (0, None, 1)]


def test_in_arrow_null_says_nothing_and_nan_is_a_failure(store):
    pa = pytest.importorskip("pyarrow")
    store.annotate_many([{"rollout_id": 0, "metrics.b": 5}])
    store.annotate_many(pa.table({"rollout_id": [0, 1], "reward": [None, math.nan], "metrics": [{"a": 1}, {"b": 2}]}))
    first, second, *_ = said(store, "reward", "metrics")
    assert (first, math.isnan(second[0]), second[1]) == ((0, {"a": 1, "b": 5}), True, {"b": 2})


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"rollout_id": 9, "reward": 1}, r"rows\[1\]: the store .* has no rollout '9'"),
        ({"rollout_id": 1, "hacked": 1}, r"rows\[1\]: unknown key 'hacked'.*metrics\.<name>"),
        ({"rollout_id": 1}, r"rows\[1\]: give a reward"),
        ({"reward": 1}, r"rows\[1\]\.rollout_id: expected text"),
        ({"rollout_id": 1, "reward": "1"}, r"rows\[1\]\.reward: expected a number"),
        ({"rollout_id": 1, "metrics.": 1}, r"rows\[1\]\.metrics: '' is not a name"),
        ({"rollout_id": 1, "metrics": {"a": [1]}}, r"rows\[1\]\.metrics\.a: expected a number"),
        ({"rollout_id": 1, "include_in_training": "no"}, r"rows\[1\]\.include_in_training: expected True or False"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_stored(store, monkeypatch, row, message):
    monkeypatch.setattr(sender, "JSON_TARGET_BYTES", 1)
    with pytest.raises(RolloutStoreError, match=message) as raised:
        store.annotate_many([{"rollout_id": 0, "reward": 1}, row])
    assert raised.value.record == 1
    assert said(store, "num_records") == [(1,)] * 6


def test_a_call_that_is_made_again_stores_nothing_twice(store, proxy, proxied, monkeypatch):
    monkeypatch.setattr(sender, "JSON_TARGET_BYTES", 1)
    monkeypatch.setattr(annotate_many, "IDS_BYTES", 10)
    rows = [{"rollout_id": n % 6, "metrics.hacked": n, "note": "why"} for n in range(7)]
    answers = iter([None, DROP, None, DROP])
    proxy.rule = lambda request: (
        next(answers, (503, {}, b"")) if "/records" in request.path and request.method == "POST" else None
    )
    with pytest.raises(UnsentRecordsError):
        proxied.annotate_many(rows)
    proxy.rule = lambda request: None
    second, third = proxied.annotate_many(rows), proxied.annotate_many(rows, flush=True)
    assert (len(second["write_tokens"]), third) == (3, {"ids": second["ids"], "write_tokens": []})
    assert said(store, "metrics.hacked", "num_records") == [(6, 3), *((n, 2) for n in range(1, 6))]


def test_an_earlier_label_can_be_given_again(store):
    for value in (1, 0, 1):
        store.annotate_many([{"rollout_id": 0, "metrics.hacked": value}])
    assert said(store, "metrics.hacked", "num_records")[0] == (1, 4)


def test_many_rows_take_three_requests(store, proxy, proxied):
    store.add([{"rollout_id": n, "content": "an answer"} for n in range(6, 2000)])
    store.annotate_many([{"rollout_id": 0, "reward": 1}])
    proxied.annotate_many({"rollout_id": n, "metrics.n": n} for n in range(2000))
    assert len([request for request in proxy.requests if not request.path.endswith("/writes")]) == 3
    assert said(store, "metrics.n") == [(n,) for n in range(2000)]


def test_a_token_that_cannot_read_annotates_all_the_same(store):
    token = RolloutClient().create_token("append", store.name, ttl_secs=60, rollouts="0")["token"]
    RolloutClient(token=token).store(store.name).annotate_many([{"rollout_id": 0, "reward": 1}], flush=True)
    assert said(store, "reward")[0] == (1,)
