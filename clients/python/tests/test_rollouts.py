import json
import math

import pytest

from rollout_store import RolloutStoreError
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


def test_where_picks_rollouts_in_every_read(filled):
    where = {"stop_reason": "length", "metrics.format": 1, "any": {"text": {"matches": r"exit\(\d+\)"}}}
    assert ids(filled.rollouts(where=where)) == ids(filled.list_rollouts(where=where)["rollouts"]) == [17, 19]
    assert ids(filled.records(where=where)) == ids(filled.list_records(where=where)["records"]) == [17, 17, 19, 19]
    assert [ids(group["rollouts"]) for group in filled.groups(1, where=where)] == [[17], [19]]
    [row] = filled.stats(where=where)
    assert (row["reward"]["mean"], row["metrics"], row["stop_reasons"]) == (
        18,
        {"format": {"mean": 1, "count": 2}},
        {"length": 2},
    )


def test_rollouts_page_by_position_or_in_order_and_stay_at_one_version(filled, small_pages):
    assert ids(filled.rollouts(order="-reward", limit=7)) == [19, 18, 17, 16, 15, 14, 13]
    rows = filled.rollouts(columns=["reward", "metrics.format"])
    assert repr(sorted(next(rows).items())) == repr(
        [("metrics.format", 0.0), ("position", 0), ("reward", 0.0), ("rollout_id", "0")]
    )
    filled.annotate(19, reward=-1, flush=True)
    assert [row["reward"] for row in rows] == list(range(1, 20))


def test_stats_take_a_list_of_keys_and_an_order(filled):
    assert [row["key"] for row in filled.stats(["step", "dataset"])] == [[0, "a"], [0, "b"], [1, "a"], [1, "b"]]
    best = filled.stats("group", order="-reward", limit=2, offset=1)
    assert [row["best_reward_mean"] for row in best] == [18, 17]


def test_the_latest_annotation_wins(filled):
    filled.annotate(3, reward=5, metrics={"hack": 1})
    filled.annotate(3, reward=math.inf, metrics={"format": None}, include_in_training=False, note="why", flush=True)
    [row] = filled.rollouts(where={"include_in_training": False})
    assert (row["rollout_id"], row["reward"], row["metrics"], row["step"]) == ("3", math.inf, {"hack": 1}, 0)
    assert filled.trajectory(3)[-1]["content"] == "why"
    filled.annotate(3, include_in_training=False, exclude_reason="leak")
    filled.annotate(3, include_in_training=True, flush=True)
    assert [row["exclude_reason"] for row in filled.rollouts(where={"rollout_id": "3"})] == [""]
    with pytest.raises(RolloutStoreError, match="no rollout 'typo'"):
        filled.annotate("typo", reward=1)
    with pytest.raises(RolloutStoreError, match="annotate: give"):
        filled.annotate(3)


def test_a_judges_words_are_searched_apart_from_the_turns(filled):
    filled.annotate(3, note="It calls exit(4)", flush=True)
    found = [ids(filled.rollouts(where={"any": {key: {"contains": "exit(4)"}}})) for key in ("text", "notes")]
    assert found == [[4], [3]]


def test_a_misspelt_option_is_an_error(filled):
    for call in (filled.records, filled.rollouts, filled.stats, filled.rewind, filled.erase, filled.writer):
        with pytest.raises(TypeError, match="wher"):
            call(wher={"step": 1})
    with pytest.raises(RolloutStoreError, match="stpe"):
        filled.stats(where={"stpe": 1})


def test_a_query_too_long_for_a_url_goes_by_post(filled, proxy, proxied):
    where = {"rollout_id": {"in": ["4", "5", *(f"{n:040}x" for n in range(500))]}}
    assert ids(proxied.rollouts(where=where, columns=["step"], consistent=True)) == [4, 5]
    assert len(list(proxied.records(where=where, filters={"role": "user"}))) == 2
    assert len(proxied.list_groups(1, where=where, limit=5, shard=(0, 1))["groups"]) == 0
    assert len(proxied.list_groups(1, where=where)["groups"]) == 2
    assert proxied.stats(where=where)[0]["rollouts"] == 2
    assert {(request.method, request.path.split("/")[-2]) for request in proxy.requests} == {("POST", "query")}


@pytest.mark.parametrize(
    ("read", "items"),
    [
        (lambda store: list(store.records()), "records"),
        (lambda store: store.list_records(limit=5)["records"], "records"),
        (lambda store: list(store.rollouts()), "rollouts"),
        (lambda store: store.list_rollouts()["rollouts"], "rollouts"),
        (lambda store: list(store.groups(1)), "groups"),
        (lambda store: store.list_groups(1, limit=3)["groups"], "groups"),
        (lambda store: store.stats(), "rows"),
    ],
)
def test_a_read_goes_on_after_an_empty_page(filled, proxy, proxied, read, items):
    proxy.answer_with((200, {}, json.dumps({items: [], "has_more": True, "next": 1, "version": 40}).encode()))
    assert read(proxied)
    assert all("partial=true" in request.path for request in proxy.requests)
    assert "from=1" in proxy.requests[1].path.split("&")


def test_a_page_that_is_followed_waits_only_for_what_is_left(filled, proxy, proxied, monkeypatch):
    monkeypatch.setattr(paging, "monotonic", lambda: 15 * len(proxy.requests))
    empty = (200, {}, json.dumps({"groups": [], "has_more": True, "next": 1, "version": 40}).encode())
    proxy.answer_with(empty, empty)
    assert proxied.list_groups(1, limit=1, wait_secs=20)["groups"]
    assert [request.path.split("wait=")[1].split("&")[0] for request in proxy.requests] == ["20", "5", "0"]


def test_a_read_that_timed_out_is_not_tried_again(proxy, proxied):
    error = {"code": "TOO_LARGE", "message": "Out of time", "timed_out": True}
    proxy.rule = lambda request: (413, {}, json.dumps({"error": error}).encode())
    with pytest.raises(RolloutStoreError, match="Out of time"):
        next(proxied.rollouts())
    assert len(proxy.requests) == 1


def test_an_arrow_reader_reads_a_page_when_it_is_needed(filled, proxy, proxied, small_pages):
    pytest.importorskip("pyarrow")
    reader = proxied.rollouts_arrow(columns=["reward", "metrics.format"])
    assert (len(proxy.requests), reader.schema.metadata) == (1, {b"version": b"40"})
    assert reader.read_all()["metrics.format"].to_pylist() == [0, 1] * 10
    tokens = filled.records_arrow(filters={"role": "assistant"}, columns=["output_tokens"], limit=8).read_all()
    assert tokens["output_tokens"].to_pylist() == [[1] * n for n in range(8)]
    for empty in (filled.rollouts_arrow(where={"step": 9}), filled.records_arrow(limit=0)):
        assert "reward" in empty.schema.names and empty.read_all().num_rows == 0


def test_a_read_that_could_not_be_resumed_is_asked_for_whole(filled, proxy, proxied, small_pages):
    assert ids(proxied.rollouts(order="-reward", limit=4)) == [19, 18, 17, 16]
    assert ids(proxied.list_rollouts(offset=2, limit=2)["rollouts"]) == [2, 3]
    assert [row["key"] for row in proxied.stats(limit=1) + proxied.stats("dataset")] == [0, "a", "b"]
    assert ["partial" in request.path for request in proxy.requests] == [False] * 5
