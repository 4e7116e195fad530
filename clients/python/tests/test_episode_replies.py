"""What `episode.call` stores of each kind of message and reply."""

import base64
import io

import pytest
from samplers import as_objects, assistant, chunks, completion, user

from rollout_store import RolloutStoreError

CALL = {"id": "c1", "type": "function", "function": {"name": "ls", "arguments": '{"path": ".", "all": true}'}}
TOOLS = [{"type": "function", "function": {"name": "ls", "parameters": {"default": None}}}]


def stored(store, *names):
    """Of all records but the one that finishes. A link is given as its target's `sequence_order`."""
    records = list(store.records(consistent=True))
    orders = {record["id"]: record["sequence_order"] for record in records}
    for record in records:
        record["parent"] = orders.get(record.get("parent_id"))
        record |= {link["relation"]: orders.get(link["target_id"], True) for link in record.get("relationships", ())}
    return [tuple(record.get(name) for name in names) for record in records if not record.get("done")]


@pytest.mark.parametrize("server", ["vllm", "sglang", "llama"])
@pytest.mark.parametrize("shape", [completion, chunks])
@pytest.mark.parametrize("spell", [as_objects, lambda value: value], ids=["objects", "dicts"])
def test_each_server_gives_the_same_records(store, server, shape, spell):
    first = assistant(None, reasoning_content="Look first", tool_calls=[CALL])
    result = {"role": "tool", "tool_call_id": "c1", "content": "a.txt"}
    with store.episode() as episode:
        for messages, prompt, reply in (
            ([user("Go")], [1, 2], (first, [3, 4])),
            ([user("Go"), first, result], [1, 2, 3, 4, 5], (assistant("Done"), [6, 7])),
        ):
            ids = prompt if server == "llama" else None
            episode.call(spell(messages), spell(shape(server, prompt, reply)), tools=TOOLS, prompt_ids=ids)
    assert stored(store, "role", "content", "rationale", "metadata", "stop_reason") == [
        ("user", "Go", None, None, None),
        ("assistant", None, "Look first", {"tool_calls": [CALL], "tools": TOOLS}, "tool_calls"),
        ("tool", "a.txt", None, {"tool_call_id": "c1"}, None),
        ("assistant", "Done", None, None, "stop"),
    ]
    assert stored(store, "parent", "input_tokens", "output_tokens", "output_logprobs", "relationships") == [
        (None, None, None, None, None),
        (0, [1, 2], [3, 4], [-3, -4], None),
        (1, None, None, None, None),
        (2, [5], [6, 7], [-6, -7], None),
    ]


@pytest.mark.parametrize(
    "response",
    [
        completion("hosted", [1, 2, 3], (assistant("Hi"), [4, 5])),
        chunks("hosted", [1, 2, 3], (assistant("Hi"), [4, 5])),
        completion("llama", [1, 2, 3], (assistant("Hi"), [4, 5])),
        assistant([{"type": "text", "text": "Hi"}], usage={"input_tokens": 3, "output_tokens": 2}),
    ],
)
def test_a_reply_without_token_ids_is_text_that_a_batch_refuses(store, response):
    with store.episode() as episode:
        episode.call([user("Go")], response)
        episode.finish(1)
    assert stored(store, "content", "num_input_tokens", "num_output_tokens", "output_tokens")[1] == ("Hi", 3, 2, None)
    pytest.importorskip("numpy")
    with pytest.raises(RolloutStoreError, match="return_token_ids"):
        store.batch(1, 1)


@pytest.mark.parametrize(("sampled", "kind"), [(3, None), (4, "reply_without_token_ids")])
def test_a_stream_may_lack_the_end_token_but_no_more(store, sampled, kind):
    *streamed, _ = chunks("llama", [1], (assistant("Hi"), [2, 3]))
    with store.episode() as episode:
        episode.call([user("Go")], [*streamed, {"timings": {"predicted_n": sampled}}], prompt_ids=[1])
    assert stored(store, "artifact_type")[1] == (kind,)


@pytest.mark.parametrize("choices", [1, 2])
def test_a_stream_of_vllm_that_lacks_one_token_is_text(store, choices):
    streamed = chunks("vllm", [1], *[(assistant("Hi"), [2, 3, 4])] * choices)
    del streamed[1]
    with store.episode() as episode:
        episode.call([user("Go")], streamed)
    assert stored(store, "artifact_type", "output_tokens")[1:] == [("reply_without_token_ids", None)] * choices


