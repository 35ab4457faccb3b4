"""Gives each test a fake provider, and makes its engine the default client."""

import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

from outboard import Outboard
from outboard.testing import Fake
from replies import TOKEN


@pytest.fixture(autouse=True)
def fake() -> Iterator[Fake]:
    with Fake() as fake:
        Outboard.default = fake.client
        yield fake
        assert fake.rejections == []


@pytest.fixture
def server(fake: Fake, tmp_path: Path) -> Iterator[str]:
    """The URL of a shared server in front of the fake."""
    command = [
        os.environ["OUTBOARD_BINARY"],
        "serve",
        "--listen",
        "127.0.0.1:0",
        "--store",
        str(tmp_path / "served.db"),
    ]
    env = fake.variables | {"OUTBOARD_TOKEN": TOKEN, "RUST_LOG": "error"}
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr
        yield process.stderr.readline().split()[-1]
        process.kill()


@pytest.fixture
def environment(fake: Fake) -> dict[str, str]:
    """For a program of its own that imports the package."""
    source = str(Path(__file__).parent.parent / "src")
    return fake.variables | {"OUTBOARD_BINARY": os.environ["OUTBOARD_BINARY"], "PYTHONPATH": source}
