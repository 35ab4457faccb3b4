"""The two APIs that the client speaks. The provider speaks Messages, so Chat has to be translated."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field

from streams import Json


@dataclass
class Answer:
    text: str = ""
    cited: set[str] = field(default_factory=set)
    finished: bool = False


@dataclass(frozen=True)
class Dialect:
    name: str
    path: str
    search_fields: Json
    """What a request adds to ask for a web search."""
    add: Callable[[Answer, Json], None]
    """Adds an event, or a response that was not streamed, to an answer."""

    def read(self, body: bytes, streamed: bool) -> Answer:
        lines = [line[5:] for line in body.splitlines() if line.startswith(b"data:")] if streamed else [body]
        answer = Answer()
        for line in lines:
            if line.strip() != b"[DONE]":
                self.add(answer, json.loads(line))
        return answer


def add_messages(answer: Answer, event: Json) -> None:
    match event:
        case {"type": "message", "content": blocks, "stop_reason": "end_turn"}:
            answer.text, answer.finished = "".join(block["text"] for block in blocks), True
        case {"delta": {"type": "text_delta", "text": text}}:
            answer.text += text
        case {"delta": {"type": "citations_delta", "citation": {"url": url}}}:
            answer.cited.add(url)
        case {"delta": {"stop_reason": "end_turn"}}:
            answer.finished = True


def add_chat(answer: Answer, event: Json) -> None:
    for choice in event.get("choices") or []:
        message = choice.get("delta") or choice.get("message") or {}
        answer.text += message.get("content") or ""
        answer.cited |= {note["url_citation"]["url"] for note in message.get("annotations") or []}
        # Portkey passes on Anthropic's word for it.
        answer.finished |= choice.get("finish_reason") in ("stop", "end_turn")


SEARCH_TOOL = {"type": "web_search_20250305", "name": "web_search"}
SAME = Dialect("same", "/v1/messages", {"tools": [SEARCH_TOOL]}, add_messages)
OTHER = Dialect("other", "/v1/chat/completions", {"web_search_options": {}}, add_chat)