def test_a_result_that_is_data_is_stored_whole(store):
    with store.episode() as episode:
        episode.call([{"role": "tool", "content": {"text": "Hi", "code": 1}}], "Done")
    assert stored(store, "content")[0] == ('{"text":"Hi","code":1}',)


@pytest.mark.parametrize(
    ("sent_back", "is_the_same"),
    [
        (assistant("Yes", tool_calls=[CALL]), True),
        (assistant("<think>Hm</think>\nYes", tool_calls=[CALL], refusal=None, annotations=[]), True),
        (assistant([{"type": "text", "text": "Yes"}], reasoning="Hm", tool_calls=[CALL]), True),
        (assistant("Yes", tool_calls=[{"id": "c1", "name": "ls", "arguments": {"all": True, "path": "."}}]), True),
        (assistant("Yes", reasoning="Another thought", tool_calls=[CALL]), False),
        (assistant("Yes", tool_calls=[CALL | {"function": {"name": "ls", "arguments": "{"}}]), False),
        (assistant("Yes"), False),
    ],
)
def test_a_reply_is_recognised_when_it_comes_back(store, sent_back, is_the_same):
    with store.episode() as episode:
        episode.call([user("Go")], assistant("<think>Hm</think>\nYes", tool_calls=[CALL]))
        episode.call([user("Go"), sent_back, user("And?")], "No")
    assert [parent for (parent,) in stored(store, "parent")] == ([None, 0, 1, 2] if is_the_same else [None, 0, 0, 2, 3])


def test_a_break_is_marked_and_so_is_a_further_context(store):
    with store.episode() as episode:
        episode.call([user("a")], "b", prompt_ids=[1], output_ids=[2], tools=TOOLS)
        episode.call([user("a"), assistant("b"), user("c")], "d", prompt_ids=[1, 2, 3], output_ids=[4, 5], tools=TOOLS)
        whole = [user("a"), assistant("b"), user("c"), assistant("d"), user("e")]
        episode.call(whole, "f", prompt_ids=[1, 2, 3, 5, 6], output_ids=[7], tools=TOOLS)
        episode.call(whole, "g", prompt_ids=[8], output_ids=[9])
        episode.call([user("h")], "i", prompt_ids=[10], output_ids=[11], tools=TOOLS, policy_version=4)
    assert stored(store, "content", "parent", "follows", "opens", "input_tokens", "metadata")[3:] == [
        ("d", 2, None, None, [3], None),
        ("e", 3, None, None, None, None),
        ("f", 1, 4, None, [3, 5, 6], None),
        ("g", None, 4, None, [8], {"tools": []}),
        ("h", None, None, True, None, None),
        ("i", 7, None, None, [10], {"tools": TOOLS}),
    ]
    assert stored(store, "policy_version")[-2:] == [(None,), ("4",)]


def test_a_prompt_that_only_ends_as_a_sequence_does_is_no_extension(store):
    with store.episode() as episode:
        episode.call(prompt_ids=[1, *range(100)], output_ids=[2])
        episode.call(prompt_ids=[1, *range(100), 2, 3], output_ids=[4])
        episode.call(prompt_ids=[9, *range(100), 2, 3], output_ids=[4])
    assert stored(store, "parent", "opens", "num_input_tokens") == [(None, None, 101), (0, None, 1), (None, True, 103)]


def test_choices_share_their_prompt_and_tokens_tell_apart_those_that_read_the_same(store):
    with store.episode() as episode:
        episode.call([user("a")], completion("vllm", [1, 2], (assistant("b"), [3]), (assistant("b"), [4])))
        episode.call([user("a"), assistant("b"), user("c")], completion("vllm", [1, 2, 3, 5], (assistant("d"), [6])))
    assert stored(store, "parent", "input_tokens", "output_tokens") == [
        (None, [1, 2], None),
        (0, None, [3]),
        (0, None, [4]),
        (1, None, None),
        (3, [5], [6]),
    ]


