"""Starts the `outboard` binary for this process. It ends when its input closes, and so whenever this process does."""

import asyncio
import os
import secrets
import shutil
import subprocess
import tempfile
import weakref
from collections.abc import Mapping
from pathlib import Path

from ._connection import Connection
from ._errors import EngineError

# Of the engine's standard error, for the message when it ends.
KEPT_BYTES = 2000


def binary() -> str:
    packaged = Path(__file__).parent / "bin" / ("outboard.exe" if os.name == "nt" else "outboard")
    return os.environ.get("OUTBOARD_BINARY") or str(packaged)


class Process:
    """One run of the engine."""

    def __init__(self, flags: list[str], variables: dict[str, str]) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            # In a session of its own, Ctrl-C and a notebook's interrupt do not reach it, and we can still cancel turns.
            self.child = subprocess.Popen(
                [binary(), "engine", *flags],
                env=variables,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                start_new_session=True,
            )
        except OSError as error:
            self._log.close()
            raise EngineError(f"cannot start {binary()}: {error.strerror}") from error
        self._error: EngineError | None = None
        _processes.add(self)

    def read_url(self) -> str:
        assert self.child.stdout
        with self.child.stdout as output:
            url = output.readline().decode().strip()
        if not url:
            raise self.end()
        return url

    def ended(self) -> EngineError | None:
        return None if self.child.poll() is None else self.end()

    def end(self) -> EngineError:
        """Waits until it has ended, and says how."""
        if not self._error:
            self.let_go()
            status = self.child.wait()
            with self._log as log:
                log.seek(max(0, log.seek(0, os.SEEK_END) - KEPT_BYTES))
                said = log.read().decode(errors="replace")
            self._error = EngineError(f"the engine ended with status {status}. {said}".strip())
        return self._error

    def let_go(self) -> None:
        assert self.child.stdin
        self.child.stdin.close()


_processes: weakref.WeakSet[Process] = weakref.WeakSet()


def _let_all_go() -> None:
    """A forked child must not keep its parent's engines alive."""
    for process in list(_processes):
        process.let_go()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_let_all_go)


class Engine:
    def __init__(self, store: str | None, env: Mapping[str, str]) -> None:
        self._store, self._env = store, env
        self._lock = asyncio.Lock()
        self._folder: str | None = None
        self._running: tuple[Process, Connection, dict[str, str]] | None = None

    async def connect(self) -> Connection:
        """Starts it if it is not running. If a variable such as a key has changed and no turn runs, starts it again."""
        async with self._lock:
            variables = dict(self._env)
            if self._running:
                process, connection, started_with = self._running
                if not process.ended() and (variables == started_with or connection.turns > 0):
                    return connection
                process.child.kill()
                await self._end()
            return await self._start(variables)

    async def close(self) -> None:
        async with self._lock:
            await self._end()
            if self._folder:
                shutil.rmtree(self._folder, ignore_errors=True)
            self._folder = None

    async def _start(self, variables: dict[str, str]) -> Connection:
        token = secrets.token_hex(32)
        if self._store:
            process = Process([], variables | {"OUTBOARD_TOKEN": token, "OUTBOARD_STORE": self._store})
        else:
            self._folder = self._folder or tempfile.mkdtemp(prefix="outboard-")
            process = Process(["--temporary", self._folder], variables | {"OUTBOARD_TOKEN": token})
        connection = Connection(await asyncio.to_thread(process.read_url), token, process.ended)
        self._running = process, connection, variables
        return connection

    async def _end(self) -> None:
        if self._running:
            (process, connection, _), self._running = self._running, None
            await asyncio.to_thread(process.end)
            await connection.close()
