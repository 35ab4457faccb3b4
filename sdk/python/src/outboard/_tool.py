"""Your functions, and the providers' own tools."""

from __future__ import annotations

import asyncio
import contextvars
import inspect
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, get_type_hints

import docstring_parser
from pydantic import BaseModel, Field, ValidationError, create_model
from pydantic_core import to_json

from ._connection import Json
from ._loop import current_loop, in_thread
from ._model import to_camel

PRESET_OPTIONS = ("maxUses", "allowedDomains", "blockedDomains", "userLocation", "mode")


@dataclass(frozen=True)
class ToolContext:
    """A function gets this for a parameter of this type, which the model does not see."""

    session: str
    call_id: str
    """The same for any repeat of the call, so it can serve as an idempotency key."""
    metadata: Mapping[str, str]


@dataclass(frozen=True)
class Tool:
    """What `tool` and `provider_tool` give."""

    entry: Json
    """Its item in an agent file's `tools`."""
    run: Callable[[Json, ToolContext], Any] | None = None
    """It may give an awaitable."""

    @property
    def name(self) -> str | None:
        definition = self.entry.get("definition", {})
        name: str | None = self.entry.get("name") or definition.get("name") or definition.get("type")
        return name


AnyTool: TypeAlias = Tool | Callable[..., Any] | str | Mapping[str, Any]
"""A tool, a typed function, or any item of an agent file's `tools`, such as `"web_search"` or `{"mcp": …}`."""


def tool(function: Callable[..., Any], **keys: Any) -> Tool:
    """A function that runs in your process. Its types and its docstring describe it to the model.

    An agent takes a plain function too. Use this to set `name`, `description`, `action`, `mode`, `meta` or `version`.
    """
    doc = docstring_parser.parse(inspect.getdoc(function) or "")
    described = {parameter.arg_name: parameter.description for parameter in doc.params}
    hints = get_type_hints(function, include_extras=True)
    parameters = [
        each for each in inspect.signature(function).parameters.values() if hints.get(each.name) is not ToolContext
    ]
    contexts = [name for name, hint in hints.items() if hint is ToolContext]
    if any(each.kind not in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY) for each in parameters):
        raise TypeError(f"a model gives arguments by name, so each parameter of {function.__name__} needs one")

    # The fields have numbers for names, as a parameter may be called `schema` or `_id`, which a field may not.
    fields: dict[str, Any] = {}
    for number, each in enumerate(parameters):
        about: dict[str, Any] = {"description": described[each.name]} if described.get(each.name) else {}
        default = ... if each.default is each.empty else each.default
        fields[f"field{number}"] = hints.get(each.name, Any), Field(default, alias=each.name, **about)
    model: type[BaseModel] = create_model("Input", **fields)

    def run(given: Json, context: ToolContext) -> Any:
        try:
            parsed = model.model_validate(given)
        except ValidationError as error:
            raise ValueError(f"The input is not valid: {explain(error)}") from error
        arguments = {each.name: getattr(parsed, field) for each, field in zip(parameters, fields, strict=True)}
        return function(**arguments, **dict.fromkeys(contexts, context))

    entry = {
        "name": function.__name__,
        "description": (doc.description or "").strip(),
        "input": model.model_json_schema(),
    }
    return Tool(entry | camel_case(keys) | {"runBy": "caller"}, run)


def provider_tool(
    definition: Mapping[str, Any] | str, *, execute: Callable[[Any], Any] | None = None, **keys: Any
) -> Tool:
    """A provider's own tool object, which is sent as it is written, or the name of a preset.

    Args:
        definition: Such as `{"type": "web_search_20250305", "name": "web_search"}`, or `"web_search"`.
        execute: For a tool that the provider defines and you run, such as Anthropic's `bash`. It gets the call's input.
        keys: `name`, `provider`, `betas`, `required` and so on. A preset also takes its options, such as `max_uses`.
    """
    entry = camel_case(keys)
    if isinstance(definition, str):
        options = {name: entry.pop(name) for name in PRESET_OPTIONS if name in entry}
        return Tool(entry | {"preset": definition, "options": options})
    entry["definition"] = dict(definition)
    return Tool(entry | {"runBy": "caller"}, lambda given, _: execute(given)) if execute else Tool(entry)


def as_tools(items: Sequence[AnyTool]) -> list[Tool]:
    def convert(item: AnyTool) -> Tool:
        if isinstance(item, str | Mapping):
            return Tool({"preset": item} if isinstance(item, str) else dict(item))
        return item if isinstance(item, Tool) else tool(item)

    return [convert(item) for item in items]


def camel_case(keys: Mapping[str, Any]) -> dict[str, Any]:
    """Renames the top level, and leaves out what is `None`."""
    return {to_camel(name): value for name, value in keys.items() if value is not None}


def explain(error: ValidationError) -> str:
    return "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())


class Caller:
    """Calls the user's code with the user's context variables: in a thread, or if it is async, on the user's loop."""

    def __init__(self) -> None:
        self._context = contextvars.copy_context()
        self.loop: asyncio.AbstractEventLoop | None = None

    def note_async(self) -> None:
        self.loop = self.loop or current_loop()

    async def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        context = self._context.copy()
        result = await in_thread(lambda: context.run(function, *arguments))
        if not inspect.isawaitable(result):
            return result

        async def finish() -> Any:
            return await result

        loop = self.loop or asyncio.get_running_loop()
        return await asyncio.wrap_future(context.run(asyncio.run_coroutine_threadsafe, finish(), loop))

    async def execute(self, run: Callable[[Json, ToolContext], Any], given: Json, context: ToolContext) -> Json:
        """The answer to a call. What goes wrong becomes an error for the model."""
        try:
            return {"output": json.loads(to_json(await self.call(run, given, context), inf_nan_mode="strings"))}
        except Exception as error:  # noqa: BLE001
            return {"output": str(error) or type(error).__name__, "isError": True}
