"""Follows one turn to its end, and answers the calls that are ours to run or to decide."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeAlias

from . import models
from ._connection import Connection, Json, path
from ._errors import ApiError, WithdrawnError
from ._events import EventStream
from ._tool import Caller, Tool, ToolContext

Approver: TypeAlias = Callable[[models.CallPending], bool | str | Awaitable[bool | str]]
"""`True` approves the call. `False` or a reason denies it."""

# The server's limit.
MAX_ANSWER_BYTES = 4 << 20
POLL_SECONDS = 0.1
INTERRUPTED = "The call was interrupted, and may or may not have taken effect."


class Control:
    """What a turn's caller and its driver share."""

    def __init__(self, show: Callable[[list[Json]], object]) -> None:
        self.show = show
        self.caller = Caller()
        self.cancelled = asyncio.Event()


class Driver:
    def __init__(
        self, connection: Connection, session: Json, control: Control, tools: Sequence[Tool], approve: Approver | None
    ) -> None:
        self.connection, self.session = connection, session
        self.turn: int | None = None
        # Tells the event with which the turn begins.
        self.is_first: Callable[[Json], bool] = lambda _: True
        # The message's key, while it may still be in the queue.
        self.key: str | None = None
        self._control, self._tools, self._approve = control, tools, approve
        self._events = EventStream(connection, session["id"], session["lastSeq"])
        self._has_begun = asyncio.Event()
        # Calls whose answers have not shown in the events yet.
        self._answered: set[str] = set()

    async def call(self, method: str, *segments: str | int, body: Json = None, unless: Sequence[int] = ()) -> Json:
        return await self.connection.json(
            method, f"sessions/{path(self.session['id'], *segments)}", body, unless=unless
        )

    async def report(self, turn: int | str, unless: Sequence[int] = ()) -> Json:
        """`None` if the turn is running."""
        try:
            return await self.call("GET", "turns", turn, unless=unless)
        except ApiError as error:
            if error.status == 409 and "is running" in str(error):
                return None
            raise

    def enter(self) -> bool:
        """Notes that this process is at work on the turn, and says whether it was on another of the session."""
        is_behind = self.session["id"] in self.connection.at_work.values()
        self.connection.at_work[self] = self.session["id"]
        return is_behind

    async def last_turn(self) -> tuple[str, Json]:
        """The session's status, and its last turn's report unless that is running.

        A session also counts as running just after a turn has ended, when no more events need come, so this waits that out.
        """
        status = self.session["status"]
        while status == "running":
            if not await self.report("last", unless=[404]):
                return status, None
            await asyncio.sleep(POLL_SECONDS)
            if self._control.cancelled.is_set():
                raise WithdrawnError("the turn was cancelled before it began")
            status = (await self.call("GET"))["status"]
        return status, await self.report("last")

    async def answer(self, call_id: str, answer: Json, unless: Sequence[int] = ()) -> None:
        self._answered.add(call_id)
        await self.call("POST", "calls", call_id, body=answer, unless=unless)

    async def run(self, start: Callable[["Driver"], Awaitable[Json]]) -> Json:
        """Gives the report. `start` asks for the turn, and gives a report if the turn is at rest already."""
        self.connection.turns += 1
        try:
            await self._events.open()
            resting = await start(self)
            return await _first(self._follow(resting), self._stop_when_cancelled())
        finally:
            self.connection.turns -= 1
            self.connection.at_work.pop(self, None)
            await self._events.close()

    async def _follow(self, resting: Json) -> Json:
        if self.turn is not None:
            self._has_begun.set()
        if resting and not await self._goes_on(resting):
            return resting
        while True:
            shown: list[Json] = []
            for event in filter(self._is_ours, await self._events.read()):
                is_over = event["turn"] != self.turn or event["type"] == "turn.undone"
                if event["type"] != "turn.completed" and not is_over:
                    shown.append(event)
                elif is_over or event["status"] != "waiting" or not self._answered:
                    self._control.show(shown)
                    shown, report = [], await self.report(self.turn or "last")
                    # The report is read after the event, and the turn may have gone on in between.
                    if report and (
                        is_over or (event["status"] == report["status"] and not await self._goes_on(report))
                    ):
                        self._control.show([] if is_over else [event])
                        return report
            self._control.show(shown)

    def _is_ours(self, event: Json) -> bool:
        if self.turn is None and self.is_first(event):
            self.turn = event["turn"]
            self.enter()
            self._has_begun.set()
        if event["type"] in ("tool.call.decided", "tool.call.completed"):
            self._answered.discard(event["callId"])
        return self.turn is not None and bool(event["turn"] >= self.turn)

    async def _stop_when_cancelled(self) -> None:
        """Never returns. It raises if no events will tell of the cancel."""
        await self._control.cancelled.wait()
        if self.turn is None and self.key and await self.call("DELETE", "queue", self.key, unless=[409]):
            raise WithdrawnError("the message was withdrawn before its turn began")
        await self._has_begun.wait()
        await self.call("POST", "cancel", body={"turn": self.turn})
        await asyncio.Future()

    async def _goes_on(self, report: Json) -> bool:
        """Answers what it can of a waiting turn, and says whether more events will come."""
        if report["status"] != "waiting":
            return False
        self.enter()
        await _first(asyncio.gather(*map(self._handle, report["pending"])), self._control.cancelled.wait())
        if self._control.cancelled.is_set() or self._answered:
            return True
        # The turn waits for someone else, and so do the messages that are queued behind it.
        self.connection.at_work = {
            driver: session for driver, session in self.connection.at_work.items() if session != self.session["id"]
        }
        return False

    async def _handle(self, call: Json) -> None:
        if self._control.cancelled.is_set() or call["callId"] in self._answered:
            return
        answer = await (self._run(call) if call["needs"] == "result" else self._decide(call))
        if answer is None:
            return
        if len(json.dumps(answer, ensure_ascii=False).encode()) > MAX_ANSWER_BYTES:
            answer = {"output": "The result is too large.", "isError": True}
        # 409 means that it has an answer already, which may be this one, or that the turn is over. The events will tell.
        await self.answer(call["callId"], answer, unless=[409])

    async def _decide(self, call: Json) -> Json:
        if not self._approve:
            return None
        verdict = await self._control.caller.call(self._approve, models.CallPending.model_validate(call))
        return {"decision": "approve"} if verdict is True else {"decision": "deny", "reason": verdict or None}

    async def _run(self, call: Json) -> Json:
        run = next((tool.run for tool in self._tools if tool.run and tool.name in (call["name"], call["tool"])), None)
        if not run:
            return None
        if not await self.call("POST", "calls", call["callId"], "claim", unless=[409]):
            return {"output": INTERRUPTED, "isError": True}
        context = ToolContext(self.session["id"], call["callId"], self.session["metadata"])
        return await self._control.caller.execute(run, call["input"], context)


async def _first(*work: Awaitable[Json]) -> Json:
    """The outcome of whichever ends first. The rest is cancelled."""
    tasks = [asyncio.ensure_future(each) for each in work]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        return next(task for task in tasks if task.done()).result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
