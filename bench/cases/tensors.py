"""Prints as JSON how long routed experts take to write and read, and the same bytes bare. `tensors.ts` runs it.

The baselines use signed URLs and http.client, on as many threads as the client has, and check nothing.
"""

import json
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from time import perf_counter, process_time
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from rollout_store import RolloutClient
from rollout_store._http.steps import CALLS_AT_ONCE

# Those of Qwen3-30B-A3B.
LAYERS, CHOSEN, EXPERTS = 48, 8, 128
GROUP_SIZE, PROMPT_TOKENS = 16, 100

job = json.load(sys.stdin)
rollouts, turns = job["rollouts"], job["turns"]
tokens = job["turn_mib"] * 2**20 // (LAYERS * CHOSEN)
random = np.random.default_rng(0)
experts = random.integers(0, EXPERTS, (rollouts * turns, tokens, LAYERS, CHOSEN), np.uint8)
records = [
    {
        "id": f"r{rollout}-{turn}",
        "rollout_id": f"r{rollout}",
        "parent_id": f"r{rollout}-{turn - 1}" if turn else None,
        "problem_id": f"p{rollout // GROUP_SIZE}",
        "sequence_order": turn,
        "reward": float(rollout % 2) if turn == turns - 1 else None,
        "input_tokens": random.integers(0, 150_000, PROMPT_TOKENS),
        "output_tokens": random.integers(0, 150_000, tokens - PROMPT_TOKENS),
        "tensors": {"routed_experts": experts[rollout * turns + turn]},
    }
    for rollout in range(rollouts)
    for turn in range(turns)
]
own = threading.local()


def bare(method: str, url: str, body: memoryview | None = None) -> bytes:
    parts = urlsplit(url)
    if not hasattr(own, "connection"):
        own.connection = HTTPConnection(parts.netloc)
    own.connection.request(method, f"{parts.path}?{parts.query}", body)
    reply = own.connection.getresponse()
    assert reply.status == 200, reply.read()
    return reply.read()


def bare_all(method: str, urls: list[str], *bodies: list[memoryview]) -> list[bytes]:
    with ThreadPoolExecutor(CALLS_AT_ONCE) as threads:
        return list(threads.map(bare, [method] * len(urls), urls, *bodies))


times: dict[str, dict[str, float]] = {}


def timed(name: str, work: Callable[..., Any], *args: Any, **options: Any) -> Any:
    start, cpu_start = perf_counter(), process_time()
    result = work(*args, **options)
    times[name] = {"secs": perf_counter() - start, "cpu_secs": process_time() - cpu_start}
    return result


client = RolloutClient(job["url"])
# Both ends load their code on first use.
warm = client.create_store("warm")
warm.add(records[: GROUP_SIZE * turns], flush=True)
warm.batch(GROUP_SIZE, 1, columns=["routed_experts"])

store = client.create_store("run")
timed("put", bare_all, "PUT", job["put"], [array.reshape(-1).data for array in experts])
timed("write", store.add, records, flush=True)
assert sum(map(len, timed("get", bare_all, "GET", job["get"]))) == experts.nbytes
batch = timed("read", store.batch, GROUP_SIZE, rollouts // GROUP_SIZE, columns=["routed_experts"], packed=True)
assert all(map(np.array_equal, batch["routed_experts"].reshape(experts.shape), experts))
print(json.dumps(times))
