import asyncio
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from loopback_proxy import DROP

from rollout_store import AsyncRolloutClient, UnsentRecordsError
from rollout_store._http import awaiting
from rollout_store._write import sender


def records(ids):
    return [{"id": id, "rollout_id": id, "problem_id": "p", "reward": 1, "output_tokens": [1]} for id in ids]


def test_tasks_share_a_client_across_loops_and_a_lost_reply_is_made_good(proxy, store, pauses):
    client = AsyncRolloutClient(proxy.url)

    async def write():
        run = await client.create_store(store.name, exist_ok=True)
        proxy.answer_with(DROP)
        await asyncio.gather(*(run.add(records([n])) for n in range(40)))

    async def read():
        run = pickle.loads(pickle.dumps(client)).store(store.name)
        return [record async for record in run.records(consistent=True)]

    asyncio.run(write())
    assert asyncio.run(read()) == list(store.records())
    assert (store.observe()["row_count"], store.observe()["duplicate_rows"], len(pauses)) == (40, 1, 1)
    assert awaiting._pools == {}


def test_many_tasks_take_turns_on_a_few_connections(proxy, store, monkeypatch):
    monkeypatch.setattr(awaiting, "MAX_REQUESTS_AT_ONCE", 3)

    async def main():
        run = AsyncRolloutClient(proxy.url).store(store.name)
        await asyncio.gather(*(run.info() for _ in range(20)))

    asyncio.run(main())
    assert (len(proxy.requests), len({request.client_port for request in proxy.requests})) == (20, 3)


def test_a_waiting_read_holds_up_nothing_and_can_be_cancelled(store):
    async def main():
        run = AsyncRolloutClient().store(store.name)
        never = asyncio.create_task(run.list_groups(9, wait_secs=20))
        soon = asyncio.create_task(run.list_groups(2, wait_secs=20))
        await run.add(records("ab"))
        assert len((await soon)["groups"]) == 1
        never.cancel()
        with pytest.raises(asyncio.CancelledError):
            await never

    asyncio.run(main())


def test_a_full_writer_lets_the_loop_run(store, proxy):
    gate = threading.Event()
    proxy.rule = lambda request: gate.wait(60) and None

    async def main():
        async with AsyncRolloutClient(proxy.url).store(store.name).writer(max_buffer_bytes=0) as writer:
            assert await writer.add([*records("a"), {"id": "bad"}]) == ["a", "bad"]
            gate.set()

    with pytest.raises(UnsentRecordsError) as raised:
        asyncio.run(main())
    assert (raised.value.ids, store.get("a")["reward"]) == (["bad"], 1)


def test_tasks_that_wait_for_a_full_writer_leave_the_loop_its_threads(store, proxy):
    gate = threading.Event()
    proxy.rule = lambda request: gate.wait(60) and None

    async def main():
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(2))
        async with AsyncRolloutClient(proxy.url).store(store.name).writer(max_buffer_bytes=0) as writer:
            adding = asyncio.gather(*(writer.add(records(id)) for id in "abc"))
            await asyncio.sleep(0)
            await asyncio.wait_for(asyncio.to_thread(gate.set), 30)
            await adding

    asyncio.run(main())
    assert store.observe()["row_count"] == 3


def test_an_add_is_encoded_off_the_loop(store, monkeypatch):
    threads, encode = [], sender._encode
    monkeypatch.setattr(sender, "_encode", lambda add: threads.append(threading.current_thread()) or encode(add))
    asyncio.run(AsyncRolloutClient().store(store.name).add(records("a")))
    assert [thread is threading.main_thread() for thread in threads] == [False]
