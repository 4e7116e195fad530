"""The JSON schemas of the tools that TRL's GRPO trainer puts in its prompts."""

import json
from collections.abc import Mapping
from typing import Any

from .._errors import log


class ToolSchemas:
    def __init__(self, trainer: Any) -> None:
        self._trainer = trainer
        self._has_warned = False

    def of_rows(self, count: int) -> list[list[Any]]:
        """For each row of the batch that was just generated. A failure costs the schemas, and not the rollouts."""
        trainer = self._trainer
        try:
            if not getattr(trainer, "environment_factories", None):
                return [_schemas(getattr(trainer, "tools", None))] * count
            # `trainer.tools` has the methods of every environment, and a prompt only those of its own.
            names = [trainer._batch_environments[row] for row in range(count)]
            by_name = {name: _schemas(trainer._env_tools[name]) for name in set(names)}
            return [by_name[name] for name in names]
        except Exception as error:
            if not self._has_warned:
                log.warning("The tools' schemas could not be read (%r). Rollouts are stored without them", error)
            self._has_warned = True
            return [[]] * count


def _schemas(tools: Any) -> list[Any]:
    """As a chat template gets them."""
    if not tools:
        return []
    from transformers.utils import get_json_schema

    # Through JSON, so that one which cannot be stored fails here.
    return [json.loads(json.dumps(tool if isinstance(tool, Mapping) else get_json_schema(tool))) for tool in tools]
