import json
import math
import threading

import pytest

from rollout_store import RolloutStoreError
from rollout_store._read import batch as batch_calls

TOO_LARGE = (413, {}, json.dumps({"error": {"code": "TOO_LARGE", "message": "Over 256 MiB"}}).encode())


def group(name, rewards, **fields):
    return [
        {"rollout_id": f"{name}{n}", "group_id": name, "output_tokens": [n + 1], "reward": reward, **fields}
        for n, reward in enumerate(rewards)
    ]


@pytest.fixture(params=["arrow", "json"])
def np(request, monkeypatch):
    """A batch is the same with pyarrow and without."""
    if request.param == "json":
        monkeypatch.setattr(batch_calls, "has_arrow", lambda: False)
    return pytest.importorskip("numpy")


def test_a_rollouts_records_are_joined_and_padded(store, np):
    first = {"group_id": "g", "policy_version": 3, "input_tokens": [8, 9], "metrics": {"a": 1, "b": 1}}
    last = {"role": "tool", "output_tokens": [4]}
    store.add(
        [
            {"rollout_id": "long", **first, "output_tokens": [1], "output_logprobs": [-1]},
            {"rollout_id": "long", "sequence_order": 2, **last, "reward": 1, "metrics": {"b": None}},
            {"rollout_id": "long", "sequence_order": 1, "output_tokens": [2, 3], "output_logprobs": [None, -3]},
            {"rollout_id": "failed", "group_id": "g", "reward": math.nan, "advantage": 2},
        ]
    )
    columns = [*batch_calls.TRAINING_COLUMNS, "policy_version", "advantage", "metrics", "num_output_tokens"]
    batch = store.batch(2, 1, columns=columns, pad_token_id=7, failed=True)
    expected = {
        "input_tokens": np.int32([[8, 9], [7, 7]]),
        "output_tokens": np.int32([[1, 2, 3, 4], [7, 7, 7, 7]]),
        "output_logprobs": np.float32([[-1, np.nan, -3, 0], [0, 0, 0, 0]]),
        "loss_mask": np.int8([[1, 1, 1, 0], [0, 0, 0, 0]]),
        "reward": np.float64([1, np.nan]),
        "advantage": np.float64([np.nan, 2]),
        "group": np.int64([0, 0]),
        "rollout_id": np.array(["long", "failed"], object),
        "policy_version": np.array(["3", None]),
        "num_output_tokens": np.array([4, None]),
        "metrics": np.array([{"a": 1.0}, {}]),
    }
    for name, array in expected.items():
        np.testing.assert_array_equal(batch[name], array, name, strict=True)
    assert batch["lengths"]["output_tokens"].tolist() == [4, 0]
    assert (batch["next"], batch["version"], batch["attempt"]) == (4, 4, 0)


def test_records_with_no_sequence_order_are_joined_as_they_were_added(store, np):
    store.add({"id": 9 - n, "rollout_id": "r", "output_tokens": [n], "reward": n} for n in range(3))
    assert store.batch(1, 1)["output_tokens"].tolist() == [[0, 1, 2]]


def test_relationships_and_metadata_are_as_they_were_given(store, np):
    given = {"relationships": [{"target_id": "a", "relation": "after"}], "metadata": {"a": [1]}}
    store.add(group("g", [1], **given))
    batch = store.batch(1, 1, columns=list(given))
    assert {name: batch[name][0] for name in given} == given


def turn(tokens, logprobs=0, **fields):
    return {"output_tokens": [1] * tokens, "output_logprobs": [-1] * logprobs, **fields}


def add_beside_a_whole_rollout(store, turns):
    store.add(
        {"id": f"{name}-{at}", "rollout_id": name, "group_id": "g", **record}
        for name, own in {"whole": [turn(1, 1)], "odd": turns}.items()
        for at, record in enumerate([*own, {"reward": 1}])
    )


@pytest.mark.parametrize(
    ("turns", "logprobs", "mask"),
    [
        ([turn(1, 1), turn(2, role="tool"), turn(1, 1)], [-1, 0, 0, -1], [1, 0, 0, 1]),
        ([turn(1, 1, loss_mask=[1]), turn(1, loss_mask=[0]), turn(1, 1, loss_mask=[1])], [-1, 0, -1], [1, 0, 1]),
        ([turn(2, 2, include_in_training=False), turn(1, 1)], [-1, -1, -1], [0, 0, 1]),
        ([turn(1, include_in_training=False, loss_mask=[1]), turn(1, 1, loss_mask=[1])], [0, -1], [0, 1]),
        ([turn(1), turn(2, include_in_training=False), turn(0, 3, loss_mask=[1, 1, 1])], [-1, -1, -1], [1, 0, 0]),
        ([turn(1, 1), turn(5, 5, role="grader")], [-1], [1]),
    ],
)
def test_each_value_sits_under_its_token_and_a_masked_turn_is_not_trained_on(store, np, turns, logprobs, mask):
    add_beside_a_whole_rollout(store, turns)
    batch = store.batch(2, 1)
    assert (batch["output_logprobs"][1].tolist(), batch["loss_mask"][1].tolist()) == (logprobs, mask)
    assert batch["lengths"]["output_tokens"][1] == len(mask)
    assert store.batch(2, 1, columns=["loss_mask"])["loss_mask"][1].tolist() == mask


