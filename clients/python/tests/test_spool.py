"""What a background writer does while the service is down. `test_trl.py` has the rewinds that wait."""

import errno
import gzip
import json
import math
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import pytest
from loopback_proxy import DROP, Proxy
from server import TOKEN

from rollout_store import FencedError, RolloutClient, RolloutStoreError, StoreClient, UnsentRecordsError
from rollout_store._spool import folder
from rollout_store._write import outbox

Sync = Callable[..., subprocess.CompletedProcess[str]]


def turns(ids: Iterable[str]) -> list[dict[str, Any]]:
    return [{"id": id, "rollout_id": id, "content": "text"} for id in ids]


def ids(store: StoreClient) -> str:
    return "".join(record["id"] for record in store.records(consistent=True))


def down(proxy: Proxy) -> None:
    proxy.rule = lambda request: (503, {}, b"")


def up(proxy: Proxy) -> None:
    proxy.rule = lambda request: None


def until(holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def waiting(spool_dir: Path) -> list[Path]:
    return sorted(spool_dir.glob("*/*.jsonl.gz"))


def spool_up(store: StoreClient, proxy: Proxy, records: list[dict[str, Any]]) -> UnsentRecordsError:
    """Each record in a file of its own. The service is back afterwards."""
    down(proxy)
    with pytest.raises(UnsentRecordsError) as raised, store.writer(max_buffer_bytes=0) as writer:
        for record in records:
            writer.add([record])
    up(proxy)
    return raised.value


def test_ten_minutes_of_outage_cost_nothing_and_memory_stays_bounded(
    store: StoreClient, proxy: Proxy, proxied: StoreClient, spool_dir: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    now, is_over = [0.0], threading.Event()

    def pause(wake: threading.Event, secs: float) -> None:
        now[0] += secs
        if now[0] > 600:
            is_over.wait(60)

    monkeypatch.setattr(outbox, "monotonic", lambda: now[0])
    monkeypatch.setattr(outbox, "pause", pause)
    down(proxy)
    sent: list[str] = []
    with RolloutClient(proxy.url, retries=0).store(store.name).writer(max_buffer_bytes=500) as writer:
        for secs in range(0, 600, 15):
            until(lambda secs=secs: now[0] >= secs)
            sent += writer.add(turns([f"{secs},"]))
            assert writer._outbox._bytes <= 500
        until(lambda: now[0] > 600)
        assert waiting(spool_dir) and ids(store) == ""
        up(proxy)
        is_over.set()
        sent += writer.add(turns("z"))
    assert (ids(store), waiting(spool_dir)) == ("".join(sent), [])


def test_close_names_the_records_and_a_private_spool_and_sync_stores_them_as_they_would_have_been(
    store: StoreClient, proxy: Proxy, proxied: StoreClient, spool_dir: Path, sync: Sync
) -> None:
    rich = {
        "output_tokens": [1, 2],
        "output_logprobs": [-0.1, -math.inf],
        "binary_payload": b"\x00\n",
        "content": "é\n\u2028",
        "metadata": {"seed": 2**63 + 1},
        "created_at": "2026-01-01T00:00:00Z",
    }
    records = [{**turn, **rich} for turn in turns("ab")]
    error = spool_up(proxied, proxy, [*records, {"id": "bad", "rollout_id": "c", "rewrad": 1}])
    [path] = spool_dir.iterdir()
    assert (error.code, error.ids, error.spool) == ("OVERLOADED", ["a", "b", "bad"], str(path))
    assert str(path) in str(error) and path.stat().st_mode & 0o777 == 0o700
    for file in path.iterdir():
        content = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        assert file.stat().st_mode & 0o777 == 0o600 and TOKEN.encode() not in content

    done = sync(proxy.url)
    assert done.returncode == 1 and "sent 2 records" in done.stdout and "rewrad" in done.stdout
    plain = RolloutClient().create_store(f"{store.name}-plain")
    plain.add(records, flush=True)
    assert (list(store.records()), store.blob("a")) == (list(plain.records()), b"\x00\n")


@pytest.mark.parametrize("ending", ["kill", "exit"])
def test_a_process_that_ends_in_an_outage_leaves_its_records_to_the_next_writer(
    store: StoreClient, proxy: Proxy, proxied: StoreClient, spool_dir: Path, ending: str
) -> None:
    script = f"""
import sys
from rollout_store import RolloutClient
RolloutClient({proxy.url!r}).store({store.name!r}).writer().add({turns("ab")})
sys.stdin.read()
"""
    down(proxy)
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE) as child:
        if ending == "kill":
            until(lambda: waiting(spool_dir))
            child.kill()
    up(proxy)
    with proxied.writer() as writer:
        writer.add(turns("c"))
    assert (ids(store), waiting(spool_dir)) == ("abc", [])


def test_two_processes_fill_one_spool_and_two_empty_it(
    store: StoreClient, proxy: Proxy, proxied: StoreClient, spool_dir: Path
) -> None:
    def run(records: list[dict[str, Any]]) -> int:
        script = f"""
from rollout_store import RolloutClient
with RolloutClient({proxy.url!r}, retries=0).store({store.name!r}).writer(max_buffer_bytes=0) as writer:
    for record in {records}: writer.add([record])
"""
        return subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=120).returncode

    down(proxy)
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(run, [turns("abcd"), turns("WXYZ")])) == [1, 1]
        both = threading.Barrier(2, timeout=60)
        proxy.rule = lambda request: (both.wait(), up(proxy))[1]
        assert list(pool.map(run, [[], []])) == [0, 0]
    assert ("".join(sorted(ids(store), key=str.isupper)), list(spool_dir.glob("*/*.gz"))) == ("abcdWXYZ", [])


