"""Adds that hold tokens go as Arrow, and store what JSON would."""

import math
import tracemalloc
from datetime import datetime, timezone

import pytest

from rollout_store import RolloutStoreError, from_padded
from rollout_store._write import sender

np = pytest.importorskip("numpy")
pytest.importorskip("pyarrow")

ARROW = "application/vnd.apache.arrow.stream"
RECORDS = [
    {
        "id": "full",
        "rollout_id": 7,
        "problem_id": 2**70,
        "group_id": "g",
        "step": np.int64(3),
        "created_at": datetime(2026, 3, 1, 12, 0, 0, 123456, timezone.utc),
        "content": "naïve \u2028 \x00 🙂",
        "input_tokens": [1, 2],
        "output_tokens": np.array([0, 2**31 - 1]),
        "output_logprobs": np.array([-0.1, math.nan, -math.inf, -0.0, 1e-60]),
        "ref_logprobs": np.float16([-0.1]),
        "advantages": np.uint32([0xFFC00000, 0x7FC00001]).view(np.float32),  # NaNs, but not the usual one.
        "loss_mask": np.array([True, False]),
        "reward": 1,
        "score": math.nan,
        "include_in_training": False,
        "relationships": [{"target_id": "bare", "relation": "after", "weight": 1}, {"target_id": "x", "relation": "y"}],
        "binary_payload": b"\x00\xff",
        "metadata": {"big": 2**70, "nan": math.nan, "text": "\ud800", "one": 1.0},
        "metrics": {"a": True, "b": None, "c": math.nan},
        "position": 99,
    },
    {"id": 2, "rollout_id": "r", "reward": -0.0, "output_tokens": [], "loss_mask": [1.0], "metadata": "text"},
    {"id": "bare", "rollout_id": "r", "dataset": None, "output_tokens": None, "metrics": {}, "binary_payload": b""},
]


def types_sent(proxy):
    return [request.headers["Content-Type"] for request in proxy.requests if "/records" in request.path]


def test_the_same_records_as_json_are_duplicates(store, proxy, proxied, monkeypatch):
    proxied.add(RECORDS, flush=True)
    monkeypatch.setattr(sender, "has_arrow", lambda: False)
    proxied.add(RECORDS, flush=True)
    assert types_sent(proxy) == [ARROW, "application/gzip"]
    observed = store.observe()
    assert (observed["row_count"], observed["duplicate_rows"], observed["conflicting_rows"]) == (3, 3, 0)


@pytest.mark.parametrize(
    ("fields", "stored"),
    [
        ({"output_logprobs": [None, -1]}, [None, -1.0]),
        ({"content": "\ud800"}, "\ufffd"),
        ({"step": 2.0}, 2),
        ({"policy_version": 1.0}, "1.0"),
    ],
)
def test_what_does_not_fit_a_column_is_stored_all_the_same(store, fields, stored):
    store.add([RECORDS[0], {"id": "odd", "rollout_id": "r", **fields}], flush=True)
    assert store.get("odd")[next(iter(fields))] == stored


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"output_tokens": np.array([1, 2**32 + 1])}, r"\.output_tokens\[1\]: 4294967297 is outside"),
        ({"output_tokens": np.array([1.5])}, r"\.output_tokens\[0\]: 1.5 is not an integer"),
        ({"output_tokens": np.array([math.nan])}, r"\.output_tokens\[0\]"),
        ({"output_tokens": np.array([True])}, r"\.output_tokens\[0\]"),
        ({"output_tokens": np.eye(2, dtype=int)}, r"\.output_tokens\[0\]"),
        ({"loss_mask": np.array([256])}, r"\.loss_mask\[0\]: 256 is outside"),
        ({"output_logprobs": np.array([-1e60])}, r"\.output_logprobs\[0\]: -1e\+60 is outside"),
        ({"step": 2**40}, r"\.step: 1099511627776 is outside"),
        ({"reward": True}, r"\.reward"),
        ({"content": 5}, r"\.content"),
        ({"rewrad": None}, ': unknown field "rewrad"'),
        ({"relationships": [{"target_id": "a", "relation": "b", "wieght": 1}]}, r"\.relationships\[0\]: unknown key"),
    ],
)
def test_a_value_is_refused_and_never_altered_to_fit(store, fields, message):
    with pytest.raises(RolloutStoreError, match=r"records\[1\]" + message) as raised:
        store.add([RECORDS[0], {"rollout_id": "r", **fields}])
    assert (raised.value.record, store.observe()["unflushed_rows"]) == (1, 0)


