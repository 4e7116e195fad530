"""How an episode begins and ends, and what becomes of it when something fails."""

import asyncio
import math
import pickle
import threading

import pytest
from samplers import assistant, completion, user

from rollout_store import AsyncRolloutClient, FencedError, RolloutClient, RolloutStoreError, UnsentRecordsError

TOKENS = {"prompt_ids": [1], "output_ids": [2]}
DOWN = (503, {}, b"")


def row(store):
    [found] = store.rollouts(consistent=True)
    return found


def wait_for_records(store):
    store._membership.drain()


def test_it_is_under_way_until_it_is_finished(store):
    place = {"rollout_id": "r", "problem_id": "p", "group_id": "g", "step": 3, "dataset": "d", "policy_version": "7"}
    with store.episode(**place, metadata={"seed": 1}, metrics={"a": 1}) as episode:
        episode.call([user("Go")], completion("vllm", [1], (assistant("Hi"), [2])))
        wait_for_records(store)
        assert row(store)["done"] is False
        episode.finish(reward=1, grader_id="tests")
    expected = {"done": True, "reward": 1, "metrics": {"a": 1}, "stop_reason": "stop", "num_records": 3}
    assert row(store).items() >= (place | expected).items()
    assert len(list(store.rollouts(where={"metadata.seed": 1}))) == 1
    assert [record["content"] for record in store.records(filters={"text": {"matches": ""}})] == ["Go", "Hi"]


def test_an_exception_finishes_it_and_goes_on(store):
    with pytest.raises(KeyError), store.episode(group_id="g") as episode:
        episode.call(**TOKENS)
        raise KeyError
    assert math.isnan(row(store)["reward"]) and row(store)["stop_reason"] == "error"
    assert len(list(store.groups(1))) == 1
    with pytest.raises(KeyError), store.episode() as episode:
        episode.call([{"no": "role"}], "A fault, which must not hide the exception")
        raise KeyError


@pytest.mark.parametrize("calls", [0, 1])
def test_without_finish_a_late_grade_completes_its_group(store, calls):
    with store.episode(group_id="g") as episode:
        for _ in range(calls):
            episode.call(**TOKENS)
    assert row(store)["done"] is True and "reward" not in row(store)
    store.annotate(episode.rollout_id, reward=1, flush=True)
    assert len(list(store.groups(1))) == 1


def test_with_no_block_finish_ends_it(store, caplog):
    episode = store.episode()
    episode.call(**TOKENS)
    episode.finish(1)
    assert row(store)["reward"] == 1
    with pytest.raises(RolloutStoreError, match="call annotate"):
        episode.finish(0)
    episode.call(**TOKENS)
    wait_for_records(store)
    assert row(store)["num_records"] == 2 and "is not recorded" in caplog.text


@pytest.mark.parametrize(
    ("fields", "said"),
    [({"stepp": 1}, "no field 'stepp'"), ({"metadata": 3}, "a dict"), ({"metrics": {"a": "b"}}, "metrics.a: expected")],
)
def test_bad_fields_are_refused_at_once(store, fields, said):
    with pytest.raises(RolloutStoreError, match=said):
        store.episode(**fields)
    with pytest.raises(RolloutStoreError, match=said), store.episode(step=1) as episode:
        episode.finish(1, **fields)
    assert math.isnan(row(store)["reward"])


TWO_CHOICES = completion("vllm", [1], (assistant("a"), [2]), (assistant("b"), [3]))


