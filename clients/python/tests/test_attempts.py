"""Rewinds, and the writers that outlive them."""

import asyncio
import json
import pickle
import threading
from collections.abc import Iterable
from typing import Any

import pytest
from loopback_proxy import DROP, Proxy

from rollout_store import AsyncRolloutClient, FencedError, RolloutClient, RolloutStoreError, StoreClient
from rollout_store._membership import Membership


def turns(ids: Iterable[int]) -> list[dict[str, Any]]:
    return [{"id": id, "rollout_id": id, "step": id, "content": "text"} for id in ids]


def ids(store: StoreClient, **options: Any) -> list[int]:
    return [int(row["rollout_id"]) for row in store.rollouts(consistent=True, **options)]


@pytest.fixture
def worker(store: StoreClient) -> StoreClient:
    """Another client, which has written steps 0 to 3."""
    other = RolloutClient().store(store.name)
    other.add(turns(range(4)))
    return other


def test_each_target_of_a_rewind(store: StoreClient, worker: StoreClient) -> None:
    planned = store.rewind(step=2, dry_run=True)
    assert (planned["hidden_rows"], planned["attempt"], store.attempt) == (2, 0, None)
    assert (store.rewind(step=2)["attempt"], store.attempt, ids(store)) == (1, 1, [0, 1])
    assert (store.rewind(step=3, attempt=0)["restored_rows"], ids(store)) == (1, [0, 1, 2])
    assert (store.rewind(rollout_ids=[1])["hidden_rows"], ids(store)) == (1, [0, 2])
    store.rewind(to=store.observe()["rewinds"][0]["version"])
    assert (ids(store), store.attempt) == ([0, 1, 2, 3], 4)
    with pytest.raises(RolloutStoreError, match="put it in a list"):
        store.rewind(rollout_ids="12")


def test_a_rewind_whose_reply_is_lost_begins_one_attempt_and_never_hides_it(
    store: StoreClient, worker: StoreClient, proxy: Proxy, proxied: StoreClient, http: Any
) -> None:
    proxy.answer_with(None, DROP)
    assert proxied.rewind(step=2)["hidden_rows"] == 2
    store.add(turns([5]), flush=True)
    http("POST", f"/rollouts/{store.name}/rewind", proxy.requests[-1].body, {"Content-Type": "application/json"})
    assert (ids(store), store.info()["attempt"]) == ([0, 1, 5], 1)


def test_a_rewind_is_not_held_up_by_a_worker_that_goes_on_writing(
    store: StoreClient, worker: StoreClient, proxy: Proxy, proxied: StoreClient
) -> None:
    proxy.rule = lambda request: worker.add(turns([10 + len(proxy.requests)]), flush=True) and None
    proxied.rewind(step=2)
    assert ids(store) == [0, 1]


def test_of_two_rewinds_at_once_one_is_refused(store: StoreClient, proxy: Proxy, proxied: StoreClient) -> None:
    proxy.rule = lambda request: store.rewind(step=1) and None if request.body else None
    with pytest.raises(RolloutStoreError) as raised:
        proxied.rewind(step=2)
    assert (raised.value.code, proxied.attempt, store.info()["attempt"]) == ("ALREADY_EXISTS", None, 1)


def test_a_worker_that_outlives_a_rewind_is_fenced_until_it_rejoins(store: StoreClient, worker: StoreClient) -> None:
    store.rewind(step=2)
    with pytest.raises(FencedError) as raised:
        worker.add(turns([7, 8]))
    copied = pickle.loads(pickle.dumps(raised.value))
    assert (type(copied), copied.code, copied.ids) == (FencedError, "FENCED", ["7", "8"])
    assert worker.rejoin() == worker.attempt == 1
    worker.add(turns([9]))
    assert ids(store) == [0, 1, 9]


def test_a_fenced_client_adds_no_grade_until_it_rejoins_but_annotates(store: StoreClient, worker: StoreClient) -> None:
    store.rewind(step=2)
    with pytest.raises(FencedError):
        worker.add(turns([7]))
    store.add(turns([7]))
    grade = {"id": "grade", "rollout_id": 7, "reward": 1}
    for same in (worker, pickle.loads(pickle.dumps(worker))):
        with pytest.raises(FencedError) as raised:
            same.add([grade])
        assert raised.value.ids == ["grade"]
    worker.annotate(1, reward=1)
    assert ids(store, where={"reward": 1}) == [1]
    worker.rejoin()
    worker.add([grade])
    assert ids(store, where={"reward": 1}) == [1, 7]


def test_a_grader_that_outlives_a_rewind_is_told_once_to_rejoin(
    store: StoreClient, worker: StoreClient, caplog: pytest.LogCaptureFixture
) -> None:
    grade = {"rollout_id": 1, "reward": 1}
    worker.add([grade])
    store.rewind(step=2)
    worker.add([grade])
    worker.add([grade])
    assert worker.attempt == 0
    worker.rejoin()
    worker.add([grade])
    assert ["is in attempt 1" in message and "rejoin()" in message for message in caplog.messages] == [True]