def test_tokens_never_become_python_numbers(store):
    tokens = np.arange(1000, 501_000, dtype=np.int32)
    store.add([{"rollout_id": "warm", "output_tokens": tokens[:1], "reward": 0}], flush=True)
    store.batch(1, 1)
    tracemalloc.start()
    store.add([{"rollout_id": "r", "output_tokens": tokens, "reward": 1}], flush=True)
    batch = store.batch(1, 1, from_=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array_equal(batch["output_tokens"][0], tokens)
    # A list would take 36 bytes for each.
    assert peak < 24 * len(tokens)


class Tensor:
    """Acts as a bfloat16 torch tensor on a GPU that needs grad."""

    def __init__(self, values, needs=("detach", "cpu", "float")):
        self.values, self.needs = np.float32(values), needs

    def after(self, step):
        return Tensor(self.values, [need for need in self.needs if need != step])

    def detach(self):
        return self.after("detach")

    def cpu(self):
        return self.after("cpu")

    def float(self):
        return self.after("float")

    def is_floating_point(self):
        return True

    def element_size(self):
        return 2

    def numpy(self):
        assert not self.needs
        return self.values


PADDED = {
    "prompt_ids": np.array([[0, 5, 6], [0, 5, 6], [7, 0, 0], [7, 0, 0]]),
    "prompt_mask": np.array([[0, 1, 1], [0, 1, 1], [1, 0, 0], [1, 0, 0]]),
    "response_ids": np.array([[1, 2, 3], [4, 0, 0], [1, 9, 3], [0, 0, 0]]),
    "response_mask": np.array([[1, 1, 1], [1, 0, 0], [1, 0, 1], [0, 0, 0]]),
}


def test_padded_tensors_are_stored_without_their_padding(store):
    records = from_padded(
        **PADDED,
        logprobs=Tensor(-PADDED["response_ids"]),
        rewards=Tensor([[0, 0, 1], [0.5, 0, 0], [0.25, 0, 0.5], [0, 0, 0]]),
        advantages=Tensor([1, -1, 2, -2]),
        metrics={"format": [1, 0, 1, 0]},
        group_size=2,
        step=np.int64(4),
        content=list("abcd"),
    )
    store.add(records, flush=True)
    stored = list(store.records())

    def column(name):
        return [record[name] for record in stored]

    assert column("input_tokens") == [[5, 6], [5, 6], [7], [7]]
    assert column("output_tokens") == [[1, 2, 3], [4], [1, 9, 3], []]
    assert column("num_output_tokens") == [3, 1, 2, 0]
    assert column("loss_mask") == [[1, 1, 1], [1], [1, 0, 1], []]
    assert column("output_logprobs") == [[-1, -2, -3], [-4], [-1, -9, -3], []]
    assert (column("reward"), column("advantage")) == ([1, 0.5, 0.75, 0], [1, -1, 2, -2])
    assert (column("step"), column("content"), column("metrics")[1]) == ([4] * 4, list("abcd"), {"format": 0})
    for name in ("group_id", "problem_id"):
        a, b, c, d = column(name)
        assert a == b != c == d


def test_float32_rewards_keep_their_decimals():
    given = np.full(4, 0.9, np.float32)
    by_token = np.float32([[0.7, 0.2, 0]] * 4)
    record = from_padded(**PADDED, rewards=by_token, advantages=given, metrics={"m": given}, score=given)[0]
    assert [record["reward"], record["advantage"], record["metrics"]["m"], record["score"]] == [0.9] * 4


def test_a_misspelt_argument_of_from_padded_is_named_at_once():
    with pytest.raises(RolloutStoreError, match=r"group_sise: neither .* did you mean group_size"):
        from_padded(**PADDED, group_sise=2)


def test_a_prompts_logprobs_lose_their_padding_with_it():
    for record in from_padded(**PADDED, input_logprobs=-PADDED["prompt_ids"]):
        assert (-np.array(record["input_logprobs"])).tolist() == record["input_tokens"].tolist()


@pytest.mark.parametrize("cut", [np.s_[:0], np.s_[:, :0]])
def test_a_batch_may_have_no_rows_or_no_tokens(cut):
    empty = {name: array[cut] for name, array in PADDED.items()}
    records = from_padded(**empty, group_size=2)
    assert [len(record["output_tokens"]) for record in records] == [0] * len(empty["response_ids"])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"logprobs": np.zeros((4, 2))}, r"logprobs: expected the shape \(4, 3\), found \(4, 2\)"),
        ({"output_logprobs": np.zeros((4, 3))}, "with its padding; pass it as logprobs"),
        ({"rewards": np.zeros(3)}, r"rewards: expected the shape \(4,\) or \(4, 3\)"),
        ({"prompt_ids": np.zeros(4)}, "prompt_ids, response_ids: expected"),
        ({"group_size": 3}, "group_size: 4 rows"),
        ({"group_size": 4}, "group_size: rows 0 and 2 would be one group, but their prompts differ"),
        ({"response_mask": PADDED["response_mask"][:, ::-1]}, "response_mask: row 1 starts with 0"),
        ({"content": ["a"]}, "content: expected one value, or one for each of the 4 rows"),
    ],
)
def test_tensors_that_do_not_match_are_named(given, message):
    with pytest.raises(RolloutStoreError, match=message):
        from_padded(**PADDED | given)