@pytest.mark.parametrize(
    ("call", "said"),
    [
        ({"messages": [{"content": "Go"}], "response": "Hi"}, "have a role"),
        ({"messages": user("Go"), "response": "Hi"}, "a list of messages"),
        ({"messages": [user("Go")]}, "give the response"),
        ({"response": {"text": "Hi"}}, "expected a reply with choices"),
        ({"response": iter([])}, "the list of its chunks"),
        ({"response": [assistant("Hi")]}, "expected a list of chunks"),
        ({**TOKENS, "response": {"choices": []}}, "has 0 choices"),
        ({"response": TWO_CHOICES, "output_ids": [2]}, "has 2 choices"),
        ({**TOKENS, "prompt_ids": [[1]]}, "prompt_ids: expected a flat list"),
        ({**TOKENS, "logprobs": [0, 0]}, "has 2 for the 1 output_ids"),
        ({**TOKENS, "tensors": {"reward": [0]}}, "tensors"),
        ({**TOKENS, "step": 1}, "no field 'step'"),
        # Only the service finds this one.
        ({**TOKENS, "policy_version": [1]}, "policy_version"),
    ],
)
def test_a_fault_is_raised_at_the_end_and_excludes_the_rollout(store, call, said):
    reached = []
    with pytest.raises(RolloutStoreError, match=said), store.episode(group_id="g") as episode:
        episode.call(**TOKENS)
        episode.call(**call)
        reached.append(episode.finish(1))
    assert reached and row(store)["include_in_training"] is False and said in row(store)["exclude_reason"]
    with store.episode(group_id="g") as another:
        another.finish(0)
    store.flush()
    [group] = store.groups(2)
    assert [rollout["rollout_id"] for rollout in group["rollouts"]] == [another.rollout_id]


def test_a_verdict_that_the_service_refuses_holds_up_no_group(store):
    with pytest.raises(RolloutStoreError, match="stop_reason"), store.episode(group_id="g") as episode:
        episode.call(**TOKENS)
        episode.finish(1, stop_reason=["two", "reasons"])
    assert row(store).items() >= {"reward": 1, "done": True, "include_in_training": False}.items()


def test_masking_an_empty_reply_does_not_exclude_the_rollout(store):
    with store.episode() as episode:
        episode.call(**TOKENS)
        episode.call(prompt_ids=[1, 2, 3], output_ids=[], include_in_training=False)
    assert "include_in_training" not in row(store)


def test_a_batch_refuses_an_episode_whose_last_reply_was_refused_after_it_ended(store, proxy, proxied):
    pytest.importorskip("numpy")
    has_ended = threading.Event()
    proxy.rule = lambda _: has_ended.wait() and None
    with pytest.raises(UnsentRecordsError, match="policy_version"), proxied.writer() as writer:
        with writer.episode(group_id="g") as episode:
            episode.call(**TOKENS)
            episode.call(prompt_ids=[1, 2, 3], output_ids=[4], policy_version=[1])
            episode.finish(1)
        has_ended.set()
    with pytest.raises(RolloutStoreError, match="lacks its record with the sequence_order 1"):
        store.batch(1, 1)


def test_a_batch_refuses_two_episodes_with_one_rollout_id(store):
    pytest.importorskip("numpy")
    # Its worker dies, and another tries again.
    store.episode(rollout_id="r").call(prompt_ids=[1], output_ids=[9])
    with store.episode(rollout_id="r") as episode:
        episode.call(**TOKENS)
        episode.finish(1)
    with pytest.raises(RolloutStoreError, match="of the rollout 'r' ends one of several episodes"):
        store.batch(1, 1)


def test_the_spool_covers_an_outage(store, proxy, proxied, sync):
    proxy.rule = lambda _: DOWN
    with proxied.episode() as episode:
        episode.call(**TOKENS)
        episode.finish(1)
    assert list(store.rollouts(consistent=True)) == []
    proxy.rule = lambda _: None
    assert sync(proxy.url).returncode == 0
    assert (row(store)["reward"], row(store)["num_records"]) == (1, 2)


def test_an_outage_that_the_spool_cannot_cover_is_raised(proxy, proxied, spool_dir):
    spool_dir.write_text("not a folder")
    proxy.rule = lambda _: DOWN
    with pytest.raises(UnsentRecordsError, match="cannot be written"), proxied.episode() as episode:
        episode.call(**TOKENS)


def test_a_wrong_token_is_no_outage(store):
    stranger = RolloutClient(token="wrong").store(store.name)
    with pytest.raises(UnsentRecordsError, match="spool") as raised, stranger.episode() as episode:
        episode.call(**TOKENS)
    assert raised.value.code == "UNAUTHENTICATED"