def test_a_torn_file_and_a_bad_record_stay_and_cost_only_themselves(
    store: StoreClient, proxy: Proxy, proxied: StoreClient, spool_dir: Path, caplog: pytest.LogCaptureFixture
) -> None:
    spool_up(proxied, proxy, turns("abc"))
    down(proxy)
    with suppress(UnsentRecordsError), proxied.writer() as writer:
        writer.add([{"id": "bad", "rollout_id": "r", "rewrad": 1}, *turns("d")])
    up(proxy)
    torn = waiting(spool_dir)[1]
    os.truncate(torn, torn.stat().st_size - 5)
    proxied.writer().close()
    assert ids(store) == "acd" and "torn" in caplog.text
    _, bad = sorted(spool_dir.glob("*/*.refused.gz"))
    assert [json.loads(line)["id"] for line in gzip.decompress(bad.read_bytes()).splitlines()[1:]] == ["bad"]


@pytest.mark.parametrize("fault", ["full", "nearly full"])
def test_with_a_full_disk_the_buffer_holds_what_it_can_and_close_names_the_rest(
    store: StoreClient, proxy: Proxy, proxied: StoreClient, spool_dir: Path, monkeypatch: pytest.MonkeyPatch, fault: str
) -> None:
    def fail(_: int) -> None:
        raise OSError(errno.ENOSPC, "The disk is full")

    if fault == "full":
        monkeypatch.setattr(folder.os, "fsync", fail)
    else:
        monkeypatch.setattr(folder.shutil, "disk_usage", lambda _: (2**40, 0, 2**29))
    down(proxy)
    with pytest.raises(UnsentRecordsError, match=fault) as raised, proxied.writer(max_buffer_bytes=0) as writer:
        writer.add(turns("a"))
        writer.add(turns("b"))
        up(proxy)
    assert (raised.value.ids, ids(store), list(spool_dir.glob("*/0*"))) == (["b"], "a", [])
    assert spool_up(proxied, proxy, turns("cd")).ids == ["d", "c"]