def test_labels_are_never_fenced_and_let_no_worker_in(store: StoreClient, worker: StoreClient) -> None:
    labeller = RolloutClient().store(store.name)
    labeller.annotate(0, metrics={"hack": 1})
    store.rewind(step=2)
    worker.annotate(1, note="Odd", metrics={"hack": 1})
    worker.add([{"rollout_id": 1, "reward": 1}])
    assert (ids(store, where={"metrics.hack": 1}), ids(store, where={"reward": 1})) == ([0, 1], [1])
    assert (labeller.attempt, worker.attempt) == (None, 0)


def test_the_attempt_is_the_clients_and_travels_with_it(store: StoreClient) -> None:
    client = RolloutClient()
    client.store(store.name).add(turns([0]))
    store.rewind(step=1)
    opened_again = [client.store(store.name), client.create_store(store.name, exist_ok=True)]
    for same in [*opened_again, pickle.loads(pickle.dumps(client)).store(store.name)]:
        with pytest.raises(FencedError):
            same.add(turns([1]))


def test_deleting_or_creating_the_store_forgets_its_attempt(store: StoreClient) -> None:
    deleter, creator = RolloutClient(), RolloutClient()
    deleter.store(store.name).rewind(to=0)
    assert creator.store(store.name).rejoin() == 1
    deleter.delete_store(store.name)
    creator.create_store(store.name).add(turns([1]))
    deleter.store(store.name).add(turns([2]))
    assert ids(store) == [1, 2]


def test_an_append_token_rejoins_with_its_next_add(store: StoreClient) -> None:
    token = RolloutClient().create_token("append", store.name, ttl_secs=60)["token"]
    worker = RolloutClient(token=token).store(store.name)
    worker.add(turns([0]))
    store.rewind(step=1)
    assert worker.rejoin() is None
    worker.add(turns([1]))
    assert (worker.attempt, ids(store)) == (1, [0, 1])


def test_a_fenced_writer_sends_nothing_more_and_what_it_had_queued_stays_out(
    store: StoreClient, proxy: Proxy, proxied: StoreClient
) -> None:
    proxied.add(turns([0]))
    store.rewind(step=1)
    is_sent, gate = threading.Event(), threading.Event()
    proxy.rule = lambda request: (is_sent.set(), gate.wait(60))[0] if request.body else None
    writer = proxied.writer()
    writer.add(turns([1]))
    is_sent.wait(60)
    writer.add(turns([2]))
    proxied.rejoin()
    writer.add(turns([3]))
    gate.set()
    with pytest.raises(FencedError) as raised:
        writer.close()
    assert (raised.value.ids, ids(store)) == (["1", "2"], [0, 3])
    assert sum(bool(request.body) for request in proxy.requests) == 3


def test_a_fenced_writer_tells_its_next_caller(store: StoreClient, worker: StoreClient) -> None:
    store.rewind(step=2)
    writer = worker.writer()
    writer.add(turns([7]))
    worker._membership.drain()
    with pytest.raises(FencedError) as raised:
        writer.add(turns([8]))
    assert raised.value.ids == ["8"]


def test_a_rewind_covers_what_its_own_writer_has_queued(
    store: StoreClient, proxy: Proxy, proxied: StoreClient, monkeypatch: pytest.MonkeyPatch
) -> None:
    proxied.add(turns([0]))
    gate, drain = threading.Event(), Membership.drain
    monkeypatch.setattr(Membership, "drain", lambda self: (gate.set(), drain(self)))
    proxy.rule = lambda request: gate.wait(10) and None if "/records" in request.path else None
    with proxied.writer() as writer:
        writer.add(turns([1, 2]))
        assert proxied.rewind(step=2)["hidden_rows"] == 1
        writer.add(turns([3]))
    assert ids(store) == [0, 1, 3]


def test_an_add_that_raced_a_rewind_is_said(
    store: StoreClient, proxy: Proxy, proxied: StoreClient, caplog: pytest.LogCaptureFixture
) -> None:
    proxied.add(turns([0]))
    replies = [{**store.observe(), "fenced_rows": 1}, {"state": "rejected", "conflicting_rows": 0, "fenced_rows": 1}]
    proxy.answer_with(None, *((200, {}, json.dumps(reply).encode()) for reply in replies))
    proxied.flush()
    assert ["ended their attempt" in message for message in caplog.messages] == [True]


def test_the_asyncio_client_and_its_writer_are_fenced_alike(store: StoreClient) -> None:
    async def work() -> None:
        worker = AsyncRolloutClient().store(store.name)
        await worker.add(turns([0, 1]))
        store.rewind(step=1)
        with pytest.raises(FencedError):
            async with worker.writer() as writer:
                await writer.add(turns([2]))
        with pytest.raises(FencedError):
            await worker.add(turns([3]))
        assert await worker.rejoin() == 1
        assert (await worker.rewind(step=2, attempt=0))["attempt"] == 2
        await worker.add(turns([4]))

    asyncio.run(work())
    assert ids(store) == [0, 1, 4]
