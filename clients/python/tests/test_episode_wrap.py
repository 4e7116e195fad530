"""`episode.wrap`, on a look-alike of the `openai` package. `real_llama.py` has the package itself."""

import asyncio
import threading
from collections import deque

import pytest
from samplers import AsyncOpenAI, OpenAI, Stream, as_objects, assistant, chunks, completion, user
from test_episode_replies import CALL, stored

from rollout_store import AsyncRolloutClient, RolloutStoreError
from rollout_store._episode import proxies
from rollout_store._episode.chunks import Chunks

REPLY = (assistant("Hi"), [2, 3])
WHOLE, STREAMED = completion("vllm", [1], REPLY), chunks("vllm", [1], REPLY)
RECORDED = [("Go", None), ("Hi", [2, 3])]


@pytest.mark.parametrize(
    ("sample", "answer"),
    [
        (lambda llm, **request: llm.chat.completions.create(**request), WHOLE),
        (lambda llm, **request: llm.with_options(timeout=1).chat.completions.parse(**request), WHOLE),
        (lambda llm, **request: llm.chat.completions.with_raw_response.create(**request).parse(), WHOLE),
        (lambda llm, **request: list(llm.chat.completions.create(**request)), STREAMED),
        (lambda llm, **request: list(llm.chat.completions.with_raw_response.create(**request).parse()), STREAMED),
        (lambda llm, stream, **request: list(llm.chat.completions.stream(**request)), STREAMED),
    ],
)
def test_the_agent_and_the_sampler_get_what_they_would_have(store, sample, answer):
    client, request = OpenAI(answer), {"messages": [user("Go")], "model": "m", "stream": answer is STREAMED}
    with store.episode() as episode:
        assert isinstance(llm := episode.wrap(client), OpenAI)
        assert sample(llm, **request) == answer
    assert client.requests == [request]
    assert stored(store, "content", "output_tokens") == RECORDED


def test_the_messages_are_those_of_the_moment_of_the_request(store):
    messages = [user("Go")]

    def meddle(_):
        messages[0]["content"] = "Changed"
        messages.append(user("Added"))
        return WHOLE

    client = OpenAI(meddle, WHOLE)
    with store.episode() as episode:
        episode.wrap(client).chat.completions.create(messages=messages)
        episode.wrap(client).chat.completions.create(messages=iter([user("Go")]))
    assert stored(store, "content") == [("Go",), ("Hi",), ("Hi",)]
    assert client.requests[1] == {"messages": [user("Go")]}


def test_a_request_that_fails_leaves_its_messages_and_no_fault(store):
    with store.episode() as episode:
        llm = episode.wrap(OpenAI(TimeoutError("slow"), WHOLE, TimeoutError("slow")))
        with pytest.raises(TimeoutError):
            llm.chat.completions.create(messages=[user("Go")])
        llm.chat.completions.create(messages=[user("Go")])
        with pytest.raises(TimeoutError):
            llm.chat.completions.create(messages=[user("Go"), REPLY[0], user("Too long")])
    assert stored(store, "content", "output_tokens") == [*RECORDED, ("Too long", None)]


def test_a_reply_that_parse_refuses_is_recorded(store):
    error = ValueError("length")
    error.completion = completion("llama", [1], REPLY)
    with store.episode() as episode, pytest.raises(ValueError):
        episode.wrap(OpenAI(error), prompt_ids=lambda _: [1]).chat.completions.parse(messages=[user("Go")])
    assert stored(store, "content", "output_tokens") == RECORDED


@pytest.mark.parametrize("how", ["closed", "dropped", "fails"])
def test_a_stream_that_stops_early_is_text_and_is_not_trained_on(store, how):
    with store.episode() as episode:
        llm = episode.wrap(OpenAI([*STREAMED[:2], OSError("reset")]))
        stream = llm.chat.completions.create(messages=[user("Go")], stream=True)
        assert isinstance(stream, Stream) and [next(stream), next(stream)] == STREAMED[:2]
        if how == "closed":
            stream.close()
            assert stream.is_closed
        if how == "fails":
            with pytest.raises(OSError):
                next(stream)
    cut = stored(store, "content", "output_tokens", "include_in_training", "stop_reason", "artifact_type")[1]
    assert cut == ("H", None, False, "abandoned", None)
    assert "include_in_training" not in next(store.rollouts())