def test_a_rewind_sends_the_spool_first_and_is_not_made_while_that_fails(
    store: StoreClient, proxy: Proxy, proxied: StoreClient
) -> None:
    spool_up(proxied, proxy, turns("ab"))
    proxy.rule = lambda request: (503, {}, b"") if "/records" in request.path else None
    with pytest.raises(RolloutStoreError, match="503"):
        proxied.rewind(rollout_ids=["b"])
    up(proxy)
    assert (proxied.rewind(rollout_ids=["b"])["attempt"], ids(store)) == (1, "a")


def test_what_is_fenced_stays(store: StoreClient, proxy: Proxy, proxied: StoreClient, spool_dir: Path) -> None:
    proxied.add(turns("a"))
    down(proxy)
    with pytest.raises(FencedError) as raised, proxied.writer() as writer:
        writer.add(turns("b"))
        until(lambda: waiting(spool_dir))
        store.rewind(to=0)
        up(proxy)
    assert (raised.value.ids, ids(store), len(list(spool_dir.glob("*/*.refused.gz")))) == (["b"], "", 1)


def test_records_of_one_unknown_attempt_do_not_straddle_a_rewind(
    store: StoreClient, proxy: Proxy, proxied: StoreClient
) -> None:
    spool_up(proxied, proxy, turns("ab"))
    once = iter([lambda: store.rewind(to=0)])
    proxy.rule = lambda request: next(once, dict)() and None if "/records" in request.path else None
    proxied.writer().close()
    assert ids(store) == ""


def test_records_of_a_worker_that_held_no_attempt_go_in_the_one_that_was_current_when_they_were_added(
    store: StoreClient, proxy: Proxy, proxied: StoreClient
) -> None:
    down(proxy)
    with pytest.raises(FencedError) as raised, proxied.writer(max_buffer_bytes=0) as writer:
        writer.add(turns("a"))
        store.rewind(to=0)
        spool_up(RolloutClient(proxy.url, retries=0).store(store.name), proxy, turns("b"))
    with pytest.raises(FencedError):
        proxied.add([{"rollout_id": "a", "reward": 1}])
    proxied.writer().close()
    assert (raised.value.ids, ids(store)) == (["a"], "b")


@pytest.mark.parametrize("sender", ["sync", "writer"])
@pytest.mark.parametrize(("is_overtaken", "shown"), [(True, "a"), (False, "c")])
def test_a_spooled_rewind_takes_later_records_into_its_attempt_unless_a_later_rewind_has_overtaken_it(
    store: StoreClient, proxy: Proxy, proxied: StoreClient, sync: Sync, sender: str, is_overtaken: bool, shown: str
) -> None:
    store.add(turns("ab"), flush=True)
    store.rewind(to=1)
    asked_ms = store.observe()["rewinds"][0]["at"] + (-120_000 if is_overtaken else 1)
    name = f"{asked_ms * 1000:016d}-000000000000"
    folder.Spool(proxied._transport.url, store.name).write(
        name, {"kind": "rewind", "member": name, "targets": [{}]}, []
    )
    if not is_overtaken:
        spool_up(proxied, proxy, turns("c"))
    sync(proxy.url) if sender == "sync" else proxied.writer().close()
    assert (ids(store), store.info()["attempt"]) == (shown, 1 if is_overtaken else 2)


def test_a_lost_reply_stores_nothing_twice(store: StoreClient, proxy: Proxy, proxied: StoreClient) -> None:
    proxy.answer_with(DROP, *[(503, {}, b"")] * 2)
    with RolloutClient(proxy.url).store(store.name).writer(max_buffer_bytes=0) as writer:
        writer.add(turns("ab"))
    assert (ids(store), store.observe()["conflicting_rows"]) == ("ab", 0)


