"""Makes the provider's synthetic responses, in Anthropic's format."""

import json
from typing import Any

Json = Any

MODEL = "claude-sonnet-4-5"
SHORT = ["The capital of France ", "is Paris, ", "on the Seine."]
DELTAS = [f"word{index} " for index in range(2000)]


def message(texts: list[str]) -> Json:
    return {
        "id": "msg_0",
        "type": "message",
        "role": "assistant",
        "model": MODEL,
        "content": [{"type": "text", "text": "".join(texts)}] if texts else [],
        "stop_reason": "end_turn" if texts else None,
        "stop_sequence": None,
        "usage": {"input_tokens": 20, "output_tokens": len(texts)},
    }


def event(kind: str, /, **fields: Json) -> bytes:
    return f"event: {kind}\ndata: {json.dumps({'type': kind} | fields, separators=(',', ':'))}\n\n".encode()


def events(texts: list[str]) -> list[bytes]:
    """A stream with one delta for each text. The first delta is its third event."""
    end = {"stop_reason": "end_turn", "stop_sequence": None}
    return [
        event("message_start", message=message([])),
        event("content_block_start", index=0, content_block={"type": "text", "text": ""}),
        *(event("content_block_delta", index=0, delta={"type": "text_delta", "text": text}) for text in texts),
        event("content_block_stop", index=0),
        event("message_delta", delta=end, usage={"output_tokens": len(texts)}),
        event("message_stop"),
    ]


def receipt(messages: list[Json]) -> list[str]:
    """An answer that says how much of a history arrived, so that a gateway cannot save work by losing some."""
    contents = [message["content"] for message in messages]
    texts = [text if isinstance(text, str) else "".join(block["text"] for block in text) for text in contents]
    return [f"I have read {len(texts)} messages ", f"of {sum(map(len, texts))} characters."]
