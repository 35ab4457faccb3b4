from __future__ import annotations

import asyncio
import json
import os
import uuid
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar, Unpack

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from . import models
from ._client import Outboard, default_client
from ._connection import Connection, Json, path
from ._driver import Approver, Control, Driver
from ._errors import OutputError, TurnError
from ._loop import wait, wait_async
from ._options import Attachment, SendOptions, TurnOptions, to_json
from ._report import Report
from ._tool import AnyTool, Tool, as_tools, explain
from ._turn import Turn

Output = TypeVar("Output")


@dataclass
class Behind:
    """What a session needs of its agent."""

    agent: Json
    """An agent file, or the slug of one of the server's agents."""
    tools: list[Tool]
    output: TypeAdapter[Any] | None
    own_client: Outboard | None

    def client(self) -> Outboard:
        return self.own_client or default_client()


class Session(Generic[Output]):
    """A stored conversation. It is created by its first turn."""

    def __init__(self, behind: Behind, id: str | None, creation: Json = None) -> None:
        self.id = uuid.uuid4().hex if id is None else id
        self._behind, self._creation, self._is_new = behind, creation or {}, id is None
        # The server has it, with this version of its agent.
        self._is_current = False
        # The caller's own list has the next turn's message already, so its report leaves that out.
        self._has_own_question = False
        # The tools that the last turn had of its own, for when it is resumed or retried.
        self._last_tools: list[Tool] = []

    def send(self, text: str, **options: Unpack[SendOptions]) -> Report[Output]:
        """Sends a message, and waits for its turn to end. That runs after those of earlier messages."""
        return self.stream(text, **options).result()

    async def send_async(self, text: str, **options: Unpack[SendOptions]) -> Report[Output]:
        return await self.stream(text, **options)

    def stream(self, text: str, **options: Unpack[SendOptions]) -> Turn[Output]:
        """The same as `send`, with its events."""
        files, approve, tools = (
            options.pop("files", ()),
            options.pop("on_approval", None),
            as_tools(options.pop("tools", ())),
        )

        async def start(driver: Driver) -> None:
            ids = [await self._upload(driver.connection, file) for file in files]
            message = {
                "text": text,
                "files": ids,
                "options": to_json(options, tools) or None,
                "hold": driver.enter(),
            }
            key = driver.key = (await driver.call("POST", "messages", body=message))["key"]
            driver.is_first = lambda event: event["type"] == "user.message" and event.get("key") == key

        return self._turn(start, tools, approve)

    def retry(self, **options: Unpack[TurnOptions]) -> Turn[Output]:
        """Takes the last turn back, and asks its message again."""
        approve, tools = options.pop("on_approval", None), as_tools(options.pop("tools", ()))
        seen: set[str] = set()

        def is_first(event: Json) -> bool:
            seen.add(event["type"])
            return "turn.undone" in seen and event["type"] == "user.message"

        async def start(driver: Driver) -> None:
            driver.is_first = is_first
            await driver.call("POST", "retry", body={"options": to_json(options, tools) or None})

        return self._turn(start, tools or self._last_tools, approve)

    def resume(
        self,
        *,
        approve: Sequence[str] = (),
        deny: Mapping[str, str] | None = None,
        results: Mapping[str, Any] | None = None,
        tools: Sequence[AnyTool] = (),
        on_approval: Approver | None = None,
    ) -> Turn[Output]:
        """Continues the last turn, whether it waits, failed, was cancelled or is still running.

        If it is over, the turn only gives its report.

        Args:
            approve: The ids of calls that may run.
            deny: For each call that may not, the reason, which the model sees.
            results: For each call that you ran yourself, what it returned.
            tools: The code for functions that the turn had of its own, if another process began it.
            on_approval: Decides any other call that needs approval.
        """
        answers: dict[str, Json] = {
            id: {"decision": "approve"} for id in ([approve] if isinstance(approve, str) else approve)
        }
        answers |= {id: {"decision": "deny", "reason": reason} for id, reason in (deny or {}).items()}
        answers |= {id: {"output": to_jsonable_python(output)} for id, output in (results or {}).items()}

        async def start(driver: Driver) -> Json:
            status, report = await driver.last_turn()
            driver.turn = report and report["turn"]
            for id, answer in answers.items():
                await driver.answer(id, answer)
            if status in ("failed", "cancelled"):
                await driver.call("POST", "resume")
                return None
            return report

        return self._turn(start, as_tools(tools) or self._last_tools, on_approval)

    def info(self) -> models.Session:
        return models.Session.model_validate(wait(self._call("GET")))

    async def info_async(self) -> models.Session:
        return models.Session.model_validate(await wait_async(self._call("GET")))

    def messages(self) -> list[dict[str, Any]]:
        """The conversation so far. As another session's `history`, it loses nothing."""
        return list(wait(self._call("GET", "messages"))["messages"])

    async def messages_async(self) -> list[dict[str, Any]]:
        return list((await wait_async(self._call("GET", "messages")))["messages"])

    def undo(self) -> None:
        """Takes the last turn back."""
        wait(self._call("POST", "undo"))

    async def undo_async(self) -> None:
        await wait_async(self._call("POST", "undo"))

    def fork(self, id: str | None = None, *, turns: int | None = None) -> Session[Output]:
        """A copy with the first `turns` turns, or with all."""
        return wait(self._fork(id, turns))

    async def fork_async(self, id: str | None = None, *, turns: int | None = None) -> Session[Output]:
        return await wait_async(self._fork(id, turns))

    def delete(self) -> None:
        wait(self._call("DELETE"))

    async def delete_async(self) -> None:
        await wait_async(self._call("DELETE"))

    async def _fork(self, id: str | None, turns: int | None) -> Session[Output]:
        copy = await self._call("POST", "fork", body={"id": id or uuid.uuid4().hex, "turns": turns})
        return Session(self._behind, copy["id"])

    async def _call(self, method: str, *segments: str, body: Json = None) -> Json:
        return await self._behind.client()._json(method, f"sessions/{path(self.id, *segments)}", body)

    async def _upload(self, connection: Connection, file: str | os.PathLike[str] | Attachment) -> str:
        if not isinstance(file, Attachment):
            file = Attachment(Path(file).name, await asyncio.to_thread(Path(file).read_bytes))
        route = f"sessions/{path(self.id, 'files')}"
        return str(
            (await connection.request("POST", route, params={"name": file.name}, content=file.data)).json()["id"]
        )

    async def _prepare(self, connection: Connection) -> Json:
        """Creates it if need be, and has it run on the agent as the program now defines it."""
        route, agent = f"sessions/{path(self.id)}", self._behind.agent
        info = None if self._is_new else await connection.json("GET", route, unless=[404])
        self._is_new = False
        if not info:
            info = await connection.json(
                "POST", "sessions", {"id": self.id, "agent": agent} | self._creation, unless=[409]
            )
            self._is_current = bool(info)
        if not self._is_current and not isinstance(agent, str):
            # While a turn runs, the agent cannot change, and a later turn tries again.
            info = await connection.json("PATCH", route, {"agent": agent}, unless=[409])
            self._is_current = bool(info)
        return info or await connection.json("GET", route)

    def _turn(
        self, start: Callable[[Driver], Awaitable[Json]], tools: list[Tool], approve: Approver | None
    ) -> Turn[Output]:
        async def run(control: Control) -> Report[Output]:
            connection = await self._behind.client()._connect()
            driver = Driver(connection, await self._prepare(connection), control, tools + self._behind.tools, approve)
            return self._finish(await driver.run(start))

        self._last_tools = tools
        return Turn(run)

    def _finish(self, given: Json) -> Report[Output]:
        if self._has_own_question:
            del given["messages"][0]
            self._has_own_question = given["status"] in ("waiting", "failed")
        report = Report(given, self)
        if report.status == "failed":
            raise TurnError(report)
        if self._behind.output and report.output is not None:
            try:
                report.output = self._behind.output.validate_json(json.dumps(report.output))
            except ValidationError as error:
                raise OutputError(report, f"the answer does not fit its type: {explain(error)}") from error
        return report