def test_a_stream_may_be_read_in_parts_and_left_at_its_finish_reason(store):
    with store.episode() as episode:
        llm = episode.wrap(OpenAI(STREAMED, completion("vllm", [1, 2, 3, 4], (assistant("Bye"), [5]))))
        stream = llm.chat.completions.create(messages=[user("Go")], stream=True)
        next(iter(stream))
        next(chunk for chunk in stream if chunk["choices"][0]["finish_reason"])
        llm.chat.completions.create(messages=[user("Go"), REPLY[0], user("And?")])
    assert stored(store, "content", "output_tokens") == [*RECORDED, ("And?", None), ("Bye", [5])]


@pytest.mark.parametrize("server", ["vllm", "llama"])
def test_a_call_from_inside_a_streams_loop_goes_on_from_its_reply(store, server):
    prompts = [[1, 2, 3, 4], [1]]
    with store.episode() as episode:
        client = OpenAI(chunks(server, [1], REPLY), completion(server, [1, 2, 3, 4], (assistant("Bye"), [5])))
        create = episode.wrap(client, prompt_ids=lambda _: prompts.pop()).chat.completions.create
        for chunk in create(messages=[user("Go")], stream=True):
            if any(choice.get("finish_reason") for choice in chunk["choices"]):
                create(messages=[user("Go"), REPLY[0], user("And?")])
    assert stored(store, "content", "output_tokens") == [*RECORDED, ("And?", None), ("Bye", [5])]


def test_streams_that_are_left_at_their_ends_are_recorded_in_their_order(store):
    with store.episode() as episode:
        llm = episode.wrap(OpenAI(STREAMED, chunks("vllm", [1, 2, 3, 4], (assistant("Bye"), [5]))))
        for messages in ([user("Go")], [user("Go"), REPLY[0], user("And?")]):
            stream = llm.chat.completions.create(messages=messages, stream=True)
            next(chunk for chunk in stream if chunk["choices"][0].get("finish_reason"))
    assert stored(store, "content", "output_tokens") == [*RECORDED, ("And?", None), ("Bye", [5])]


def test_another_call_leaves_a_stream_its_last_chunk(store):
    with store.episode() as episode:
        create = episode.wrap(OpenAI(chunks("sglang", [1], REPLY), WHOLE)).chat.completions.create
        for chunk in create(messages=[user("Go")], stream=True):
            if any(choice.get("finish_reason") for choice in chunk["choices"]):
                create(messages=[user("Go")])
    assert stored(store, "content", "output_tokens") == [*RECORDED, RECORDED[1]]


def test_a_stream_that_two_threads_end_is_recorded_once(store, monkeypatch):
    complete = Chunks.completion

    def meanwhile_another_ends_it(self):
        monkeypatch.setattr(Chunks, "completion", complete)
        other.start()
        other.join(0.05)
        return complete(self)

    with store.episode() as episode:
        stream = episode.wrap(OpenAI(STREAMED)).chat.completions.create(messages=[user("Go")], stream=True)
        assert [next(stream) for _ in STREAMED] == STREAMED
        other = threading.Thread(target=stream.close)
        monkeypatch.setattr(Chunks, "completion", meanwhile_another_ends_it)
        stream.close()
        other.join()
    assert stored(store, "content", "output_tokens") == RECORDED


def test_a_client_that_is_wrapped_twice_records_once(store):
    with store.episode() as episode:
        llm = episode.wrap(OpenAI(completion("llama", [1], REPLY)), prompt_ids=lambda _: [1])
        episode.wrap(llm).chat.completions.create(messages=[user("Go")])
    assert stored(store, "content", "output_tokens") == RECORDED


@pytest.mark.parametrize("messages", [deque([user("Go")]), {"first": user("Go")}.values()])
def test_messages_need_not_be_a_list(store, messages):
    with store.episode() as episode:
        episode.wrap(OpenAI(WHOLE)).chat.completions.create(messages=messages)
    assert stored(store, "content", "output_tokens") == RECORDED


def test_a_stream_of_responses_that_stops_early_is_text(store):
    with store.episode() as episode:
        llm = episode.wrap(OpenAI([{"type": "response.output_text.delta", "delta": text} for text in "Hi"]))
        list(llm.responses.create(input="Go", stream=True))
    assert stored(store, "content", "stop_reason") == [("Go", None), ("Hi", "abandoned")]


