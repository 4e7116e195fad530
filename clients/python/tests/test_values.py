import math
from datetime import datetime, timedelta, timezone
from types import MappingProxyType
from uuid import UUID

import pytest

from rollout_store import RolloutStoreError

np = pytest.importorskip("numpy")


class Tensor:
    """Acts as a bfloat16 torch tensor that needs grad: only tolist() gives its values."""

    dtype = "torch.bfloat16"

    def __init__(self, values):
        self.values = values

    def tolist(self):
        return self.values

    def numpy(self, *_):
        raise RuntimeError("the tensor needs grad")

    __array__ = __bool__ = numpy


def round_trip(store, **fields):
    [id] = store.add([{"rollout_id": "r", **fields}], flush=True)["ids"]
    return store.get(id)


NOON = datetime(2026, 3, 1, 12, 0, 0, 123456, timezone.utc)


@pytest.mark.parametrize(
    ("field", "sent", "stored"),
    [
        ("id", np.int64(2**62 + 1), str(2**62 + 1)),
        ("id", UUID(int=1), "00000000-0000-0000-0000-000000000001"),
        ("id", "../a b/?#%+\u2028é", "../a b/?#%+\u2028é"),
        ("step", Tensor(7), 7),
        ("reward", np.array(1, np.float16), 1.0),
        ("reward", np.longdouble(0.5), 0.5),
        ("reward", np.float32(0.9), 0.9),
        ("reward", np.float32(1 / 3), 0.33333334),
        ("reward", np.float32(2**24 - 1), 16777215.0),
        ("reward", np.float64(np.float32(0.9)), 0.8999999761581421),
        ("include_in_training", np.False_, False),
        ("done", np.False_, False),
        ("output_tokens", np.arange(6)[::2], [0, 2, 4]),
        ("output_tokens", range(2), [0, 1]),
        ("output_logprobs", np.float32([-0.1, -2, -0.0]), [-0.1, -2.0, -0.0]),
        ("output_logprobs", [Tensor(-0.5), None, math.nan, -np.inf], [-0.5, None, math.nan, -math.inf]),
        ("loss_mask", np.array([True, False]), [1, 0]),
        ("loss_mask", Tensor([1.0, 0.0]), [1, 0]),
        ("created_at", NOON.astimezone(timezone(timedelta(hours=-7))), NOON),
        ("created_at", NOON.replace(tzinfo=None), NOON),
        ("created_at", np.datetime64("2026-03-01T12:00:00.123456000"), NOON),
        ("metadata", {"a": [(np.eye(2, dtype=int), Tensor([[0.5]]))]}, {"a": [[[[1, 0], [0, 1]], [[0.5]]]]}),
        ("metadata", MappingProxyType({np.int64(3): np.float32(0.5), "n": 2**70}), {"3": 0.5, "n": 2**70}),
        ("group_id", np.int64(7), "7"),
        (
            "metrics",
            {"b": np.float32("inf"), "a": np.True_, "c": None, "d": 2},
            {"a": 1.0, "b": math.inf, "c": None, "d": 2.0},
        ),
        ("output_logprobs", np.ma.array([1.0, 2.0], mask=[False, True]), [1.0, None]),
        ("metadata", {"loss": np.float32("nan")}, {"loss": "NaN"}),
    ],
)
def test_a_value_comes_back_as_plain_python(store, field, sent, stored):
    # By repr, which tells 1 from 1.0 and finds NaN equal to NaN.
    assert repr(round_trip(store, **{field: sent})[field]) == repr(stored)


@pytest.mark.parametrize("payload", [b"\x00\xff", b"", bytearray(b"ab"), memoryview(b"abcd")[::2]])
def test_bytes_are_a_payload(store, payload):
    assert store.blob(round_trip(store, binary_payload=payload)["id"]) == bytes(payload)


def test_add_leaves_the_callers_record_alone(store):
    tokens = np.arange(3)
    record = {"rollout_id": "r", "binary_payload": b"x", "metadata": {np.int8(1): tokens}}
    store.add([record])
    assert list(record) == ["rollout_id", "binary_payload", "metadata"]
    assert record["binary_payload"] == b"x"
    assert record["metadata"][1] is tokens


LOOP = {}
LOOP["again"] = LOOP


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ({"rollout_id": "r"}, "records: expected a list"),
        ([{"rollout_id": "r"}, "text"], r"records\[1\]: expected a dict"),
        ([{"rollout_id": "r"}, {"metadata": {"a": [1, {2}]}}], r"records\[1\]\.metadata\.a\[1\]: .* type set"),
        ([{"content": b"raw"}], r"records\[0\]\.content: bytes go only in binary_payload"),
        ([{"metadata": LOOP}], r"records\[0\]: contains itself"),
        ([{"metadata": {(1, 2): 3}}], r"records\[0\]: "),
    ],
)
def test_what_has_no_json_form_is_named_before_anything_is_sent(proxy, proxied, records, message):
    with pytest.raises(RolloutStoreError, match=message):
        proxied.add(records)
    assert proxy.requests == []
