"""Runs a client that npm installed, with nothing from the caller's environment but `PATH`."""

import json
import os
import subprocess
from pathlib import Path

from fake import Json

PROGRAMS = Path(__file__).parent / "node_modules" / ".bin"


def run_client(name: str, arguments: list[str], home: Path, work: Path, variables: dict[str, str]) -> list[Json]:
    """The events that it prints as JSON Lines, once it has ended with success."""
    done = subprocess.run(
        [PROGRAMS / name, *arguments],
        cwd=work,
        env={"PATH": os.environ["PATH"], "HOME": str(home)} | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=120,
    )
    assert done.returncode == 0, f"{name} failed:\n{done.stdout[-2000:].decode(errors='replace')}\n{done.stderr!r}"
    return [json.loads(line) for line in done.stdout.splitlines()]