def test_a_token_that_has_lapsed_costs_nothing(store: StoreClient) -> None:
    with (
        pytest.raises(UnsentRecordsError) as raised,
        RolloutClient(token="lapsed").store(store.name).writer() as writer,
    ):
        writer.add(turns("a"))
    store.writer().close()
    assert (raised.value.code, ids(store)) == ("UNAUTHENTICATED", "a")


def test_the_spool_of_a_deleted_store_does_not_go_to_its_successor(
    store: StoreClient, proxy: Proxy, proxied: StoreClient
) -> None:
    spool_up(proxied, proxy, turns("a"))
    RolloutClient(proxy.url).delete_store(store.name)
    RolloutClient(proxy.url).create_store(store.name).writer().close()
    assert ids(store) == ""


def test_another_users_spool_is_not_sent(
    store: StoreClient, proxy: Proxy, proxied: StoreClient, monkeypatch: pytest.MonkeyPatch
) -> None:
    spool_up(proxied, proxy, turns("a"))
    monkeypatch.setattr(folder.os, "geteuid", lambda: os.getuid() + 1)
    proxied.writer().close()
    assert ids(store) == ""


def set_aside(spool_dir: Path) -> list[str]:
    files = sorted(spool_dir.glob("*/*.refused.gz"))
    return [json.loads(line)["id"] for file in files for line in gzip.decompress(file.read_bytes()).splitlines()[1:]]


@pytest.mark.parametrize("code", ["NOT_FOUND", "FORBIDDEN", "FENCED", "INVALID_REQUEST"])
def test_what_a_working_service_refuses_is_set_aside_and_no_writer_sends_it_again(
    store: StoreClient, proxy: Proxy, spool_dir: Path, code: str
) -> None:
    name = f"{store.name}-missing" if code == "NOT_FOUND" else store.name
    token = (
        RolloutClient().create_token("append", name, rollouts="b", ttl_secs=600)["token"]
        if code == "FORBIDDEN"
        else TOKEN
    )
    worker = RolloutClient(proxy.url, token=token).store(name)
    if code == "FENCED":
        worker.rejoin()
        store.rewind(to=0)
    a, b = turns("ab")
    with pytest.raises(UnsentRecordsError) as raised, worker.writer() as writer:
        writer.add([{**a, "rewrad": 1} if code == "INVALID_REQUEST" else a, b])
    refused, stored = (["a", "b"], "") if code in ("NOT_FOUND", "FENCED") else (["a"], "b")
    [path] = spool_dir.iterdir()
    assert (raised.value.code, raised.value.ids, raised.value.spool) == (code, refused, str(path))
    assert (set_aside(spool_dir), ids(store)) == (refused, stored)
    assert [json.loads(why.read_bytes())["code"] for why in path.glob("*.why")] == [code]
    proxy.requests.clear()
    RolloutClient(proxy.url).store(name).writer().close()
    assert proxy.requests == []


@pytest.mark.parametrize("sender", ["sync", "writer"])
def test_a_wider_token_sends_only_what_the_token_that_added_them_allowed(
    store: StoreClient, proxy: Proxy, proxied: StoreClient, spool_dir: Path, sync: Sync, sender: str
) -> None:
    def holder(access: Any, stores: str, rollouts: str | None = None) -> StoreClient:
        token = RolloutClient().create_token(access, stores, rollouts=rollouts, ttl_secs=600)["token"]
        return RolloutClient(proxy.url, token=token, retries=0).store(store.name)

    taken, own = ({"id": id, "rollout_id": "r17"} for id in ("r170", "r17/0"))
    spool_up(holder("append", store.name, "r17"), proxy, [*turns(["r19"]), taken, own])
    spool_up(holder("read", store.name), proxy, turns("a"))
    spool_up(holder("write", "other*"), proxy, turns("b"))
    sync(proxy.url) if sender == "sync" else proxied.writer().close()
    assert (ids(store), set_aside(spool_dir), waiting(spool_dir)) == ("r17/0", ["r19", "r170", "a", "b"], [])
