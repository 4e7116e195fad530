"""What a sampler answered, from wherever its server puts each part."""

from array import array
from base64 import b64decode
from dataclasses import dataclass, field
from io import BytesIO
from typing import Any

from .._errors import invalid
from .._optional import require
from .messages import Message, read_message, said
from .objects import first, get, plain
from .responses_api import as_completion

# The reasons of a reply that did not reach its end.
_CUT = ("abandoned", "error")


@dataclass
class Reply:
    # None if only its tokens are known.
    message: Message | None = None
    stop_reason: str | None = None
    # Which choice it is.
    nth: int = 0
    prompt_ids: Any = None
    output_ids: Any = None
    logprobs: Any = None
    tensors: dict[str, Any] = field(default_factory=dict)
    # vLLM's, whose last row is that of the last token but one.
    routed_experts: Any = None
    # By the server's count, for the whole request.
    num_prompt_tokens: int | None = None
    num_output_tokens: int | None = None

    @property
    def is_cut(self) -> bool:
        return self.stop_reason in _CUT


def read_replies(response: Any) -> list[Reply]:
    """One for each choice. It takes a completion, a response, a message, or only the text."""
    if response is None or isinstance(response, str):
        return [Reply(None if response is None else said("assistant", response))]
    if get(response, "choices") is None:
        response = _as_completion(response)
    replies = [_read_choice(response, choice, nth) for nth, choice in enumerate(get(response, "choices"))]
    usage, timings = get(response, "usage"), get(response, "timings")
    sampled = first(get(usage, "completion_tokens"), get(usage, "output_tokens"), get(timings, "predicted_n"))
    for reply in replies:
        reply.num_prompt_tokens = first(get(usage, "prompt_tokens"), get(usage, "input_tokens"))
    for reply in replies[:1]:
        reply.num_output_tokens = sampled
    if sampled and all(reply.output_ids is not None for reply in replies):
        # A parser of tool calls may swallow a chunk with its ids. llama.cpp streams no end token, which is harmless.
        ends = sum(map(_lacks_end_token, get(response, "choices"))) if get(response, "is_streamed") else 0
        if sum(len(reply.output_ids) for reply in replies) + ends < sampled:
            for reply in replies:
                reply.output_ids = None
    return replies


def prompt_of(replies: list[Reply]) -> bytes:
    """Of the choices for one prompt. Empty if it is not known."""
    for reply in replies:
        if reply.prompt_ids is not None:
            return token_ids(reply.prompt_ids, "prompt_ids").tobytes()
    return b""


def token_ids(given: Any, name: str) -> "array[int]":
    try:
        return array("i", given.tolist() if hasattr(given, "tolist") else given)
    except (TypeError, OverflowError) as error:
        raise invalid(f"{name}: expected a flat list of token ids ({error})") from None


def _as_completion(response: Any) -> dict[str, Any]:
    if get(response, "output") is not None:
        return as_completion(response)
    if get(response, "role") is None:
        raise invalid(
            f"response: expected a reply with choices, its chunks, a message or text, found {response!r:.80}. For any "
            "other sampler, give prompt_ids and output_ids"
        )
    message = plain(response)
    usage, reason = message.pop("usage", None), message.pop("stop_reason", None)
    return {"choices": [{"message": message, "finish_reason": reason}], "usage": usage}


def _read_choice(response: Any, choice: Any, nth: int) -> Reply:
    nth = first(get(choice, "index"), nth)
    message = plain(get(choice, "message")) or {"content": get(choice, "text")}
    entries, sglext = get(choice, "logprobs", "content"), get(response, "sglext")
    of_choices = get(sglext, "output_ids") or ()
    return Reply(
        read_message(message | {"role": "assistant"}),
        get(choice, "finish_reason"),
        nth,
        first(get(choice, "prompt_token_ids"), get(response, "prompt_token_ids"), get(sglext, "input_ids")),
        first(get(choice, "token_ids"), get(choice, "response_token_ids"), *of_choices[nth : nth + 1], _ids(entries)),
        [get(entry, "logprob") for entry in entries] if entries else get(choice, "logprobs", "token_logprobs"),
        routed_experts=_from_npy(get(choice, "routed_experts")),
    )


def _ids(entries: Any) -> list[int] | None:
    """llama.cpp has them among the logprobs."""
    return [get(entry, "id") for entry in entries] if entries and get(entries[0], "id") is not None else None


def _lacks_end_token(streamed: Any) -> bool:
    return _ids(get(streamed, "logprobs", "content")) is not None and get(streamed, "finish_reason") != "length"


def _from_npy(given: Any) -> Any:
    if not isinstance(given, str):
        return given
    require("numpy", "routed_experts")
    import numpy as np

    return np.load(BytesIO(b64decode(given)), allow_pickle=False)