@pytest.mark.parametrize(
    ("turns", "fault"),
    [
        ([turn(1, 1), turn(1), turn(1, 1)], "'odd-1' of the rollout 'odd' has 0 output_logprobs for its 1 output_"),
        ([turn(1, 2), turn(2, 1)], "'odd-0' of the rollout 'odd' has 2 output_logprobs for its 1 output_tokens"),
        ([turn(2)], "'odd-0' of the rollout 'odd' has 0 output_logprobs"),
        ([turn(2), turn(0, 3)], "'odd-1' of the rollout 'odd' has 3 output_logprobs for its rollout's 2"),
        ([turn(1, 1, loss_mask=[1]), turn(1, 1)], "'odd-1' of the rollout 'odd' has 0 loss_mask"),
        ([turn(1, 1, loss_mask=[1, 1], include_in_training=True)], "'odd-0' of the rollout 'odd' has 2 loss_mask"),
    ],
)
def test_lists_that_do_not_line_up_are_an_error_that_names_the_record_and_a_cure(store, np, turns, fault):
    add_beside_a_whole_rollout(store, turns)
    with pytest.raises(RolloutStoreError, match=fault):
        store.batch(2, 1)
    store.annotate("odd", include_in_training=False, flush=True)
    assert store.batch(2, 1)["rollout_id"].tolist() == ["whole"]


def test_a_list_that_no_rollout_has_has_no_width(store, np):
    store.add(group("g", [0, 1]))
    batch = store.batch(2, 1)
    assert (batch["output_logprobs"].shape, batch["loss_mask"].tolist()) == ((2, 0), [[1], [1]])


def test_other_columns_are_as_the_rollouts_row_has_them(store, np):
    store.add(
        [
            {"rollout_id": "r", "role": "grader", "metrics": {"early": 1}},
            {"rollout_id": "r", "step": 3, "problem_id": "p", "content": "a", "include_in_training": False},
            {"rollout_id": "r", "step": 4, "content": "b", "score": 1, "reward": 1, "grader_id": "tests"},
            {"rollout_id": "r", "role": "grader", "content": "A note", "score": 2, "grader_id": "judge"},
        ]
    )
    expected = {"step": 3, "problem_id": "p", "grader_id": "tests", "include_in_training": None, "metrics.early": 1}
    expected |= {"num_records": 4, "content": "b", "score": 2}
    batch = store.batch(1, 1, columns=list(expected))
    assert {name: batch[name][0] for name in expected} == expected


def test_a_rollout_that_is_under_way_keeps_its_group_waiting(store, np):
    store.add(group("g", [0.1, 0.1], done=False))
    with pytest.raises(TimeoutError):
        store.batch(2, 1, timeout_secs=0.001)
    store.add(group("g", [1, 0], done=True))
    batch = store.batch(2, 1)
    assert (batch["reward"].tolist(), batch["output_tokens"].tolist()) == ([1, 0], [[1, 1], [2, 2]])


def test_it_waits_for_the_whole_batch_and_a_timeout_uses_nothing_up(store, np):
    store.add(group("a", [0, 1]) + group("flat", [1, 1]) + group("stale", [0, 1], policy_version=1))
    options = {"skip_flat": True, "where": {"policy_version": {"ne": "1"}}}
    with pytest.raises(TimeoutError, match="fewer than 2 groups"):
        store.batch(2, 2, timeout_secs=0, **options)
    threading.Timer(0.2, store.add, [group("b", [2, 3])]).start()
    batch = store.batch(2, 2, **options)
    assert (batch["reward"].tolist(), batch["group"].tolist(), batch["next"]) == ([0, 1, 2, 3], [0, 0, 1, 1], 8)


def test_ranks_share_the_groups_and_keep_one_cursor(store, np):
    store.add(record for name in "abcdef" for record in group(name, [0, 1]))
    shares = [store.batch(2, 5, shard=(rank, 2)) for rank in range(2)]
    assert [[id[0] for id in share["rollout_id"][::2]] for share in shares] == [list("ace"), list("bd")]
    assert [share["next"] for share in shares] == [10, 10]
    with pytest.raises(RolloutStoreError, match="shard: expected"):
        store.batch(2, 2, shard=(0, 3))
    with pytest.raises(RolloutStoreError, match="shard: expected"):
        store.list_groups(2, limit=2, shard=(3, 3))


