"""The engine's life, and turns across crashes and lost connections. They need Linux."""

import contextlib
import itertools
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from outboard import Agent, EngineError, Outboard, TurnError, UnreachableError
from outboard.testing import Fake
from replies import MODEL, TOKEN, call, say, slowly, text_of


def engine_of(parent: int) -> tuple[int, list[str]]:
    children = [
        pid for task in Path(f"/proc/{parent}/task").iterdir() for pid in (task / "children").read_text().split()
    ]
    commands = ((int(pid), Path(f"/proc/{pid}/cmdline").read_text().split("\0")) for pid in children)
    return next((pid, flags) for pid, flags in commands if flags[1:2] == ["engine"])


def wait_for_end(pid: int) -> None:
    deadline = time.monotonic() + 60
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        while ") Z " not in Path(f"/proc/{pid}/stat").read_text():
            assert time.monotonic() < deadline
            time.sleep(0.02)


@contextlib.contextmanager
def program(source: str, environment: dict[str, str]) -> Iterator[subprocess.Popen[bytes]]:
    """Gives it once it has printed a line."""
    command = [sys.executable, "-uc", f"import os, sys\nfrom outboard import *\nmodel = {MODEL!r}\n{source}"]
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        assert child.stdout and child.stdout.readline()
        yield child


@contextlib.contextmanager
def lossy_link(url: str, every: int) -> Iterator[str]:
    """A link to `url` that drops a connection at every so many answers, with that answer."""
    answers = itertools.count(1)

    def copy(source: socket.socket, target: socket.socket, loses: bool) -> None:
        with contextlib.suppress(OSError):
            while (data := source.recv(65536)) and not (loses and next(answers) % every == 0):
                target.sendall(data)
        with source, contextlib.suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)

    def accept() -> None:
        with contextlib.suppress(OSError):
            while client := listener.accept()[0]:
                server = socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2])))
                for ends in [(client, server, False), (server, client, True)]:
                    threading.Thread(target=copy, args=ends, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        listener.shutdown(socket.SHUT_RDWR)


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_process_leaves_no_engine_and_no_store_even_if_a_fork_lives_on(
    fake: Fake, environment: dict[str, str], is_killed: bool
) -> None:
    fake.script(say("Hello."))
    source = "Agent(model).run('Hello?')\nif os.fork(): print()\nsys.stdin.read()"
    with program(source, environment) as child:
        pid, flags = engine_of(child.pid)
        assert Path(flags[3], "sessions.db").exists() and child.stdin
        child.kill() if is_killed else child.stdin.close()
        wait_for_end(pid)
        assert not Path(flags[3]).exists()


def test_ctrl_c_cancels_the_turn(fake: Fake, environment: dict[str, str]) -> None:
    fake.script(slowly("A long answer. " * 200))
    source = """
session = Agent(model).session()
try:
    for event in session.stream('Go.'):
        if event.type == 'model.request.started': print()
except KeyboardInterrupt:
    print(session.info().status)"""
    with program(source, environment) as child:
        time.sleep(0.2)
        child.send_signal(signal.SIGINT)
        assert child.communicate()[0] == b"cancelled\n"


def test_a_program_that_leaves_an_async_loop_and_ends_has_cancelled_its_turn(
    fake: Fake, environment: dict[str, str], server: str
) -> None:
    with Outboard(server, TOKEN) as client:
        for name in "abc":
            fake.script(slowly("A long answer. " * 200))
            source = f"""
import asyncio
async def main():
    async for event in Agent(model, client=Outboard({server!r}, {TOKEN!r})).session({name!r}).stream('Go.'):
        if event.type == 'agent.message.delta': break
asyncio.run(main())
print()"""
            with program(source, environment) as child:
                assert child.wait() == 0
            assert Agent(MODEL, client=client).session(name).info().status == "cancelled"


def test_an_engine_that_is_killed_in_mid_turn_gives_a_typed_error_and_the_session_resumes(fake: Fake) -> None:
    runs: list[None] = []

    def count() -> None:
        runs.append(None)

    session = Agent(MODEL, tools=[count]).session()
    fake.script([call("count")], slowly("Lost words. " * 50), say("Found words."))
    events = iter(session.stream("Go."))
    next(event for event in events if event.type == "agent.message.delta")
    os.kill(engine_of(os.getpid())[0], signal.SIGKILL)
    with pytest.raises(EngineError):
        list(events)
    assert (session.resume().result().text, len(runs)) == ("Found words.", 1)


def test_a_function_that_was_running_when_its_process_died_is_not_run_again(
    fake: Fake, environment: dict[str, str], tmp_path: Path
) -> None:
    def charge() -> str:
        return "It ran again."

    fake.script([call("charge")], say("It may have been charged."))
    source = f"""
def charge(): print(); sys.stdin.read()
Agent(model, tools=[charge], client=Outboard(store={str(tmp_path / "db")!r})).session('s').send('Go.')"""
    with program(source, environment) as child:
        pid, _ = engine_of(child.pid)
        child.kill()
        wait_for_end(pid)
    with Outboard(store=tmp_path / "db", env=fake.variables) as client:
        assert Agent(MODEL, tools=[charge], client=client).session("s").resume().result().status == "done"
    assert "may or may not have taken effect" in str(fake.requests[-1])


def test_a_key_that_is_set_later_reaches_the_engine_and_one_that_cannot_start_says_why(
    fake: Fake, tmp_path: Path
) -> None:
    key, session = fake.variables.pop("ANTHROPIC_API_KEY"), Agent(MODEL).session()
    with pytest.raises(TurnError):
        session.send("Hello?")
    fake.variables["ANTHROPIC_API_KEY"] = key
    fake.script(say("Hello."))
    assert session.resume().result().text == "Hello."

    with Outboard(store=tmp_path, env=fake.variables) as client, pytest.raises(EngineError, match="cannot open"):
        Agent(MODEL, client=client).run("Hello?")


def test_on_a_link_that_loses_answers_nothing_is_missing_or_repeated_and_a_function_runs_once(
    fake: Fake, server: str
) -> None:
    runs: list[None] = []

    def count() -> None:
        runs.append(None)

    first, second = "Größe 風 🌬️ " * 8, "And so on. " * 8
    fake.script([*slowly(first), call("count")], slowly(second))
    agent: Agent[Any] = Agent(MODEL, tools=[count])
    with lossy_link(server, 3) as url, Outboard(url, TOKEN) as client:
        events = list(agent.using(client).stream("Go."))
    places = [event.seq for event in events if event.seq]
    assert text_of(events) == first + second
    assert (places, len(runs), len(fake.requests)) == (sorted(set(places)), 1, 2)

    with lossy_link(server, 1) as url, Outboard(url, TOKEN) as client, pytest.raises(UnreachableError):
        agent.using(client).run("Go.")
