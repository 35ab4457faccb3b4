"""All requests run on one event loop in a thread of its own, so the same code serves sync and async callers."""

import asyncio
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")

_loops: dict[int, asyncio.AbstractEventLoop] = {}


def loop() -> asyncio.AbstractEventLoop:
    """Each process has its own, since a fork does not copy threads."""
    if os.getpid() not in _loops:
        new = asyncio.new_event_loop()
        if _loops.setdefault(os.getpid(), new) is new:
            threading.Thread(target=new.run_forever, name="outboard", daemon=True).start()
        else:
            new.close()
    return _loops[os.getpid()]


def submit(work: Coroutine[Any, Any, T]) -> Future[T]:
    return asyncio.run_coroutine_threadsafe(work, loop())


def wait(work: Coroutine[Any, Any, T]) -> T:
    refuse_own_thread(work)
    return submit(work).result()


async def wait_async(work: Coroutine[Any, Any, T]) -> T:
    return await asyncio.wrap_future(submit(work))


async def in_thread(function: Callable[[], T]) -> T:
    """A pool's few threads could all be taken by tools that wait for agents of their own, so each call gets a new one."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(function())
        except Exception as error:  # noqa: BLE001
            # A future cannot hold `StopIteration`.
            future.set_exception(RuntimeError(repr(error)) if isinstance(error, StopIteration) else error)
        except SystemExit as error:
            future.set_exception(RuntimeError(f"the function exited with {error.code!r}"))

    threading.Thread(target=run, name="outboard tool", daemon=True).start()
    return await asyncio.wrap_future(future)


def current_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


def refuse_own_thread(work: Coroutine[Any, Any, Any] | None = None) -> None:
    """A tool that is `async def` can run on that loop, where blocking would never end."""
    if current_loop() is loop():
        if work:
            work.close()
        raise RuntimeError("in an async tool, await the async form of this call")
