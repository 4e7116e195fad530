"""Large tensors, which go to and from the bucket side by side, and what becomes of their bytes."""

import asyncio
import json
import os
import subprocess
import threading

import pytest
from loopback_proxy import DROP, forward
from server import REPOSITORY, TOKEN, serve
from test_spool import down, up

from rollout_store import AsyncRolloutClient, RolloutClient, RolloutStoreError, UnsentRecordsError
from rollout_store._http import blocking, transport
from rollout_store._read import payloads
from rollout_store._write import outgoing

np = pytest.importorskip("numpy")

TOKENS = 1024


def turn(id, **fields):
    experts = np.random.default_rng(list(id.encode())).integers(0, 256, (TOKENS, 48, 8), np.uint8)
    tokens = {"input_tokens": [1], "output_tokens": np.arange(TOKENS)}
    return {"id": id, "rollout_id": id, "group_id": id, "reward": 1, **tokens, "tensors": {"x": experts}, **fields}


def assert_has(batch, ids):
    np.testing.assert_array_equal(batch["x"], [turn(id)["tensors"]["x"] for id in ids], strict=True)


def read(store, ids):
    assert_has(store.batch(1, len(ids), columns=["x"], timeout_secs=30), ids)


def is_transfer(request, method):
    return request.method == method and request.path.startswith("/transfers/")


def is_add(request):
    return request.method == "POST" and request.path.split("?")[0].endswith("/records")


@pytest.mark.parametrize("is_async", [False, True])
def test_tensors_go_side_by_side_with_retries_and_no_token(store, proxy, proxied, monkeypatch, is_async):
    meetings, refused = {"PUT": threading.Barrier(3), "GET": threading.Barrier(3)}, set()
    checked_on, check = [], transport.check_body
    monkeypatch.setattr(transport, "check_body", lambda *of: checked_on.append(threading.get_ident()) or check(*of))

    def rule(request):
        if not request.path.startswith("/transfers/") or request.path in refused:
            return None
        refused.add(request.path)
        meetings[request.method].wait(60)
        return 503, {}, b""

    async def both():
        run = AsyncRolloutClient(proxy.url).store(store.name)
        await run.add(map(turn, "abc"), flush=True)
        assert_has(await run.batch(1, 3, columns=["x"]), "abc")
        assert len(checked_on) == 3 and threading.get_ident() not in checked_on

    proxy.rule = rule
    if is_async:
        asyncio.run(both())
    else:
        proxied.add(map(turn, "abc"), flush=True)
        read(proxied, "abc")
    assert not any(meeting.broken for meeting in meetings.values())
    transfers = [request for request in proxy.requests if request.path in refused]
    assert len(transfers) == 12 and not any("Authorization" in request.headers for request in transfers)
    assert [len(request.body) < 100_000 for request in proxy.requests if is_add(request)] == [True]
    assert not any("/blob" in request.path for request in proxy.requests)


def test_many_adds_and_pages_keep_their_order_even_if_no_thread_can_start(store, proxy, proxied, monkeypatch):
    class Refused(threading.Thread):
        def start(self):
            raise RuntimeError("can't create new thread at interpreter shutdown")

    monkeypatch.setattr(outgoing, "APART_WEIGHT", 4)
    monkeypatch.setattr(payloads, "IDS_AT_ONCE", 2)
    proxied.add(map(turn, "abcde"))
    monkeypatch.setattr(blocking, "Thread", Refused)
    proxied.add(map(turn, "fgh"), flush=True)
    read(proxied, "abcdefgh")
    assert sum(map(is_add, proxy.requests)) == 5
    assert sum(is_transfer(request, "PUT") for request in proxy.requests) == 8


@pytest.mark.parametrize("fault", ["a lost reply", "a refused upload"])
def test_tensors_whose_uploads_are_gone_go_inside_their_add(store, proxy, proxied, fault):
    answers = iter([DROP if fault == "a lost reply" else (403, {}, b"expired")])
    is_hit = is_add if fault == "a lost reply" else lambda request: is_transfer(request, "PUT")
    proxy.rule = lambda request: next(answers, None) if is_hit(request) else None
    proxied.add(map(turn, "ab"), flush=True)
    read(store, "ab")
    counts = store.observe()
    assert (counts["duplicate_rows"], counts["conflicting_rows"]) == (2 if fault == "a lost reply" else 0, 0)


