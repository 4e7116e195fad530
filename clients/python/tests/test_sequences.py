import math
import random
from itertools import pairwise

import pytest

from rollout_store import RolloutStoreError
from rollout_store._read import batch as batch_calls


@pytest.fixture(params=["arrow", "json"])
def np(request, monkeypatch):
    if request.param == "json":
        monkeypatch.setattr(batch_calls, "has_arrow", lambda: False)
    return pytest.importorskip("numpy")


def call(id, prompt, reply, **fields):
    tokens = {"input_tokens": prompt, "output_tokens": reply, "output_logprobs": [-token for token in reply]}
    return {"id": id, "rollout_id": "r", "group_id": "g", **{k: v for k, v in tokens.items() if v}, **fields}


def rows(batch, name):
    if "offsets" in batch:
        ends = batch["offsets"][name]
        return [batch[name][start:end].tolist() for start, end in pairwise(ends)]
    return [row[:length].tolist() for row, length in zip(batch[name], batch["lengths"][name], strict=True)]


LAYOUTS = {
    "parents": [call("a", [1, 2], [3]), call("b", [4, 5], [6], parent_id="a")],
    "whole prompts": [call("a", [1, 2], [3]), call("b", [1, 2, 3, 4, 5], [6])],
    "one list": [call("s", [1], []), call("u", [2], []), call("a", [], [3]), call("t", [4, 5], []), call("b", [], [6])],
    "prompts in pieces": [call("u", [1], []), call("a", [2], [3]), call("t", [4], []), call("b", [5], [6])],
    "a parent that is only text": [
        call("a", [1, 2], [3]),
        call("t", [], [], parent_id="a"),
        call("b", [4, 5], [6], parent_id="t"),
    ],
    "a parent that comes late": [call("b", [4, 5], [6], parent_id="a"), call("a", [1, 2], [3])],
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("packed", [False, True])
def test_every_layout_gives_what_the_model_saw(store, np, layout, packed):
    store.add([*LAYOUTS[layout], {"rollout_id": "r", "reward": 1}])
    batch = store.batch(1, 1, packed=packed, pad_token_id=9)
    assert [rows(batch, name) for name in batch_calls.TRAINING_COLUMNS] == [
        [[1, 2]],
        [[3, 4, 5, 6]],
        [[-3, 0, 0, -6]],
        [[1, 0, 0, 1]],
    ]


def test_a_shared_reply_is_trained_on_once_and_a_group_is_of_rollouts(store, np):
    branching = [
        call("a", [1], [2]),
        call("b", [3], [4], parent_id="a"),
        call("c", [1, 2, 5], [6]),
        call("d", [7], [8], reward=1),
    ]
    others = [
        call("e", [1], [2], rollout_id="other", reward=0),
        call("f", [1], [], rollout_id="failed", reward=math.nan),
    ]
    store.add(branching + others)
    batch = store.batch(3, 1)
    assert rows(batch, "output_tokens") == [[2, 3, 4], [2, 5, 6], [8], [2]]
    assert rows(batch, "loss_mask") == [[1, 0, 1], [0, 0, 1], [1], [1]]
    assert batch["rollout_id"].tolist() == ["r", "r", "r", "other"]
    assert batch["reward"].tolist() == [1, 1, 1, 0]
    assert batch["group_reward_mean"].tolist() == batch["group_reward_std"].tolist() == [0.5] * 4
    with_failed = store.batch(3, 1, failed=True)
    assert with_failed["rollout_id"][-1] == "failed"
    assert with_failed["group_reward_mean"].tolist() == [0.5] * 5


def test_a_batch_of_failed_rollouts_has_no_rows(store, np):
    store.add([call("a", [1], [2], reward=math.nan)])
    for packed in (False, True):
        batch = store.batch(1, 1, packed=packed, columns=[*batch_calls.TRAINING_COLUMNS, "values", "step"])
        assert len(batch["output_tokens"]) == len(batch["group_reward_mean"]) == len(batch["values"]) == 0


@pytest.mark.parametrize(
    ("records", "message"),
    [
        (
            [call("b", [1], [2], parent_id="nobody")],
            "'b' of the rollout 'r' has the parent_id 'nobody', which is no record",
        ),
        (
            [call("a", [1], [2], rollout_id="x", group_id="x"), call("b", [1], [2], parent_id="a")],
            "'b' .* is no record of that",
        ),
        ([call("c", [1], [2], parent_id="a"), call("a", [1], [2], parent_id="a")], "'a' of the rollout 'r' .* circle"),
        (
            [call("a", [1], [2], parent_id="b"), call("b", [1], [2], parent_id="a")],
            "'[ab]' of the rollout 'r' .* circle",
        ),
    ],
)
def test_a_bad_parent_is_named(store, np, records, message):
    store.add([*records, {"rollout_id": "r", "reward": 1}])
    with pytest.raises(RolloutStoreError, match=message):
        store.batch(1, 1)


def test_logprobs_that_come_later_replace_the_first(store, np):
    store.add([*LAYOUTS["parents"], {"rollout_id": "r", "reward": 1, "output_logprobs": [-7, -8]}])
    assert rows(store.batch(1, 1), "output_logprobs") == [[-7, 0, 0, -8]]
    store.add([{"rollout_id": "r", "output_logprobs": [-1, -2, -3, -4]}])
    assert rows(store.batch(1, 1), "output_logprobs") == [[-1, -2, -3, -4]]
    store.add([{"id": "short", "rollout_id": "r", "output_logprobs": [-1, -2, -3]}])
    with pytest.raises(RolloutStoreError, match="'short' of the rollout 'r' has 3 output_logprobs"):
        store.batch(1, 1)


def test_a_later_list_replaces_only_what_it_covers(store, np):
    def late(parent_id, values):
        return {"rollout_id": "r", "parent_id": parent_id, "output_logprobs": values}

    store.add([*LAYOUTS["parents"], late("b", [0]), late("b", [-7, -8]), late("a", [-9]) | {"reward": 1}])
    assert rows(store.batch(1, 1), "output_logprobs") == [[-9, 0, 0, -8]]


def test_a_later_list_of_the_whole_rollout_is_dealt_out_to_its_sequences(store, np):
    late = {"rollout_id": "r", "reward": 1, "output_logprobs": [-7, -8]}
    store.add([call("a", [1], [2]), call("b", [3], [4]), late])
    assert rows(store.batch(1, 1), "output_logprobs") == [[-7], [-8]]


def test_later_input_logprobs_go_to_the_sequence_that_they_name(store, np):
    late = [
        {"rollout_id": "r", "parent_id": id, "input_logprobs": [value], "reward": 1}
        for id, value in (("a", -1), ("b", -3))
    ]
    store.add([call("a", [1], [2]), call("b", [3], [4]), *late])
    assert rows(store.batch(1, 1, columns=["input_logprobs"]), "input_logprobs") == [[-1], [-3]]


def test_columns_may_name_all_that_a_batch_has(store, np):
    store.add([call("a", [1], [2], reward=1)])
    batch = store.batch(1, 1, packed=True)
    assert repr(store.batch(1, 1, packed=True, columns=[*batch])) == repr(batch)


def test_the_server_counts_the_rows_that_a_batch_has(store, np):
    chance, records = random.Random(1), []
    for rollout in range(200):
        seen = []
        for at in range(chance.randint(1, 8)):
            prompt, reply = ([chance.randint(1, 2) for _ in range(chance.randint(1, 2))] for _ in range(2))
            layout, earlier = chance.randrange(5), chance.randrange(at) if at else None
            prompt = seen[earlier] + prompt if layout < 2 and at else [] if layout == 3 else prompt
            parent = {"parent_id": f"{rollout}-{earlier}"} if layout == 2 and at else {}
            seen.append(prompt + reply)
            records.append(
                call(f"{rollout}-{at}", prompt, reply * (layout < 4), rollout_id=str(rollout), reward=1, **parent)
            )
    store.add(records)
    batch = store.batch(200, 1, columns=[*batch_calls.TRAINING_COLUMNS, "num_sequences"])
    ids = batch["rollout_id"].tolist()
    assert batch["num_sequences"].tolist() == [ids.count(id) for id in ids]
    assert batch["loss_mask"].sum() == sum(len(record.get("output_tokens", ())) for record in records)
