"""Runs the `py` blocks of each page as one program. A `<!-- fake: … -->` comment before a block scripts its replies."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from outboard.testing import Fake
from replies import TOKEN

ROOT = Path(__file__).parents[3]
BLOCKS = re.compile(r"(?:^<!-- fake: ([^\n]*) -->\n)?^```py\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", ROOT / "sdk/python/README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCKS.search(page.read_text())], ids=lambda page: page.name
)
def test_the_snippets_run(page: Path, fake: Fake, server: str, environment: dict[str, str], tmp_path: Path) -> None:
    blocks = BLOCKS.findall(page.read_text())
    replies = [reply for script, _ in blocks for reply in json.loads(script or "[]")]
    fake.script(*replies)
    (tmp_path / "sales.csv").write_text("month,sales\n1,10\n")
    (tmp_path / "page.py").write_text("\n".join(source for _, source in blocks))
    subprocess.run(
        [sys.executable, "page.py"],
        env=environment | {"AGENTS_URL": server, "AGENTS_KEY": TOKEN},
        cwd=tmp_path,
        check=True,
    )
    assert len(fake.requests) >= len(replies)
