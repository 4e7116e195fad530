"""Replies in the shapes of the samplers, and a look-alike of the `openai` package's clients."""

import json
from types import SimpleNamespace


def user(text):
    return {"role": "user", "content": text}


def assistant(text, **more):
    return {"role": "assistant", "content": text, **more}


def as_objects(value):
    if isinstance(value, dict):
        return SimpleNamespace(**{name: as_objects(item) for name, item in value.items()})
    return [as_objects(item) for item in value] if isinstance(value, list) else value


def logprobs(tokens, with_ids=False):
    """A token's logprob is its id, negated."""
    return {"content": [{"logprob": -token, **({"id": token} if with_ids else {})} for token in tokens]}


def completion(server, prompt, *choices):
    """Each choice is a message and its tokens."""

    def choice(index, message, tokens):
        own = {
            "vllm": {"token_ids": tokens},
            "sglang": {"prompt_token_ids": prompt, "response_token_ids": tokens},
        }.get(server, {})
        reason = "tool_calls" if message.get("tool_calls") else "stop"
        chances = None if server == "hosted" else logprobs(tokens, with_ids=server == "llama")
        return {"index": index, "message": message, "finish_reason": reason, "logprobs": chances, **own}

    return {
        "choices": [choice(index, *one) for index, one in enumerate(choices)],
        "usage": {"prompt_tokens": len(prompt), "completion_tokens": sum(len(tokens) for _, tokens in choices)},
        **({"prompt_token_ids": prompt} if server == "vllm" else {}),
    }


def chunks(server, prompt, *choices):
    """Each text comes in two pieces, and the choices take turns."""

    def piece(index, message, tokens, half):
        def part(whole):
            return whole[len(whole) // 2 :] if half else whole[: len(whole) // 2]

        delta = {name: part(text) for name, text in message.items() if name != "role" and isinstance(text, str)}
        for nth, call in enumerate(message.get("tool_calls", ())):
            start = {} if half else {"id": call["id"], "type": "function"}
            function = {"name": None if half else call["function"]["name"]}
            function["arguments"] = part(call["function"]["arguments"])
            delta.setdefault("tool_calls", []).append({"index": nth, **start, "function": function})
        whole = completion(server, prompt, (message, part(tokens)))["choices"][0]
        return {
            "index": index,
            "delta": delta,
            "logprobs": whole["logprobs"],
            "token_ids": whole.get("token_ids"),
            "finish_reason": whole["finish_reason"] if half else None,
        }

    opening = {"choices": [{"index": 0, "delta": {"role": "assistant"}}]}
    last = {"choices": [], "usage": completion(server, prompt, *choices)["usage"]}
    ids = {"sglext": {"input_ids": prompt, "output_ids": [tokens for _, tokens in choices]}}
    return [
        opening | {"prompt_token_ids": prompt if server == "vllm" else None},
        *({"choices": [piece(index, *one, half)]} for half in (0, 1) for index, one in enumerate(choices)),
        last | (ids if server == "sglang" else {}),
    ]


class Stream:
    """An exception among its chunks is raised."""

    def __init__(self, items):
        self.items, self.is_closed = iter(items), False

    def __next__(self):
        if isinstance(item := next(self.items), Exception):
            raise item
        return item

    def __iter__(self):
        return self

    def close(self):
        self.is_closed = True


class AsyncStream:
    def __init__(self, items):
        self.stream = Stream(items)

    async def __aiter__(self):
        for item in self.stream:
            yield item


class Resource:
    def __init__(self, client, is_raw=False):
        self._client, self._is_raw = client, is_raw

    @property
    def with_raw_response(self):
        return type(self)(self._client, is_raw=True)

    @property
    def with_streaming_response(self):
        return self

    def create(self, **request):
        return self._client.answer(request, self._is_raw)

    parse = create

    def stream(self, **request):
        return self.create(**request, stream=True)


class AsyncResource(Resource):
    async def create(self, **request):
        return self._client.answer(request, self._is_raw)


class OpenAI:
    """Gives its `answers` in turn. One that is a function is called with the request."""

    resource, stream = Resource, Stream

    def __init__(self, *answers):
        self.answers, self.requests = list(answers), []
        self.completions = self.responses = self.resource(self)
        self.chat = SimpleNamespace(completions=self.completions)

    def with_options(self, **_):
        return self

    def answer(self, request, is_raw):
        self.requests.append(request)
        answer = self.answers.pop(0)
        answer = answer(request) if callable(answer) else answer
        if isinstance(answer, Exception):
            raise answer
        parsed = self.stream(answer) if request.get("stream") else answer
        return SimpleNamespace(parse=lambda: parsed, content=json.dumps(answer).encode()) if is_raw else parsed


class AsyncOpenAI(OpenAI):
    resource, stream = AsyncResource, AsyncStream
