import gzip
import json
import os
import pickle

import pytest
from loopback_proxy import DROP

from rollout_store import RolloutStoreError, UnsentRecordsError
from rollout_store import _limits as limits
from rollout_store._write import outgoing, sender

MIB = 1024 * 1024


def sent_ids(proxy):
    bodies = [request.body for request in proxy.requests if request.body]
    return [[json.loads(line)["id"] for line in gzip.decompress(body).splitlines()] for body in bodies]


def test_a_step_of_30_mb_is_stored_exactly_once_although_a_fifth_of_the_replies_are_lost(store, proxy, proxied):
    np = pytest.importorskip("numpy")
    random = np.random.default_rng(0)
    tokens = random.integers(0, 150_000, (5120, 700))
    logprobs = -random.exponential(1, tokens.shape).astype(np.float32)
    mask = np.ones(700, bool)
    samples = [
        {
            "rollout_id": n,
            "problem_id": n // 8,
            "reward": n % 2,
            "output_tokens": tokens[n],
            "output_logprobs": logprobs[n],
            "loss_mask": mask,
            "content": "word " * 30,
        }
        for n in range(5120)
    ]
    proxy.rule = lambda request: DROP if len(proxy.requests) % 5 == 0 else None

    ids = proxied.add(samples, flush=True)["ids"]

    assert sum(map(len, {request.body for request in proxy.requests})) > 30e6
    while not store.flush()["complete"]:
        pass
    observed = store.observe()
    assert (observed["row_count"], observed["conflicting_rows"]) == (5120, 0)
    assert observed["duplicate_rows"] > 500
    stored = proxied.records_arrow(columns=["output_tokens", "output_logprobs"]).read_all()
    assert stored["id"].to_pylist() == ids
    assert np.array_equal(np.stack(stored["output_tokens"].to_numpy()), tokens)
    assert np.array_equal(np.stack(stored["output_logprobs"].to_numpy()), logprobs)


def test_cuts_fall_between_rollouts(proxy, proxied):
    proxied.add({"id": id, "rollout_id": id[0], "content": "x" * 3 * MIB} for id in ["a0", "b0", "b1"])
    assert sent_ids(proxy) == [["a0"], ["b0", "b1"]]


def test_records_that_come_turn_by_turn_stay_in_one_add(store, proxy, proxied):
    ids = ["a0", "b0", "a1", "b1", "c0"]
    fields = {"problem_id": "p", "content": "x" * 3 * MIB}
    proxied.add({"id": id, "rollout_id": id[0], "reward": int(id[1]), **fields} for id in ids)
    assert sent_ids(proxy) == [ids[:4], ids[4:]]
    [group] = store.groups(2, columns=["id"], consistent=True)
    assert [rollout["reward"] for rollout in group["rollouts"]] == [1, 1]


def test_turns_that_no_add_can_hold_are_regrouped_by_rollout(proxy, proxied, monkeypatch):
    monkeypatch.setattr(limits, "RECORDS", 3)
    proxied.add({"id": id, "rollout_id": id[0]} for id in ["a0", "b0", "a1", "b1"])
    assert sent_ids(proxy) == [["a0", "a1"], ["b0", "b1"]]


def test_lists_that_outgrow_an_add_as_json_are_cut_again(proxy, proxied, monkeypatch):
    monkeypatch.setattr(outgoing, "MAX_ADD_BYTES", 5000)
    fields = {"output_logprobs": [-1 / 3] * 100, "input_logprobs": [None]}
    proxied.add({"id": id, "rollout_id": id[0], **fields} for id in ["a0", "b0", "a1", "b1"])
    assert sorted(id for ids in sent_ids(proxy) for id in ids) == ["a0", "a1", "b0", "b1"]
    assert max(len(gzip.decompress(request.body)) for request in proxy.requests) <= 5000


def test_what_compresses_badly_is_cut_again_and_not_uploaded(proxy, proxied):
    proxied.add({"id": r, "rollout_id": r, "binary_payload": os.urandom(5 * MIB // 2)} for r in "ab")
    assert sent_ids(proxy) == [["a"], ["b"]]
    assert {request.method for request in proxy.requests} == {"POST"}


@pytest.mark.parametrize(
    ("limit", "value"), [("_limits.PAYLOADS", 2), ("_limits.RECORDS", 2), ("_write.outgoing.MAX_ADD_BYTES", 2500)]
)
def test_a_limit_cuts_within_a_rollout(proxy, proxied, monkeypatch, limit, value):
    monkeypatch.setattr(f"rollout_store.{limit}", value)
    proxied.add({"id": id, "rollout_id": "r", "binary_payload": b"x" * 750} for id in "abc")
    assert sent_ids(proxy) == [["a", "b"], ["c"]]


def test_a_record_over_the_limit_is_named(store, monkeypatch):
    monkeypatch.setattr(outgoing, "MAX_ADD_BYTES", MIB)
    with pytest.raises(RolloutStoreError, match=r"records\[0\]: over 1 MiB"):
        store.add([{"rollout_id": "r", "content": "x" * MIB}])


def test_an_upload_that_the_service_deleted_before_a_lost_reply_is_made_again(store, proxy, proxied, monkeypatch):
    store.add([{"rollout_id": "gone"}], flush=True)
    store.erase(rollout_ids=["gone"])
    monkeypatch.setattr(limits, "WIRE_BYTES", 1)
    monkeypatch.setattr(sender, "_cut_to_fit", lambda add, *_: [add])
    once = iter([DROP])
    proxy.rule = lambda request: next(once, None) if "upload=" in request.path else None
    proxied.add([{"id": id, "rollout_id": id} for id in ("gone", "kept")], flush=True)
    assert [record["id"] for record in store.records()] == ["kept"]
    assert [request.method for request in proxy.requests].count("PUT") == 2


def test_a_large_record_goes_and_comes_by_signed_urls_that_never_see_the_token(proxy, proxied):
    payload = os.urandom(5 * MIB)
    proxied.add([{"id": "big", "rollout_id": "r", "binary_payload": payload}], flush=True)
    assert proxied.blob("big") == payload
    without_token = [(r.method, r.path.split("/")[1]) for r in proxy.requests if "Authorization" not in r.headers]
    assert without_token == [("PUT", "transfers"), ("GET", "transfers")]


def test_a_refusal_names_the_callers_index_and_every_record_that_is_left(store, monkeypatch):
    monkeypatch.setattr(limits, "RECORDS", 2)
    records = [{"id": id, "rollout_id": id, "step": 1.5 if id == "d" else 1} for id in "abcde"]
    with pytest.raises(UnsentRecordsError, match=r"records\[3\]\.step: 1.5 is not an integer") as raised:
        store.add(records)
    assert [record["id"] for record in store.records(consistent=True)] == ["a", "b"]
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (copy.code, copy.ids, copy.record, str(copy)) == ("INVALID_REQUEST", ["c", "d", "e"], 3, str(raised.value))


def test_the_bad_record_is_the_one_in_the_errors_field_whatever_its_message_says(store, proxy, proxied):
    error = {"code": "INVALID_REQUEST", "message": "records[0] is fine", "record": 1}
    proxy.answer_with((400, {}, json.dumps({"error": error}).encode()))
    with pytest.raises(UnsentRecordsError) as raised, proxied.writer() as writer:
        writer.add({"id": id, "rollout_id": id} for id in "abc")
    assert raised.value.ids == ["b"]
    assert [record["id"] for record in store.records()] == ["a", "c"]
