from __future__ import annotations

import copy
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, Generic, Literal, Self, TypeAlias, TypeVar, Unpack

from pydantic import TypeAdapter

from ._client import Outboard
from ._errors import OutboardError
from ._options import ModelChoice, SendOptions, to_json
from ._report import Report
from ._session import Behind, Session
from ._tool import AnyTool, as_tools
from ._turn import Turn

Output = TypeVar("Output")
History: TypeAlias = Sequence[Mapping[str, Any]]


class Agent(Generic[Output]):
    """The arguments are the keys of an agent file.

    Args:
        model: Such as `"anthropic/claude-opus-5"`. By default, that of the configuration.
        tools: Typed functions, presets such as `"web_search"`, and what `provider_tool` gives.
        output: For a typed answer: a Pydantic model, any other type that Pydantic knows, or a JSON Schema.
        client: Where it runs. By default, `Outboard.default`.
    """

    def __init__(
        self,
        model: ModelChoice | None = None,
        *,
        system: str | None = None,
        tools: Sequence[AnyTool] = (),
        output: type[Output] | Mapping[str, Any] | None = None,
        fallback: Sequence[ModelChoice] | None = None,
        policies: Mapping[str, Any] | None = None,
        limits: Mapping[str, Any] | None = None,
        settings: Mapping[str, Any] | None = None,
        compaction: Literal["auto", "summary", "drop"] | None = None,
        slug: str | None = None,
        client: Outboard | None = None,
    ) -> None:
        keys = {
            "slug": slug,
            "model": model,
            "fallback": fallback,
            "system": system,
            "policies": policies,
            "limits": limits,
            "settings": settings,
            "compaction": compaction,
        }
        own = as_tools(tools)
        adapter = None if output is None or isinstance(output, Mapping) else TypeAdapter(output)
        self._behind = Behind(to_json(keys, own, output), own, adapter, client)

    def using(self, client: Outboard) -> Self:
        """The same agent on another client."""
        other = copy.copy(self)
        other._behind = dataclasses.replace(self._behind, own_client=client)
        return other

    def run(self, input: str | History, **options: Unpack[SendOptions]) -> Report[Output]:
        """One turn: a question, or your own conversation with the user's message last. Append `report.messages` to that."""
        return self.stream(input, **options).result()

    async def run_async(self, input: str | History, **options: Unpack[SendOptions]) -> Report[Output]:
        return await self.stream(input, **options)

    def stream(self, input: str | History, **options: Unpack[SendOptions]) -> Turn[Output]:
        """The same as `run`, with its events."""
        history, text = (None, input) if isinstance(input, str) else (input[:-1], _last_text(input))
        session = self.session(history=history, metadata={"source": "run"})
        session._has_own_question = history is not None
        return session.stream(text, **options)

    def session(
        self,
        id: str | None = None,
        *,
        title: str | None = None,
        metadata: Mapping[str, str] | None = None,
        history: History | None = None,
    ) -> Session[Output]:
        """A conversation that the engine or the server keeps. The other arguments apply only if it is new."""
        return Session(self._behind, id, to_json({"title": title, "metadata": metadata, "history": history}, []))


def _last_text(messages: History) -> str:
    last = messages[-1] if messages else {}
    parts = last.get("parts", [{"type": "text", "text": last.get("content")}])
    if last.get("role") != "user" or not all(
        part["type"] == "text" and isinstance(part["text"], str) for part in parts
    ):
        raise OutboardError("the last message must be the user's, with text alone: give its files as `files`")
    return "".join(part["text"] for part in parts)
