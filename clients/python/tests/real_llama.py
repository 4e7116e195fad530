"""Episodes through the `openai` package, against llama.cpp. `docs/episodes.md` says how to run it."""

import asyncio
import copy
import socket
import subprocess
import time
from contextlib import suppress

import httpx
import numpy as np
import openai
import pytest
import torch
from real_llama_model import END, make_model, write_gguf
from test_docs import examples

from rollout_store import AsyncRolloutClient, RolloutStoreError

ASKED = [{"role": "user", "content": "Roll until you are happy."}]
OPTIONS = {"model": "policy", "logprobs": True, "max_tokens": 12}


@pytest.fixture(scope="module")
def model():
    return make_model()


@pytest.fixture(scope="module")
def sampler(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("llama")
    write_gguf(model, folder / "model.gguf")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    # By default it keeps keys and values in 16 bits, which moves a logprob by more than the test allows.
    command = f"llama-server -m model.gguf --offline --host 127.0.0.1 --port {port} -t 1 -ctk f32 -ctv f32 -fa off"
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command.split(), cwd=folder, stdout=log, stderr=log) as one,
    ):
        try:
            while "server is listening" not in (folder / "log").read_text():
                assert one.poll() is None, (folder / "log").read_text()
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}"
        finally:
            one.terminate()


@pytest.fixture
def prompt_ids(sampler):
    def find(request):
        text = request.get("prompt") or httpx.post(f"{sampler}/apply-template", json=request).json()["prompt"]
        return httpx.post(f"{sampler}/tokenize", json={"content": text, "add_special": True}).json()["tokens"]

    return find


def largest_gap(model, batch):
    gaps = []
    for row, (start, end) in enumerate(batch["sequence_lengths"]):
        tokens = torch.tensor([*batch["input_tokens"][row, :start], *batch["output_tokens"][row, : end - start]]).long()
        ours = model(tokens[None]).logits[0, start - 1 : -1].log_softmax(-1).gather(1, tokens[start:, None])[:, 0]
        gap = ours.detach().numpy() - batch["output_logprobs"][row, : end - start]
        gaps += abs(gap[batch["loss_mask"][row, : end - start] == 1]).tolist()
    print(f"{len(gaps)} sampled tokens, whose logprobs differ by at most {max(gaps):.1e}")
    return max(gaps)


def test_the_guide_trains_on_what_was_sampled(model, sampler):
    found = {"model": copy.deepcopy(model)}
    for code in examples("episodes"):
        exec(code.replace("http://127.0.0.1:8080", sampler), found)
    store, batch = found["store"], found["batch"]
    rollouts = list(store.rollouts())
    assert [row["num_sequences"] for row in rollouts] == [1] * 8
    assert min(row["metrics"]["turns"] for row in rollouts) >= 2
    assert batch["loss_mask"].sum() == sum(row["num_output_tokens"] for row in rollouts)
    assert ((batch["output_tokens"] == END) * batch["loss_mask"]).sum() == sum(r["metrics"]["turns"] for r in rollouts)
    # A message for each turn and each result, the question, and the record that ends it.
    assert all(row["num_records"] in (2 * row["metrics"]["turns"] + extra for extra in (1, 2)) for row in rollouts)
    assert largest_gap(model, batch) < 1e-4
    found["loss"].backward()
    assert found["model"].lm_head.weight.grad.abs().sum() > 0

    store.flush()
    attached = store.batch(8, 1, columns=["trainer_logprobs"])["trainer_logprobs"]
    assert np.array_equal(attached.astype(np.float32), found["padded"].bfloat16().float().detach().numpy())


