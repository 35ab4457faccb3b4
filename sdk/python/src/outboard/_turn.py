from __future__ import annotations

import asyncio
import atexit
import concurrent.futures
import contextlib
import functools
import queue
from collections.abc import AsyncIterator, Callable, Coroutine, Generator, Iterator
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from pydantic import TypeAdapter, ValidationError

from . import _loop, models
from ._connection import Json
from ._driver import Control

if TYPE_CHECKING:
    from ._report import Report

Output = TypeVar("Output")

# How long a caller that is leaving waits for its cancel to be stored.
CANCEL_SECONDS = 5

# A shared server would go on with these turns if the program ended before their cancels were sent.
_cancelling: set[concurrent.futures.Future[Any]] = set()
atexit.register(lambda: concurrent.futures.wait(_cancelling.copy(), CANCEL_SECONDS))


class Turn(Generic[Output]):
    """A turn begins when you iterate over its events, with `for` or `async for`, or ask for its report.

    `result()` and `await` give the report, also after the events. Leaving the loop early cancels the turn, and so do
    Ctrl-C and cancelling the task that waits for it.
    """

    def __init__(self, run: Callable[[Control], Coroutine[Any, Any, Report[Output]]]) -> None:
        self._run = run
        self._control = Control(lambda events: self._put(events) if events else None)
        self._put: Callable[[list[Json] | None], object] = lambda _: None
        self._future: concurrent.futures.Future[Report[Output]] | None = None

    def result(self) -> Report[Output]:
        with self._cancelled_if_left():
            return self._start().result()

    def __await__(self) -> Generator[Any, None, Report[Output]]:
        return self._result_async().__await__()

    def __iter__(self) -> Iterator[models.Event]:
        batches: queue.SimpleQueue[list[Json] | None] = queue.SimpleQueue()
        with self._cancelled_if_left():
            future = self._listen(batches.put)
            while (batch := batches.get()) is not None:
                yield from _typed(batch)
        future.result()

    async def __aiter__(self) -> AsyncIterator[models.Event]:
        batches: asyncio.Queue[list[Json] | None] = asyncio.Queue()
        loop = asyncio.get_running_loop()
        self._control.caller.note_async()
        future = self._listen(lambda batch: loop.is_closed() or loop.call_soon_threadsafe(batches.put_nowait, batch))
        try:
            while (batch := await batches.get()) is not None:
                for event in _typed(batch):
                    yield event
        finally:
            self.cancel()
        future.result()

    def cancel(self) -> None:
        """Stops the turn, from any thread. Its report then has the status `cancelled`.

        If its message is still queued, it has no report, and raises `WithdrawnError`.
        """
        _loop.loop().call_soon_threadsafe(self._control.cancelled.set)
        if self._future:
            _cancelling.add(self._future)
            self._future.add_done_callback(_cancelling.discard)

    async def _result_async(self) -> Report[Output]:
        self._control.caller.note_async()
        waiting = asyncio.wrap_future(self._start())
        try:
            return await asyncio.shield(waiting)
        except asyncio.CancelledError:
            self.cancel()
            await asyncio.wait([waiting], timeout=CANCEL_SECONDS)
            raise

    def _start(self) -> concurrent.futures.Future[Report[Output]]:
        self._future = self._future or _loop.submit(self._run(self._control))
        return self._future

    def _listen(self, put: Callable[[list[Json] | None], object]) -> concurrent.futures.Future[Report[Output]]:
        self._put = put
        future = self._start()
        future.add_done_callback(lambda _: put(None))
        return future

    @contextlib.contextmanager
    def _cancelled_if_left(self) -> Iterator[None]:
        _loop.refuse_own_thread()
        try:
            yield
        finally:
            if self._future and not self._future.done():
                self.cancel()
                concurrent.futures.wait([self._future], CANCEL_SECONDS)


@functools.cache
def _events() -> TypeAdapter[models.Event]:
    return TypeAdapter(models.Event)


def _typed(batch: list[Json]) -> Iterator[models.Event]:
    for event in batch:
        try:
            yield _events().validate_python(event)
        except ValidationError as error:
            # A newer server may have more types of event.
            if error.errors()[0]["type"] != "union_tag_invalid":
                raise
