"""Does one job for `episodes.ts`, and prints its figures as JSON."""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from time import process_time
from typing import Any

import numpy as np

from rollout_store import RolloutClient

GROUP_SIZE = 8
TOOLS = [{"type": "function", "function": {"name": "run", "parameters": {"type": "object"}}}]

job, url, count = sys.argv[1], sys.argv[2], int(sys.argv[3])
store, random = RolloutClient(url).store("run"), np.random.default_rng(0)


def draw(length: int) -> tuple[list[int], str]:
    """Tokens that are as skewed as words are, and about four characters for each."""
    tokens = (random.zipf(1.2, length) % 150_000).tolist()
    return tokens, " ".join(f"{token * 7:x}" for token in tokens)


def calls(turns: int, turn_tokens: int = 1000, breaks: bool = False) -> Iterator[tuple[list[Any], dict[str, Any]]]:
    """Each request's messages, and a reply as vLLM gives it. The model writes half of a turn, and a tool the rest."""
    messages: list[Any] = []
    prompt: list[int] = []
    for turn in range(turns):
        (seen, result), (output, text) = draw(turn_tokens // 2), draw(turn_tokens // 2)
        asked = {"role": "tool", "tool_call_id": f"call-{turn - 1}"} if turn else {"role": "user"}
        call = {"id": f"call-{turn}", "type": "function", "function": {"name": "run", "arguments": '{"command": "ls"}'}}
        reply = {"role": "assistant", "content": text, "tool_calls": [call]}
        messages, prompt = [*messages, {**asked, "content": result}], prompt + seen
        logprobs = {"content": [{"logprob": value} for value in (-random.exponential(1, len(output))).tolist()]}
        choice = {"message": reply, "token_ids": output, "logprobs": logprobs, "finish_reason": "tool_calls"}
        yield messages, {"prompt_token_ids": prompt, "choices": [choice]}
        # As a template that strips thinking does.
        messages, prompt = [*messages, reply], prompt + output[10 * breaks :]


def place(n: int) -> dict[str, Any]:
    return {"problem_id": f"p{n // GROUP_SIZE}", "step": 1, "policy_version": 1}


def record() -> None:
    """A sampler is slow, so each call goes in a request of its own, which is the most costly way."""
    for n in range(count):
        with store.episode(**place(n)) as episode:
            for messages, response in calls(30):
                episode.call(messages, response, tools=TOOLS)
                store._membership.drain()
            episode.finish(n % 2)


def add_flat() -> None:
    """One record with the final sequence, its logprobs and mask, and the messages."""
    for n in range(count):
        made = list(calls(30))
        (messages, last), start = made[-1], len(made[0][1]["prompt_token_ids"])
        tokens = last["prompt_token_ids"] + last["choices"][0]["token_ids"]
        logprobs, mask = np.zeros(len(tokens), np.float32), np.zeros(len(tokens), np.int8)
        for _, response in made:
            values, at = response["choices"][0]["logprobs"]["content"], len(response["prompt_token_ids"])
            logprobs[at : at + len(values)], mask[at : at + len(values)] = [value["logprob"] for value in values], 1
        lists = {"output_tokens": tokens[start:], "output_logprobs": logprobs[start:], "loss_mask": mask[start:]}
        metadata = {"messages": [*messages, last["choices"][0]["message"]], "tools": TOOLS}
        flat = {"rollout_id": f"r{n}", "input_tokens": tokens[:start], **lists, "metadata": metadata, "reward": n % 2}
        store.add([flat | place(n)])


def cpu() -> dict[str, list[float]]:
    """Of the whole process, so the writer's threads count."""

    def ns_per_token(turns: int, breaks: bool) -> float:
        made = list(calls(turns, breaks=breaks))
        tokens = sum(len(one["prompt_token_ids"]) + len(one["choices"][0]["token_ids"]) for _, one in made)
        start = process_time()
        with store.episode() as episode:
            for messages, response in made:
                episode.call(messages, response, tools=TOOLS)
        return (process_time() - start) * 1e9 / tokens

    ns_per_token(20, False)
    return {
        name: [median(ns_per_token(turns, breaks) for _ in range(count)) for turns in (200, 20)]
        for name, breaks in (("whole", False), ("broken", True))
    }


def fill() -> None:
    made = list(calls(32, 2000))
    with store.writer() as writer:
        for n in range(count):
            with writer.episode(**place(n)) as episode:
                for messages, response in made:
                    episode.call(messages, response, tools=TOOLS)
                episode.finish(n % 2)
    while not store.flush()["complete"]:
        pass


def read() -> list[float]:
    """In MB. The peak is of the whole process, with the interpreter and its libraries."""
    batch = store.batch(GROUP_SIZE, count // GROUP_SIZE, packed=True)
    assert batch["sequence_lengths"][:, 1].tolist() == [64_000] * count
    [peak_kib] = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return [int(peak_kib) * 1024 / 1e6, sum(batch[name].nbytes for name in batch["lengths"]) / 1e6]


print(json.dumps({"record": record, "add_flat": add_flat, "cpu": cpu, "fill": fill, "read": read}[job]()))