def test_a_batch_too_large_for_one_reply_comes_in_several(store, proxy, proxied, np):
    store.add((record for name in "abcdef" for record in group(name, [0, 1])), flush=True)
    proxy.answer_with(TOO_LARGE, None, TOO_LARGE)
    assert repr(proxied.batch(2, 5)) == repr(store.batch(2, 5))
    reads = [request.path for request in proxy.requests if "/groups" in request.path]
    assert ["partial" in path for path in reads] == [True, True, True, False, False]
    proxy.rule = lambda request: TOO_LARGE if "/groups" in request.path else None
    with pytest.raises(RolloutStoreError, match="Over 256 MiB"):
        proxied.batch(2, 5)


def test_a_page_of_groups_takes_the_same_options(store):
    store.add(group("flat", [1, 1]) + group("a", [0, 1], metrics={"m": 1}) + group("b", [0, 1]))
    page = store.list_groups(2, limit=2, skip_flat=True, wait_secs=20, shard=(0, 2))
    [found] = page["groups"]
    assert (found["group_id"], found["rollouts"][0]["metrics"], page["next"], page["version"]) == ("a", {"m": 1}, 6, 6)
    assert [found["group_id"] for found in store.groups(2, skip_flat=True)] == ["a", "b"]


def test_a_long_wait_is_said(store, proxy, proxied, np, caplog, monkeypatch):
    store.add(group("a", [0, 1]), flush=True)
    monkeypatch.setattr(batch_calls, "GROUP_WAIT_SECS", 0)
    monkeypatch.setattr(batch_calls, "monotonic", lambda: 200 * len(proxy.requests))
    with pytest.raises(TimeoutError):
        proxied.batch(3, 1, timeout_secs=1200)
    assert [message.split(" in ")[0] for message in caplog.messages] == [
        f"batch has waited {secs} s for 1 groups of 3" for secs in (400, 800)
    ]


def test_a_regrade_and_an_exclusion_count_until_the_trainer_reads(store, np):
    store.add(group("a", [1, 1, 1]), flush=True)
    store.annotate("a0", reward=0, include_in_training=False)
    store.annotate("a1", reward=0.5, flush=True)
    batch = store.batch(3, 1)
    assert (batch["rollout_id"].tolist(), batch["reward"].tolist()) == (["a1", "a2"], [0.5, 1])
    assert store.batch(3, 1, where={"include_in_training": False})["reward"].tolist() == [0]


def test_a_rank_whose_rollouts_are_all_excluded_gets_no_rows_and_keeps_step(store, np):
    store.add((record for name in "abc" for record in group(name, [1], step=1)), flush=True)
    store.annotate("b0", include_in_training=False, flush=True)
    full, empty = (store.batch(1, 2, shard=(rank, 2), columns=["loss_mask", "step"], timeout_secs=0) for rank in (0, 1))
    assert (full["rollout_id"].tolist(), empty["rollout_id"].tolist(), empty["next"]) == (["a0"], [], full["next"])
    assert (empty["loss_mask"].shape, empty["step"].dtype, empty["group"].tolist()) == ((0, 0), np.int64, [])
    assert [store.list_groups(1, limit=limit, shard=(1, 2))["is_full"] for limit in (2, 4)] == [True, False]


@pytest.mark.parametrize("shard", [(0, 1), (0, 2)])
def test_a_batch_that_comes_in_halves_is_the_same_page_after_an_exclusion(store, proxy, proxied, np, shard):
    store.add((record for name in "abcdef" for record in group(name, [1])), flush=True)
    store.annotate("a0", include_in_training=False, flush=True)
    proxy.answer_with(TOO_LARGE)
    assert repr(proxied.batch(1, 4, shard=shard)) == repr(store.batch(1, 4, shard=shard))


def test_a_rewind_between_two_halves_does_not_mix_their_pages(store, proxy, proxied, np):
    store.add((record for name in "abcdef" for record in group(name, [1])), flush=True)
    answers = {1: lambda: TOO_LARGE, 3: lambda: store.rewind(rollout_ids=["a0"])}
    proxy.rule = lambda request: answers.get(len(proxy.requests), lambda: None)()
    assert proxied.batch(1, 4, shard=(0, 2))["rollout_id"].tolist() == ["b0", "d0"]


def test_the_attempt_is_that_of_the_version_that_was_read(store, proxy, proxied, np):
    store.rewind(to=0)
    store.add(group("a", [1]), flush=True)
    proxy.rule = lambda request: store.rewind(to=0) if len(proxy.requests) == 2 else None
    assert (proxied.batch(1, 1)["attempt"], store.info()["attempt"]) == (1, 2)
