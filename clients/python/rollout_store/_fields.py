"""What the client needs to know of a record's fields and a rollout's columns, all derived from their shapes."""

from typing import Any, get_type_hints

from .shapes import RolloutRecord, RolloutRow

FIELDS: dict[str, Any] = get_type_hints(RolloutRecord)
ROLLOUT_COLUMNS: dict[str, Any] = get_type_hints(RolloutRow)

# The lists of numbers, each with the numpy type of its items as they are stored.
LIST_TYPES = {
    **{name: "int32" for name, kind in FIELDS.items() if kind == list[int]},
    **{name: "float32" for name, kind in FIELDS.items() if kind == list[float | None]},
    "loss_mask": "int8",
}


def is_rollout_column(name: str) -> bool:
    return name in ROLLOUT_COLUMNS or name.startswith("metrics.")
