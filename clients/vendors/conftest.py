"""Each test gets a fake provider, a gateway in front of it, and empty folders of its own."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

import pytest

from fake import Fake, run_fake
from gateway import run_gateway


@pytest.fixture
def fake() -> Iterator[Fake]:
    with run_fake(os.environ["OUTBOARD_BINARY"]) as fake:
        yield fake
        # A refusal is the likeliest cause of a failed test, and the client may not have shown it.
        assert fake.rejections() == []


@pytest.fixture
def gateway(fake: Fake, tmp_path: Path) -> Iterator[str]:
    """The URL of a gateway whose every provider is the fake, and where OpenAI's bare model names stand for Claude."""
    variables = dict.fromkeys(("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GOOGLE_API_KEY"), "not-a-real-key") | {
        "ANTHROPIC_BASE_URL": fake.url,
        "OPENAI_BASE_URL": f"{fake.url}/v1",
        "GOOGLE_GEMINI_BASE_URL": fake.url,
        "SEARXNG_BASE_URL": f"{fake.url}/searxng",
    }
    config = {
        "models": {"gpt-5*": "anthropic/claude-opus-5"},
        "providers": {"ollama": {"baseUrl": fake.url}},
        "presets": {"web_search": {"via": ["native", "searxng"]}},
    }
    (tmp_path / "config.yaml").write_text(json.dumps(config))
    with run_gateway(os.environ["OUTBOARD_BINARY"], tmp_path, variables, "--config", "config.yaml") as url:
        yield url


@pytest.fixture
def home(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return tmp_path_factory.mktemp("home")


@pytest.fixture
def work(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return tmp_path_factory.mktemp("work")
