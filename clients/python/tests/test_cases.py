"""Runs the cases of test/cases, whose README has their form."""

import asyncio
import inspect
import json
import re
from base64 import b64decode
from collections.abc import Iterator
from datetime import datetime
from hashlib import shake_128
from urllib.parse import parse_qsl, urlsplit

import pytest
from loopback_proxy import DROP
from server import REPOSITORY

import rollout_store
from rollout_store import (
    AsyncBackgroundWriter,
    AsyncRolloutClient,
    AsyncStoreClient,
    BackgroundWriter,
    RolloutClient,
    StoreClient,
)

FILES = {path.stem: json.loads(path.read_bytes()) for path in sorted((REPOSITORY / "test/cases").glob("*.json"))}
METHODS = FILES.pop("methods")
CASES = [case for cases in FILES.values() for case in cases]


def at(value, path):
    if not path or not path[0]:
        return value
    if path[0] == "*":
        return [at(item, path[1:]) for item in value]
    return at(value[int(path[0])] if isinstance(value, list) else value.get(path[0]), path[1:])


def decode(value, saved, n=None):
    if isinstance(value, str) and n is not None:
        text = re.sub(r"\{n([/%]?)(\d*)\}", lambda m: str(divmod(n, int(m[2] or 1))[m[1] == "%"]), value)
        return int(text) if re.fullmatch(r"\{n[^{]*\}", value) else text
    match value:
        case list():
            return [decode(item, saved, n) for item in value]
        case {"$ref": path}:
            return at(saved, path.split("."))
        case {"$each": span, "item": item}:
            return [decode(item, saved, nth) for nth in range(*span)]
        case {"$float": text}:
            return float(text)
        case {"$int": digits}:
            return int(digits)
        case {"$bytes": text}:
            return b64decode(text)
        case {"$noise": length}:
            return shake_128().digest(length)
        case dict():
            return {key: decode(item, saved, n) for key, item in value.items()}
    return value


def comparable(value):
    """NaN is equal to itself and to no text, a boolean to no number, and a time is as JSON spells it."""
    if isinstance(value, list):
        return list(map(comparable, value))
    if isinstance(value, dict):
        return {key: comparable(item) for key, item in value.items()}
    if isinstance(value, datetime):
        return value.isoformat().replace("+00:00", "Z")
    return (repr(value),) if isinstance(value, bool) or value != value else value


def answer_of(reply):
    if not isinstance(reply, dict):
        return reply and DROP
    body = json.dumps(reply["json"]).encode() if "json" in reply else b""
    return reply.get("status", 200), reply.get("headers", {}), body


def described(request, store):
    url = urlsplit(request.path)
    route = f"{request.method} {url.path.removeprefix(f'/api/v1/rollouts/{store.name}')}"
    return {"route": route, **dict(parse_qsl(url.query))}


async def settled(result):
    if inspect.isasyncgen(result):
        return [item async for item in result]
    if inspect.isawaitable(result):
        return await result
    return list(result) if isinstance(result, Iterator) else result


@pytest.mark.parametrize("connect", [RolloutClient, AsyncRolloutClient])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["title"])
def test_case(case, connect, store, proxy, caplog):
    saved, clients = {"store": store.name}, {}

    async def perform(on, call, args, options):
        name, _, part = on.partition(".")
        if call == "connect":
            clients[name] = connect(**{"url": proxy.url, **options})
            return None
        client = clients[name] = clients.get(name) or connect(proxy.url)
        member = getattr(saved.get(on) or (client if part else client.store(store.name)), call)
        return await settled(member(*args, **options)) if callable(member) else member

    async def take(step):
        on, call = step.get("on", "main"), step["call"]
        proxy.requests.clear()
        proxy.answer_with(*map(answer_of, step.get("replies", [])))
        performing = perform(on, call, step.get("args", []), step.get("options", {}))
        if fields := step.get("error"):
            # A misspelt keyword is a TypeError here, and so has no code.
            kind = getattr(rollout_store, fields.pop("class", "RolloutStoreError")) if "code" in fields else TypeError
            with pytest.raises(kind, match=fields.pop("message", None)) as raised:
                await performing
            assert {name: getattr(raised.value, name) for name in fields} == fields
        else:
            result = saved[step.get("save")] = await performing
            expected = step.get("expect", {})
            assert comparable({path: at(result, path.split(".")) for path in expected}) == comparable(expected)
        if "requests" in step:
            sent = zip((described(request, store) for request in proxy.requests), step["requests"], strict=True)
            assert [{key: request.get(key) for key in said} for request, said in sent] == step["requests"]
        if not (call == "add" and isinstance(saved.get(on), BackgroundWriter | AsyncBackgroundWriter)):
            patterns = step.get("warnings", [])
            assert len(caplog.messages) == len(patterns) and all(map(re.search, patterns, caplog.messages))
            caplog.clear()

    async def take_all():
        for step in case["steps"]:
            print(json.dumps(step))
            await take(decode(step, saved))

    asyncio.run(take_all())


@pytest.mark.parametrize(
    ("role", "blocking", "awaiting"),
    [
        ("client", RolloutClient, AsyncRolloutClient),
        ("store", StoreClient, AsyncStoreClient),
        ("writer", BackgroundWriter, AsyncBackgroundWriter),
    ],
)
def test_every_public_method_is_in_both_clients_and_in_typescript_or_has_a_reason_not_to_be(role, blocking, awaiting):
    def methods(kind):
        public = {name: member for name, member in inspect.getmembers(kind) if name[0] != "_"}
        return {name: callable(member) and inspect.signature(member).parameters for name, member in public.items()}

    assert methods(blocking) == methods(awaiting)
    assert set(methods(blocking)) == {*METHODS["shared"][role], *METHODS.get(f"only_in_python_{role}s", ())}