def test_a_context_that_breaks_after_several_choices_is_not_joined_to_their_prompt(store):
    pytest.importorskip("numpy")
    with store.episode() as episode:
        # The template opens a reply with 9, and leaves that out of the history. The agent sends back an edited reply.
        episode.call([user("a")], completion("vllm", [1, 9], (assistant("b"), [3]), (assistant("c"), [4])))
        episode.call([user("a"), assistant("B"), user("d")], completion("vllm", [1, 5, 6, 9], (assistant("e"), [7])))
        episode.finish(1)
    batch = store.batch(1, 1, columns=["input_tokens", "num_sequences"])
    assert batch["input_tokens"].tolist() == [[1, 9, 0, 0], [1, 9, 0, 0], [1, 5, 6, 9]]
    assert batch["num_sequences"].tolist() == [3] * 3


def test_the_text_of_a_reply_that_had_only_tokens_follows_it(store):
    with store.episode() as episode:
        episode.call([user("a")], prompt_ids=[1], output_ids=[2])
        episode.call([user("a"), assistant("b"), user("c")], prompt_ids=[1, 2, 3], output_ids=[4])
    assert stored(store, "content", "parent", "follows") == [
        (text, parent, None) for text, parent in zip(["a", None, "b", "c", None], [None, 0, 1, 2, 3], strict=True)
    ]


def test_a_prompt_that_is_one_text_is_stored_once_too(store):
    with store.episode() as episode:
        episode.call("Q: 1+1 A:", {"choices": [{"text": " 2", "logprobs": {"token_logprobs": [-1]}}]}, output_ids=[5])
        episode.call("Q: 1+1 A: 2 Q: 2+2 A:", " 4")
    assert stored(store, "content", "parent") == [("Q: 1+1 A:", None), (" 2", 0), (" Q: 2+2 A:", 1), (" 4", 2)]


def test_an_inline_image_is_a_payload_and_any_other_stays_a_url(store, proxy):
    def showing(image):
        inline = {
            "type": "image_url",
            "image_url": {"url": f"data:image/png;base64,{base64.b64encode(image).decode()}"},
        }
        return user([{"type": "text", "text": "Look"}, inline, elsewhere])

    elsewhere = {"type": "image_url", "image_url": {"url": f"{proxy.url}/cat.png"}}
    with store.episode() as episode:
        for image in (b"first", b"first", b"other"):
            episode.call([showing(image)], "A cat")
    assert stored(store, "content", "content_type", "metadata", "parent")[:4] == [
        ("Look", "text/plain", {"content_parts": [elsewhere]}, None),
        (None, "image/png", None, 0),
        ("A cat", "text/plain", None, 1),
        ("A cat", "text/plain", None, 1),
    ]
    images = [store.blob(id) for id, kind in stored(store, "id", "content_type") if kind == "image/png"]
    assert (images, proxy.requests) == ([b"first", b"other"], [])


def test_a_tensor_of_the_whole_sequence_stores_only_its_new_rows(store):
    np = pytest.importorskip("numpy")
    experts, values = np.arange(8 * 6, dtype=np.uint8).reshape(8, 3, 2), np.arange(9, dtype=np.float16)

    def reply(prompt, output, first_row):
        np.save(file := io.BytesIO(), experts[first_row : len(prompt + output) - 1])
        response = completion("vllm", prompt, (assistant("b"), output))
        response["choices"][0]["routed_experts"] = base64.b64encode(file.getvalue()).decode()
        return response

    with store.episode() as episode:
        # The last is as vLLM answers `routed_experts_prompt_start`.
        for start, end, first_row in ((2, 4, 0), (5, 7, 0), (8, 9, 5)):
            tensors = {"whole": values[:end], "own": values[start:end]}
            episode.call(None, reply(list(range(start)), list(range(start, end)), first_row), tensors=tensors)
        episode.finish(1)
    placed = [
        {name: (one.get("start"), one["shape"][0]) for name, one in all.items()}
        for (all,) in stored(store, "tensor_shapes")
    ]
    assert placed == [
        {"routed_experts": (0, 3), "whole": (0, 4), "own": (None, 2)},
        {"routed_experts": (3, 3), "whole": (4, 3), "own": (None, 2)},
        {"routed_experts": (6, 2), "whole": (7, 2), "own": (None, 1)},
    ]
    batch = store.batch(1, 1, columns=["routed_experts", "whole", "own"])
    assert np.array_equal(batch["routed_experts"][0], experts) and np.array_equal(batch["whole"][0], values)
    assert batch["own"].tolist() == [[2, 3, 0, 5, 6, 0, 8]]