def test_a_failed_upload_names_what_is_unsent_and_a_bad_record_stops_no_other(store, proxy, proxied):
    proxy.rule = lambda request: (503, {}, b"") if is_transfer(request, "PUT") else None
    with pytest.raises(UnsentRecordsError) as raised:
        proxied.add(map(turn, "ab"))
    assert (raised.value.code, raised.value.ids) == ("OVERLOADED", ["a", "b"])
    with pytest.raises(UnsentRecordsError) as raised, store.writer() as writer:
        writer.add([turn("a"), turn("bad", step="one"), turn("b")])
    assert raised.value.ids == ["bad"]
    store.flush()
    read(store, "ab")


def test_a_token_for_one_rollout_adds_tensors_to_no_other(store):
    token = RolloutClient().create_token("append", store.name, ttl_secs=600, rollouts="a")["token"]
    worker = RolloutClient(token=token).store(store.name)
    with pytest.raises(RolloutStoreError, match="rollout_id: this token"):
        worker.add([turn("b") | {"id": None}])
    worker.add([turn("a") | {"id": None}], flush=True)
    read(store, "a")
    assert store.observe()["row_count"] == 1


def test_a_download_with_a_flipped_bit_is_not_used(store, proxy, proxied):
    def flip(request):
        if not is_transfer(request, "GET"):
            return None
        status, headers, body = forward(proxy.target, "GET", request.path, None, request.headers)
        return status, headers, body[:-1] + bytes([body[-1] ^ 1])

    store.add([turn("a")], flush=True)
    proxy.rule = flip
    read(proxied, "a")


def test_the_spool_keeps_tensors_and_its_copy_of_a_stored_record_is_a_duplicate(store, proxy, proxied, sync):
    store.add([turn("a")])
    down(proxy)
    with pytest.raises(UnsentRecordsError, match="spool"), proxied.writer() as writer:
        writer.add(map(turn, "ab"))
    up(proxy)
    assert sync(proxy.url).returncode == 0
    store.flush()
    read(store, "ab")
    assert (store.observe()["duplicate_rows"], store.observe()["conflicting_rows"]) == (1, 0)


def test_tensors_are_in_no_segment_or_table_and_copy_verify_and_erase_cover_them(tmp_path):
    data, copy = tmp_path / "data", tmp_path / "copy"
    small = turn("small", output_tokens=[1], tensors={"x": turn("small")["tensors"]["x"][:1]})
    sent = [turn("large"), small, turn("kept")]

    def holders(folder, record):
        sample = record["tensors"]["x"].tobytes()[:64]
        return [file for file in folder.rglob("*") if file.is_file() and sample in file.read_bytes()]

    def kinds(folder):
        return [[file.relative_to(folder).parts[0] for file in holders(folder, record)] for record in sent]

    def run(*arguments):
        command = ["node", "--import", "tsx", "bin/rollout-store.ts", *map(str, arguments)]
        return subprocess.run(command, cwd=REPOSITORY, env={"PATH": os.environ["PATH"]}, text=True, capture_output=True)

    with serve(tmp_path, ROLLOUT_GC_GRACE_SECS="0") as url:
        store = RolloutClient(url, token=TOKEN).create_store("run")
        for step in (lambda: store.add(sent), store.flush, store.cleanup):
            step()
            assert kinds(data) == [["blobs"]] * 3
            # Compression would hide them from that search, but random bytes do not shrink.
            others = [file for file in data.rglob("*") if file.is_file() and "blobs" not in file.parts]
            assert sum(file.stat().st_size for file in others) < sent[0]["tensors"]["x"].nbytes

        assert run("copy", "run", "--from", data, "--to", copy).returncode == 0
        assert kinds(copy) == [["blobs"]] * 3
        store.erase(["large", "small"])
        store.cleanup()
        assert (store.observe()["pending_erasures"], kinds(data)) == (0, [[], [], ["blobs"]])
        read(store, ["kept"])

        assert run("verify", "run", "--storage", data).returncode == 0
        [file] = holders(data, sent[2])
        file.write_bytes(file.read_bytes()[:-1])
        verdict = run("verify", "run", "--storage", data)
        assert verdict.returncode == 1 and f"the payload of {json.dumps('kept')}" in verdict.stdout
        with pytest.raises(RolloutStoreError, match=r"kept.* is damaged"):
            read(store, ["kept"])
