"""Reads what a provider was sent, whether it speaks Messages, Responses or Gemini's API."""

from collections.abc import Iterator

from fake import Json


def objects(value: Json) -> Iterator[dict[str, Json]]:
    """Every object in a JSON value, at any depth."""
    if isinstance(value, dict):
        yield value
        yield from objects(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from objects(item)


def history(request: Json) -> Json:
    return next(request[key] for key in ("messages", "input", "contents") if key in request)


def results(request: Json) -> list[str]:
    """The results of the client's functions, in order."""
    found = []
    for part in objects(history(request)):
        if part.get("type") == "tool_result":
            found.append(part["content"])
        elif part.get("type") == "function_call_output":
            found.append(part["output"])
        elif "functionResponse" in part:
            found.append(part["functionResponse"]["response"])
    return [str(result) for result in found]


def signatures(request: Json) -> list[str]:
    """The provider's signed or encrypted state. The fake refuses any that it did not make."""
    keys = ("signature", "encrypted_content", "thoughtSignature")
    return [part[key] for part in objects(history(request)) for key in keys if part.get(key)]


def block_types(request: Json) -> list[str]:
    return [part["type"] for part in objects(history(request)) if "type" in part]


def tool_names(request: Json) -> set[str]:
    return {tool["name"] for tool in objects(request["tools"]) if isinstance(tool.get("name"), str)}
