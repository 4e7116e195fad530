"""An episode's last record says how many came before it, so that one which the service refused is missed."""

from collections.abc import Sequence
from typing import Any

# Its `artifact_type`.
EPISODE_END = "episode_end"


def first_lacking(records: Sequence[Any]) -> tuple[Any, int] | None:
    """The last record of an episode that is not whole, and the first `sequence_order` that is missing."""
    for end in (record for record in records if record.get("artifact_type") == EPISODE_END):
        stored = {record["sequence_order"] for record in records if record["role"] != "grader"}
        for order in range(end["sequence_order"]):
            if order not in stored:
                return end, order
    return None
