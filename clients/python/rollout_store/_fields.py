"""What the client needs to know of a record's fields and a rollout's columns."""

# Written by `npm run generate`. Edit lib/shapes or lib/record instead.

from typing import Any, get_type_hints

from .shapes import RolloutRecord, RolloutRow

FIELDS: dict[str, Any] = get_type_hints(RolloutRecord)
ROLLOUT_COLUMNS: dict[str, Any] = get_type_hints(RolloutRow)

# The lists of numbers, each with the numpy type of its items as they are stored.
LIST_TYPES = {
    "input_tokens": "int32",
    "output_tokens": "int32",
    "input_logprobs": "float32",
    "output_logprobs": "float32",
    "ref_logprobs": "float32",
    "loss_mask": "int8",
    "advantages": "float32",
}


def is_rollout_column(name: str) -> bool:
    return name in ROLLOUT_COLUMNS or name.startswith("metrics.")
