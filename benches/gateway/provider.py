"""The provider, as a program: `provider.py PORT [SEARCH-STREAM]`.

It speaks Anthropic's Messages and sends each event as one HTTP chunk. The last question names the reply that it wants.
"""

import asyncio
import json
import re
import sys
from pathlib import Path
from uuid import uuid4

import streams

STREAM_HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
JSON_HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n"
PAUSE_SECONDS = 0.01


def chunks(events: list[bytes]) -> bytes:
    return b"".join(b"%x\r\n%s\r\n" % (len(event), event) for event in events)


def with_new_id(response: bytes) -> bytes:
    """A real provider never repeats a message's id."""
    return re.sub(rb'"msg_\w+"', f'"msg_{uuid4().hex}"'.encode(), response, count=1)


class Stream:
    """The bytes of a response: `opening` is its first three events, and `rest` is the others."""

    def __init__(self, events: list[bytes]) -> None:
        self._first, self._next, self.rest = events[0], chunks(events[1:3]), chunks([*events[3:], b""])

    def opening(self) -> bytes:
        return STREAM_HEAD + chunks([with_new_id(self._first)]) + self._next

    def whole(self) -> bytes:
        return self.opening() + self.rest


class Provider:
    def __init__(self, search: bytes) -> None:
        self.short, self.deltas = Stream(streams.events(streams.SHORT)), Stream(streams.events(streams.DELTAS))
        self.search = Stream([event + b"\n\n" for event in search.rstrip().split(b"\n\n")])
        self.held: list[asyncio.StreamWriter] = []

    async def converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while True:
                await self.answer(json.loads(await read_body(reader)), writer)
        except (asyncio.IncompleteReadError, ConnectionError):
            pass
        finally:
            writer.close()

    async def answer(self, request: streams.Json, writer: asyncio.StreamWriter) -> None:
        [reply] = re.findall(r"reply=(\w+)", str(request["messages"][-1]))
        match reply:
            case "short":
                body = with_new_id(json.dumps(streams.message(streams.SHORT)).encode())
                writer.write(JSON_HEAD % len(body) + body)
            case "search" if "web_search" in str(request.get("tools")):
                writer.write(self.search.whole())
            case "deltas":
                writer.write(self.deltas.whole())
            case "history":
                writer.write(Stream(streams.events(streams.receipt(request["messages"]))).whole())
            case "paused":
                writer.write(self.short.opening())
                await asyncio.sleep(PAUSE_SECONDS)
                writer.write(self.short.rest)
            case "held":
                writer.write(self.short.opening())
                self.held.append(writer)
            case "release":
                while self.held:
                    self.held.pop().write(self.short.rest)
                writer.write(self.short.whole())
            case _:
                writer.write(b"HTTP/1.1 400 Bad Request\r\ncontent-length: 0\r\n\r\n")


async def read_body(reader: asyncio.StreamReader) -> bytes:
    head = await reader.readuntil(b"\r\n\r\n")
    if length := re.search(rb"(?im)^content-length: *(\d+)", head):
        return await reader.readexactly(int(length[1]))
    pieces = []
    while size := int(await reader.readline(), 16):
        pieces.append((await reader.readexactly(size + 2))[:-2])
    await reader.readline()
    return b"".join(pieces)


async def serve(port: str, search: str | None = None) -> None:
    provider = Provider(Path(search).read_bytes() if search else b"")
    server = await asyncio.start_server(provider.converse, "127.0.0.1", int(port), limit=1 << 20)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve(*sys.argv[1:]))