def test_every_way_to_sample_gives_the_samplers_logprobs(model, sampler, prompt_ids, store):
    client = openai.OpenAI(base_url=f"{sampler}/v1", api_key="none")
    messages, sampled = list(ASKED), []

    def go_on(text, logprobs):
        sampled.extend(entry.logprob for entry in logprobs)
        messages.extend([{"role": "assistant", "content": text}, {"role": "user", "content": "Again."}])

    def take(response):
        for choice in response.choices[1:]:
            sampled.extend(entry.logprob for entry in choice.logprobs.content)
        go_on(response.choices[0].message.content, response.choices[0].logprobs.content)

    def take_stream(chunks):
        choices = [chunk.choices[0] for chunk in chunks]
        entries = [entry for choice in choices if choice.logprobs for entry in choice.logprobs.content]
        go_on("".join(choice.delta.content or "" for choice in choices), entries)

    options = OPTIONS | {"messages": messages, "max_tokens": 8, "logit_bias": {str(ord("<")): -100}}
    with store.episode(group_id="g") as episode, episode.wrap(client, prompt_ids=prompt_ids) as llm:
        assert isinstance(llm, openai.OpenAI)
        take(llm.chat.completions.create(**options, n=2))
        take(llm.with_options(timeout=60).chat.completions.create(**options, tools=openai.omit))
        take(llm.with_raw_response.chat.completions.create(**options).parse())
        take_stream(llm.chat.completions.create(**options, stream=True))
        take_stream(llm.chat.completions.with_raw_response.create(**options, stream=True).parse())
        with llm.chat.completions.stream(**options) as events:
            take_stream([event.chunk for event in events if event.type == "chunk"])
        try:
            take(llm.chat.completions.parse(**options))
        except openai.LengthFinishReasonError as error:
            take(error.completion)
        text = llm.completions.create(model="policy", prompt="I keep", logprobs=1, max_tokens=2).choices[0]
        sampled.extend(entry["logprob"] for entry in text.logprobs.content)
        episode.finish(1)
    batch = store.batch(1, 1)
    assert sorted(batch["output_logprobs"][batch["loss_mask"] == 1]) == pytest.approx(sorted(sampled))
    assert largest_gap(model, batch) < 1e-4
    # The question, seven replies and their six answers, another choice, the text and its reply, and the end.
    assert next(store.rollouts())["num_records"] == 18


def test_tasks_sample_at_once(model, sampler, prompt_ids, store):
    async def play(llm):
        reply = (await llm.chat.completions.create(messages=ASKED, **OPTIONS)).choices[0].message
        messages = [*ASKED, reply, {"role": "user", "content": "Again."}]
        async with llm.chat.completions.stream(messages=messages, **OPTIONS) as events:
            with suppress(openai.LengthFinishReasonError):
                await events.until_done()
        await llm.with_raw_response.chat.completions.create(messages=messages, **OPTIONS)
        async with await llm.chat.completions.create(messages=messages, stream=True, **OPTIONS) as abandoned:
            await anext(abandoned)

    async def run(client):
        async with AsyncRolloutClient().store(store.name).episode(group_id="g") as episode:
            await play(episode.wrap(client, prompt_ids=prompt_ids))
            await episode.finish(1)

    async def run_all():
        async with openai.AsyncOpenAI(base_url=f"{sampler}/v1", api_key="none") as client:
            await asyncio.gather(*(run(client) for _ in range(4)))

    asyncio.run(run_all())
    assert largest_gap(model, store.batch(4, 1)) < 1e-4
    assert len(list(store.records(filters={"num_output_tokens": {"gt": 0}}))) == 12


def test_responses_have_no_ids_and_are_kept_as_text(sampler, store):
    with store.episode(group_id="g") as episode:
        llm = episode.wrap(openai.OpenAI(base_url=f"{sampler}/v1", api_key="none"))
        first = llm.responses.create(model="policy", input=ASKED, max_output_tokens=8)
        again = [*ASKED, *first.output, {"role": "user", "content": "Again."}]
        events = list(llm.responses.create(model="policy", input=again, max_output_tokens=8, stream=True))
        episode.finish(1)
    said = [record.get("content") for record in store.trajectory(episode.rollout_id, consistent=True)]
    assert said == [ASKED[0]["content"], first.output_text, "Again.", events[-1].response.output_text, None]
    with pytest.raises(RolloutStoreError, match="return_token_ids"):
        store.batch(1, 1)


def test_torch_tensors_of_bfloat16_come_back_bit_for_bit(store):
    hidden = torch.randn(7, 3, dtype=torch.bfloat16, requires_grad=True)
    tokens = torch.arange(7)
    with store.episode(group_id="g") as episode:
        for start, end in ((2, 4), (5, 7)):
            sampled = {"output_ids": tokens[start:end], "logprobs": -torch.ones(end - start, dtype=torch.bfloat16)}
            episode.call(prompt_ids=tokens[:start], **sampled, tensors={"hidden": hidden[:end]})
        episode.finish(torch.tensor(0.5))
    batch = store.batch(1, 1, columns=["hidden", "output_logprobs"])
    assert np.array_equal(batch["hidden"][0].astype(np.float32), hidden.detach().float().numpy())
    assert (batch["output_logprobs"].tolist(), batch["reward"].tolist()) == ([[-1, -1, 0, -1, -1]], [0.5])
    shapes = [record["tensor_shapes"]["hidden"] for record in store.records() if "tensor_shapes" in record]
    assert shapes == [{"dtype": "BF16", "shape": [4, 3], "start": 0}, {"dtype": "BF16", "shape": [3, 3], "start": 4}]
