"""Follows a session's events across lost connections, with no gap and no repeat."""

import json
from collections.abc import AsyncIterator

import httpx

from ._connection import Connection, Json, path

# The server writes something every 15 seconds, so a longer silence means that the link is dead.
SILENCE_SECONDS = 35


class EventStream:
    def __init__(self, connection: Connection, session: str, after: int) -> None:
        self._connection, self._session, self._after = connection, session, after
        self._open: tuple[httpx.Response, AsyncIterator[bytes]] | None = None
        self._unfinished = bytearray()
        # How many bytes of each text have been given. After a reconnection, the server starts a text again.
        self._given: dict[tuple[str, int | None, str | None], int] = {}

    async def open(self) -> AsyncIterator[bytes]:
        if not self._open:
            route = f"sessions/{path(self._session)}/events?after={self._after}"
            headers = {"accept": "text/event-stream"}
            response = await self._connection.request(
                "GET", route, stream=True, headers=headers, timeout=SILENCE_SECONDS
            )
            self._open, self._unfinished = (response, response.aiter_bytes()), bytearray()
        return self._open[1]

    async def close(self) -> None:
        if self._open:
            (response, _), self._open = self._open, None
            await response.aclose()

    async def read(self) -> list[Json]:
        """The events that have arrived, which may be none."""
        failures = 0
        while True:
            try:
                return self._parse(await anext(await self.open()))
            except (httpx.TransportError, StopAsyncIteration) as error:
                await self.close()
                await self._connection.pause(failures, error)
                failures += 1

    def _parse(self, chunk: bytes) -> list[Json]:
        """The server writes each event on one `data` line."""
        whole, newline, rest = chunk.rpartition(b"\n")
        if not newline:
            self._unfinished += rest
            return []
        lines, self._unfinished = (self._unfinished + whole).split(b"\n"), bytearray(rest)
        return [event for line in lines if line.startswith(b"data:") for event in self._accept(json.loads(line[5:]))]

    def _accept(self, event: Json) -> list[Json]:
        self._after = event.get("seq", self._after)
        if event["type"] == "agent.message":
            # The rest of a text that ended while the link was down.
            rest = self._accept(event | {"type": "agent.message.delta", "offset": 0, "seq": self._after})
            return [*(delta | {"seq": None} for delta in rest), with_own_spans(event)]
        if "offset" not in event:
            return [event]
        name = event["type"], event.get("request"), event.get("callId")
        given, data, offset = self._given.get(name, 0), event["text"].encode(), event["offset"]
        if offset + len(data) <= given:
            return []
        self._given[name] = offset + len(data)
        if offset < given:
            event |= {"offset": given, "text": data[given - offset :].decode(errors="replace")}
        return [event]


def with_own_spans(cited: Json) -> Json:
    """Makes `start` and `end` of its sources index a Python string."""
    sources = [each | {"start": each.get("startChar"), "end": each.get("endChar")} for each in cited["sources"]]
    return cited | {"sources": sources}