def test_text_completions_take_tokens_and_several_prompts(store):
    choices = [{"index": n, "text": f"t{n}", "token_ids": [10 + n], "finish_reason": "stop"} for n in range(4)]
    with store.episode() as episode:
        episode.wrap(OpenAI({"choices": choices})).completions.create(prompt=[[1], [2]], n=2)
    assert stored(store, "input_tokens", "output_tokens") == [([1], [10]), ([1], [11]), ([2], [12]), ([2], [13])]


def test_responses_are_stored_as_messages(store):
    call = {"type": "function_call", "call_id": "c1", **CALL["function"]}
    thought = {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm"}]}
    text = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done"}]}
    result = {"type": "function_call_output", "call_id": "c1", "output": "a.txt"}
    first, second = (
        {"id": id, "status": "completed", "output": items} for id, items in [("1", [thought, call]), ("2", [text])]
    )
    events = [{"type": "response.output_text.delta", "delta": "Do"}, {"type": "response.completed", "response": second}]
    options = {"instructions": "Be brief", "tools": [{"type": "function", "name": "ls"}]}
    with store.episode() as episode:
        llm = episode.wrap(OpenAI(as_objects(first), events, second))
        output = llm.responses.create(input="Go", **options).output
        list(llm.responses.create(input=[result], previous_response_id="1", stream=True, **options))
        llm.responses.create(input=[user("Go"), *output, result], **options)
    tools = [{"type": "function", "function": {"name": "ls"}}]
    assert stored(store, "role", "content", "rationale", "metadata", "parent") == [
        ("system", "Be brief", None, None, None),
        ("user", "Go", None, None, 0),
        ("assistant", None, "Hm", {"tool_calls": [CALL], "tools": tools}, 1),
        ("tool", "a.txt", None, {"tool_call_id": "c1"}, 2),
        *[("assistant", "Done", None, None, 3)] * 2,
    ]


def test_a_call_that_is_not_recorded_is_said_once(store, caplog):
    proxies.warn_of.cache_clear()
    with store.episode() as episode:
        llm = episode.wrap(OpenAI(WHOLE, WHOLE, STREAMED))
        assert [llm.chat.completions.with_streaming_response.create(messages=[]) for _ in range(2)] == [WHOLE] * 2
        assert llm.chat.completions.with_raw_response.create(messages=[], stream=True).content
    [unread, raw] = caplog.messages
    assert "chat.completions.with_streaming_response.create" in unread and "without parse()" in raw


@pytest.mark.parametrize(
    ("prompt_ids", "said"), [(lambda _: 1 / 0, "ZeroDivision"), (lambda _: [0, 1], "has 2 for the 1")]
)
def test_prompt_ids_that_fail_reach_the_end_and_not_the_agent(store, prompt_ids, said):
    answer = completion("llama", [1], REPLY)
    with pytest.raises(RolloutStoreError, match=said), store.episode() as episode:
        got = episode.wrap(OpenAI(answer), prompt_ids=prompt_ids).chat.completions.create(messages=[user("Go")])
        episode.finish(1)
    assert got is answer
    assert next(store.rollouts(consistent=True))["include_in_training"] is False


@pytest.mark.parametrize("is_awaited", [False, True])
def test_an_async_client_is_recorded_and_prompt_ids_do_not_hold_up_its_loop(store, is_awaited):
    asked = []

    def find(request):
        asked.append((request, threading.current_thread() is threading.main_thread()))
        return [1]

    async def find_later(request):
        return find(request)

    async def main():
        async with AsyncRolloutClient().store(store.name).episode() as episode:
            client = AsyncOpenAI(completion("llama", [1], REPLY), chunks("llama", [1], REPLY))
            create = episode.wrap(client, prompt_ids=find_later if is_awaited else find).chat.completions.create
            messages = []
            later = create(messages=messages, timeout=3, extra_body={"top_k": 1})
            # The client reads them only now.
            messages.append(user("Go"))
            await later
            assert len([chunk async for chunk in await create(messages=messages, stream=True)]) == 4

    asyncio.run(main())
    assert asked[0] == ({"messages": [user("Go")], "top_k": 1}, is_awaited)
    assert stored(store, "content", "output_tokens") == [*RECORDED, RECORDED[1]]
