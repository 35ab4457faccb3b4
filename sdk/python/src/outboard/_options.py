"""The keys of an agent and of a turn, as Python writes them and as the engine reads them."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypedDict

from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

from ._connection import Json
from ._driver import Approver
from ._tool import AnyTool, Tool, camel_case

ModelChoice: TypeAlias = str | Mapping[str, Any]


@dataclass(frozen=True)
class Attachment:
    """A file that is in memory. For one on disk, give its path."""

    name: str
    data: bytes


class TurnOptions(TypedDict, total=False):
    """What one turn does differently from its agent."""

    model: ModelChoice
    system: str
    tools: Sequence[AnyTool]
    """In addition to the agent's."""
    limits: Mapping[str, Any]
    settings: Mapping[str, Any]
    on_approval: Approver
    """Decides the calls that need approval. Without it, the turn ends as `waiting`."""


class SendOptions(TurnOptions, total=False):
    files: Sequence[str | os.PathLike[str] | Attachment]


def to_json(keys: Mapping[str, Any], tools: Sequence[Tool], output: Any = None) -> Json:
    """Our own keys may be written in snake_case. A provider's own JSON is left as it is."""
    json = {name: value for name, value in keys.items() if value is not None}
    for name in ("model", "limits", "settings", "policies"):
        if isinstance(json.get(name), Mapping):
            json[name] = camel_case(json[name])
    if not isinstance(json.get("fallback", ""), str):
        json["fallback"] = [each if isinstance(each, str) else camel_case(each) for each in json["fallback"]]
    if tools:
        json["tools"] = [each.entry for each in tools]
    if output is not None:
        json["output"] = dict(output) if isinstance(output, Mapping) else TypeAdapter(output).json_schema()
    return to_jsonable_python(json)
