import pytest
from test_sequences import call, np, rows  # noqa: F401

from rollout_store import RolloutStoreError

# ruff: noqa: F811


def test_tensors_of_any_dtype_and_shape_are_a_safetensors_payload(store, np):
    reference = pytest.importorskip("safetensors.numpy")
    given = {
        dtype: np.arange(6).reshape(2, 3).T.astype(dtype) for dtype in ("bool", "uint8", "int64", "float16", ">f4")
    }
    given |= {"scalar": np.float64(2), "empty": np.zeros((0, 4), np.int16), "é/€": np.int8([1])}
    store.add([{"id": "a", "rollout_id": "r", "tensors": given}], flush=True)
    for read in (store.tensors("a"), reference.load(store.blob("a"))):
        assert read.keys() == given.keys()
        for name, array in given.items():
            np.testing.assert_array_equal(read[name], array.astype(array.dtype.newbyteorder("=")), strict=True)
    assert store.get("a")["tensor_shapes"]["uint8"] == {"dtype": "U8", "shape": [3, 2]}


def test_bfloat16_keeps_its_values(store, np, monkeypatch):
    values = np.array([1.5, -3e38, np.inf], pytest.importorskip("ml_dtypes").bfloat16)
    store.add([call("a", [1], [2, 3, 4], reward=1, tensors={"values": values})])
    np.testing.assert_array_equal(store.batch(1, 1, columns=["values"])["values"][0], values, strict=True)
    monkeypatch.setattr("rollout_store._tensors.has", lambda _: False)
    np.testing.assert_array_equal(store.tensors("a")["values"], values.astype(np.float32), strict=True)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"tensors": {"reward": [1]}}, r"records\[0\].tensors: 'reward' .* choose another"),
        ({"tensors": {"x": ["text"]}}, r"records\[0\].tensors.x: has the dtype str"),
        ({"tensors": {"x": [[1], [1, 2]]}}, r"records\[0\].tensors.x: is no array"),
        ({"tensors": [1]}, "expected a dict of arrays"),
        ({"tensors": {"x": [1]}, "binary_payload": b"x"}, "give the other its own record"),
    ],
)
def test_what_is_no_tensor_is_refused(store, np, fields, message):
    with pytest.raises(RolloutStoreError, match=message):
        store.add([{"rollout_id": "r", **fields}])
    assert store.observe()["unflushed_rows"] == 0


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ([3], [6, 7], [3, 0, 6, 7]),
        ([1, 2, 3], [4, 6, 7], [1, 2, 3, 4, 6, 7]),
        ([1, 2], [1, 2, 3, 4, 6], [1, 2, 3, 4, 6]),
        (None, [1, 2, 3, 4, 6, 7], [1, 2, 3, 4, 6, 7]),
        ([3], [6], [3, 0, 6]),
    ],
)
@pytest.mark.parametrize("packed", [False, True])
def test_a_tensor_follows_the_output_or_the_whole_sequence(store, np, first, second, expected, packed):
    def experts(values):
        return values and {"experts": np.int16(values)[:, None, None].repeat(2, 2)}

    store.add(
        [
            call("a", [1, 2], [3], tensors=experts(first)),
            call("b", [4], [6, 7], parent_id="a", reward=1, tensors=experts(second)),
        ]
    )
    batch = store.batch(1, 1, columns=["experts"], packed=packed)
    assert batch["experts"].dtype == np.int16
    assert rows(batch, "experts") == [[[[value] * 2] for value in expected]]


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ({"x": [3]}, {"x": [1, 2, 3, 4]}, r"'b' of the rollout 'r' has x of the shape \[4\], for 2 output tokens of 6"),
        (None, {"x": [6, 7]}, "'a' of the rollout 'r' has no x"),
        ({"x": [3]}, {"x": [4, 6, 7]}, "'a' of the rollout 'r' has no x for its token at 0"),
        ({"x": [3]}, {"x": [6.5, 7]}, "'b' of the rollout 'r' has x of float64"),
        ({"y": [3]}, None, "columns: 'x' is no field, and no rollout"),
    ],
)
def test_a_tensor_that_does_not_line_up_is_named(store, np, first, second, message):
    store.add([call("a", [1, 2], [3], tensors=first), call("b", [4], [6, 7], parent_id="a", reward=1, tensors=second)])
    with pytest.raises(RolloutStoreError, match=message):
        store.batch(1, 1, columns=["x"])


