"""Runs `outboard serve` with nothing from the caller's environment."""

import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

TOKEN = "sk-" + "t" * 32
START_SECONDS = 60


@contextmanager
def run_gateway(binary: str, folder: Path, variables: dict[str, str], *flags: str) -> Iterator[str]:
    """Gives the gateway's URL. Its store is in `folder`."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [binary, "serve", "--listen", f"127.0.0.1:{port}", "--store", "store.db", *flags]
    environment = {"HOME": str(folder), "OUTBOARD_TOKEN": TOKEN, "AWS_EC2_METADATA_DISABLED": "true"} | variables
    with subprocess.Popen(command, cwd=folder, env=environment, stdin=subprocess.DEVNULL) as process:
        try:
            wait_until_listening(process, port)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


def wait_until_listening(process: subprocess.Popen[bytes], port: int) -> None:
    deadline = time.monotonic() + START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.02)
    raise RuntimeError("outboard serve did not start")
