"""Measures the CPU of a turn in both packages, engine included, beside the AI SDK and Pydantic AI. It needs Linux.

    OUTBOARD_BINARY=… python bench/turns.py STREAM.sse…

Each file is a streamed response of Anthropic's, which a server on loopback plays with each event as one HTTP chunk.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from outboard import Outboard

HERE = Path(__file__).resolve().parent
NODE = ["node", "--import", "tsx", "bench/turns.ts"]
PYTHON = [sys.executable, str(HERE / "client.py")]
CLIENTS = [(NODE, "Outboard"), (NODE, "AI SDK"), (PYTHON, "Outboard"), (PYTHON, "Pydantic AI")]
WARM_UP, ROUNDS, TURNS, STARTS = 100, 7, 20, 21


class Provider(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    body = b""

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        head = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
        self.wfile.write(head + self.body + b"0\r\n\r\n")

    def do_GET(self) -> None:
        """A file that the code made, or its description."""
        self.wfile.write(b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\n{}")


def cpu_ms(pid: int) -> float:
    """Of a process, with its children."""
    tasks = list(Path(f"/proc/{pid}/task").iterdir())
    children = [int(child) for task in tasks for child in (task / "children").read_text().split()]
    # The id of the clock of a process's CPU time, as clock_getcpuclockid gives it.
    return time.clock_gettime((~pid << 3) | 2) * 1e3 + sum(map(cpu_ms, children))


def run(client: subprocess.Popen[str], turns: int) -> tuple[float, str]:
    assert client.stdin and client.stdout
    before = cpu_ms(client.pid)
    print(turns, file=client.stdin, flush=True)
    text = json.loads(client.stdout.readline())
    time.sleep(0.1)
    return (cpu_ms(client.pid) - before) / turns, text


def measure(stream: Path, url: str, home: str) -> None:
    events = [event + b"\n\n" for event in stream.read_bytes().strip().split(b"\n\n")]
    Provider.body = b"".join(b"%x\r\n%s\r\n" % (len(event), event) for event in events)
    passed = {name: os.environ[name] for name in ["PATH", "OUTBOARD_BINARY", "PYTHONPATH"] if name in os.environ}
    quiet = {"HOME": home, "DO_NOT_TRACK": "1", "PYDANTIC_AI_NO_BANNER": "1", "ANTHROPIC_API_KEY": "none"}
    clients = [
        subprocess.Popen(
            [*command, name],
            cwd=HERE / "../../typescript",
            env=passed | quiet | {"ANTHROPIC_BASE_URL": url + "/v1" * (name == "AI SDK")},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        for command, name in CLIENTS
    ]
    # Pydantic AI gives only the text after the last call, so the ends are compared.
    ends = {"".join(run(client, WARM_UP)[1].split())[-40:] for client in clients}
    assert len(ends) == 1, ends
    rounds = [[run(client, TURNS)[0] for client in clients] for _ in range(ROUNDS)]
    ts, ai, py, pydantic = map(statistics.median, zip(*rounds, strict=True))
    print(
        f"| {stream.stem} | {len(events)} | {ts:.1f} | {ai:.1f} | {ts / ai:.2f} | {py:.1f} | {pydantic:.1f} | {py / pydantic:.2f} |"
    )
    for client in clients:
        client.communicate()


def start_ms() -> float:
    with Outboard(env={"OUTBOARD_CONFIG": os.devnull}) as client:
        began = time.perf_counter()
        list(client.sessions())
        return (time.perf_counter() - began) * 1e3


def main() -> None:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Provider)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print("| CPU per turn, ms | Events | TypeScript | AI SDK | Share | Python | Pydantic AI | Share |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as home:
        for stream in sys.argv[1:]:
            measure(Path(stream), f"http://127.0.0.1:{server.server_port}", home)
    print(
        f"\nStarting the engine, until its first answer: {statistics.median(start_ms() for _ in range(STARTS)):.0f} ms"
    )


if __name__ == "__main__":
    main()