@pytest.mark.parametrize("packed", [False, True])
def test_attach_adds_arrays_to_each_row_and_the_latest_wins(store, np, packed):
    store.add(
        [call("a", [1], [2]), call("b", [3], [4], parent_id="a"), call("c", [5, 5], [6], parent_id="a", reward=1)]
    )
    batch = store.batch(1, 1, packed=packed)
    tokens = batch["output_tokens"]
    store.attach(batch, values=tokens * 9, kept=tokens / 2)
    store.attach(batch, values=tokens + 10, ref_logprobs=-tokens, whole=[np.arange(3), np.arange(4)])
    again = store.batch(1, 1, columns=["values", "kept", "ref_logprobs", "whole", "loss_mask", "num_sequences"])
    assert rows(again, "values") == [[12, 13, 14], [12, 15, 15, 16]]
    assert rows(again, "kept") == [[1, 1.5, 2], [1, 2.5, 2.5, 3]]
    assert rows(again, "ref_logprobs") == [[-2, -3, -4], [-2, -5, -5, -6]]
    assert rows(again, "whole") == [[0, 1, 2], [0, 1, 2, 3]]
    assert rows(again, "loss_mask") == [[1, 0, 1], [0, 0, 0, 1]]
    assert again["num_sequences"].tolist() == [2, 2]
    with pytest.raises(RolloutStoreError, match="attach: values has the shape"):
        store.attach(batch, values=np.zeros((3, 3)))


def test_attach_after_a_rewind_leaves_the_new_rollout_of_that_id_alone(store, np):
    store.add([call("a", [1], [2, 3], reward=1, step=1)])
    abandoned = store.batch(1, 1)
    store.rewind(step=0)
    store.add([call("a", [1], [4, 5], reward=1, step=1)], flush=True)
    store.attach(abandoned, output_logprobs=np.array([[-2.0, -3.0]]))
    assert store.batch(1, 1)["output_logprobs"].tolist() == [[-4, -5]]


def test_attach_takes_a_failed_rollout_whose_grade_came_first(store, np):
    grade = {"rollout_id": "failed", "role": "grader", "reward": np.nan}
    store.add([grade, call("f", [], [], rollout_id="failed", content="Go"), call("a", [1], [2], reward=1)])
    batch = store.batch(2, 1, failed=True)
    store.attach(batch, values=batch["output_tokens"] * 2)
    assert sorted(rows(store.batch(2, 1, failed=True, columns=["values"]), "values")) == [[], [4]]


@pytest.mark.parametrize("last", [{"input_tokens": [9]}, {"role": "tool", "output_tokens": [9]}])
def test_a_tensor_of_the_output_has_a_row_for_the_environments_last_token(store, np, last):
    store.add([call("a", [1], [2, 3], tensors={"x": [2, 3]}), {"rollout_id": "r", "reward": 1, **last}])
    assert rows(store.batch(1, 1, columns=["x"]), "x") == [[2, 3, 0]]


def test_a_later_tensor_must_name_one_of_several_sequences(store, np):
    late = {"id": "late", "rollout_id": "r", "reward": 1, "tensors": {"x": [5]}}
    store.add([call("a", [1], [2]), call("b", [3], [4]), late])
    with pytest.raises(RolloutStoreError, match=r"'late' .* several sequences"):
        store.batch(1, 1, columns=["x"])


def test_shapes_that_are_not_those_of_the_payload_are_named(store, np):
    from rollout_store._tensors import encode

    payload, shapes = encode({"x": [5]}, "")
    shapes["x"]["shape"] = [2]
    store.add([call("a", [1], [2, 3], reward=1, binary_payload=payload, tensor_shapes=shapes)])
    with pytest.raises(RolloutStoreError, match=r"'a' .* other tensor_shapes"):
        store.batch(1, 1, columns=["x"])
