from collections.abc import Iterable
from typing import Any

from outboard import Event
from outboard.testing import Step

MODEL = "anthropic/claude-sonnet-4-5"
TOKEN = "token-for-tests"
PAGE = {"url": "https://grid.example.org/report", "title": "Annual report"}
SEARCH: list[Step] = [
    {"search": {"query": "wind", "results": [PAGE]}},
    {"text": "🌬️ So: "},
    {"cited": {"text": "half is wind", **PAGE}},
]


def say(text: str) -> list[Step]:
    return [{"text": text}]


def slowly(text: str) -> list[Step]:
    return [{"text": text}, {"deltaSize": 2}, {"paceMs": 15}]


def call(name: str, /, **arguments: Any) -> Step:
    return {"call": {"name": name, "input": arguments}}


def text_of(events: Iterable[Event]) -> str:
    return "".join(event.text for event in events if event.type == "agent.message.delta")