@pytest.mark.parametrize("has_called", [False, True])
def test_it_stays_in_the_attempt_in_which_it_began(store, has_called):
    worker = RolloutClient().store(store.name)
    with pytest.raises(FencedError), worker.episode(rollout_id="r", step=5) as episode:
        if has_called:
            episode.call(**TOKENS)
            wait_for_records(worker)
        store.rewind(step=5)
        worker.rejoin()
        episode.call(prompt_ids=[1, 2, 3], output_ids=[4])
        episode.finish(1)
    assert list(store.records(consistent=True)) == []


def test_one_that_made_no_call_does_not_grade_the_next_attempts_rollout(store):
    store.rejoin()
    old = store.episode(rollout_id="r", step=5)
    store.rewind(step=5)
    with store.episode(rollout_id="r", step=5) as episode:
        episode.call(**TOKENS)
        episode.finish(2)
    with pytest.raises(FencedError):
        old.finish(1)
    assert (row(store)["reward"], row(store)["num_records"]) == (2, 2)


def test_a_fenced_client_and_a_closed_writer_begin_none(store):
    worker = RolloutClient().store(store.name)
    with worker.writer() as writer:
        writer.add([{"rollout_id": "r", "step": 5, "content": "Hi"}])
    with pytest.raises(RolloutStoreError, match="closed"):
        writer.episode()
    store.rewind(step=5)
    with pytest.raises(FencedError):
        worker.add([{"rollout_id": "r", "step": 5, "content": "Hi"}])
    with pytest.raises(FencedError):
        worker.episode()


def test_many_tasks_share_two_threads_and_their_requests_and_never_wait_in_a_call(store, proxy):
    all_have_finished, threads, count = threading.Event(), set(), 300
    proxy.rule = lambda _: all_have_finished.wait() and None
    client, finished = AsyncRolloutClient(proxy.url), []
    earlier = set(threading.enumerate())

    async def play(n):
        async with client.store(store.name).episode(group_id="g") as episode:
            await episode.call(**TOKENS)
            await asyncio.sleep(0)
            episode.call(prompt_ids=[1, 2, 3], output_ids=[4])
            finished.append(episode.finish(n))
            threads.update(one for one in threading.enumerate() if one.name.startswith(("rollout-store", "asyncio")))
            if len(finished) == count:
                all_have_finished.set()
        assert all_have_finished.is_set()

    async def main():
        await asyncio.gather(*map(play, range(count)))

    asyncio.run(main())
    assert len(threads - earlier) == 2
    assert [request.path.partition("?")[0].rpartition("/")[2] for request in proxy.requests] in (
        ["records"],
        ["records"] * 2,
    )
    assert sorted(one["reward"] for one in store.rollouts(consistent=True)) == list(range(count))
    assert pickle.loads(pickle.dumps(client.store(store.name))).attempt == 0


def test_a_cancelled_task_does_not_wait_and_its_rollout_fails(store, proxy):
    was_cancelled = threading.Event()
    proxy.rule = lambda _: was_cancelled.wait() and None
    worker = AsyncRolloutClient(proxy.url).store(store.name)

    async def play():
        async with worker.episode(step=1):
            await asyncio.Event().wait()

    with pytest.raises(asyncio.TimeoutError):
        asyncio.run(asyncio.wait_for(play(), 0.01))
    was_cancelled.set()
    wait_for_records(worker)
    assert math.isnan(row(store)["reward"])


def test_an_async_writer_has_episodes_and_an_awaited_finish_raises_their_faults(store, proxy):
    async def main():
        async with AsyncRolloutClient(proxy.url).store(store.name).writer() as writer:
            episode = writer.episode(step=1)
            episode.call(response=3)
            with pytest.raises(RolloutStoreError, match="expected a reply"):
                await episode.finish(1)

    asyncio.run(main())
    assert row(store)["include_in_training"] is False
    assert not any("flush" in request.path for request in proxy.requests)
