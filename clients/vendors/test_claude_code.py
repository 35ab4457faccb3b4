"""Claude Code, which speaks Messages, on other vendors' models and on its own."""

from pathlib import Path

import pytest

import sent
from command import run_client
from fake import Fake, Json, call, cited, search, text, thinking
from gateway import TOKEN

GPT, GEMINI, CLAUDE = "openai/gpt-5.6", "google/gemini-3-flash-preview", "anthropic/claude-opus-5"
PAGE = ("https://example.com/releases", "Releases")
OFFLINE = (
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "DISABLE_AUTOUPDATER",
    "DISABLE_ERROR_REPORTING",
    "DISABLE_TELEMETRY",
)


def run_claude(task: str, model: str, gateway: str, home: Path, work: Path) -> Json:
    """The event that ends the run."""
    variables = dict.fromkeys(OFFLINE, "1") | {
        "ANTHROPIC_BASE_URL": gateway,
        "ANTHROPIC_AUTH_TOKEN": TOKEN,
        "ANTHROPIC_MODEL": model,
        "ANTHROPIC_DEFAULT_HAIKU_MODEL": model,
        "CLAUDE_CODE_MAX_RETRIES": "0",
    }
    arguments = ["--print", task, "--output-format", "json", "--allowedTools", "Read,WebSearch"]
    [result] = run_client("claude", arguments, home, work, variables)
    assert not result["is_error"], result
    return result


@pytest.mark.parametrize("model", [GPT, GEMINI, CLAUDE])
def test_a_task_with_a_tool_call_and_a_search(model: str, fake: Fake, gateway: str, home: Path, work: Path) -> None:
    (work / "version.txt").write_text("1.4.0\n")
    fake.script(
        [thinking("The file first."), call("Read", file_path=str(work / "version.txt"))],
        # Claude Code declares WebSearch only once the model has asked for it.
        [call("ToolSearch", query="select:WebSearch", max_results=1)],
        [call("WebSearch", query="newest release")],
        [search("newest release", *PAGE), cited("The newest is 2.0.0.", *PAGE)],
        [text("You are behind.")],
    )

    result = run_claude("Is version.txt the newest release?", model, gateway, home, work)

    assert result["result"] == "You are behind."
    assert result["modelUsage"][model]["webSearchRequests"] == 1

    _, _, with_search, side_request, last = fake.finish()
    assert "WebSearch" in sent.tool_names(with_search)
    assert "newest release" in str(sent.history(side_request))
    file, tools, findings = sent.results(last)
    assert "1.4.0" in file
    assert "WebSearch" in tools
    assert "The newest is 2.0.0." in findings
    assert PAGE[0] in findings
    assert sent.signatures(last)


def test_a_search_keeps_its_domain_list(fake: Fake, gateway: str, home: Path, work: Path) -> None:
    fake.script(
        [call("ToolSearch", query="select:WebSearch", max_results=1)],
        [call("WebSearch", query="newest release", allowed_domains=["example.com"])],
        [search("newest release", *PAGE), cited("The newest is 2.0.0.", *PAGE)],
        [text("It is 2.0.0.")],
    )

    result = run_claude("What is the newest release on example.com?", GPT, gateway, home, work)

    assert result["result"] == "It is 2.0.0."
    [tool] = fake.finish()[2]["tools"]
    assert (tool["type"], tool["filters"]["allowed_domains"]) == ("web_search", ["example.com"])


def test_a_search_is_served_to_an_ollama_model(fake: Fake, gateway: str, home: Path, work: Path) -> None:
    fake.add_page(*PAGE, "Version 2.0.0 is out.")
    fake.script(
        [call("ToolSearch", query="select:WebSearch", max_results=1)],
        [call("WebSearch", query="newest release")],
        [call("web_search", query="newest release")],
        [text("The newest is 2.0.0 [1].")],
        [text("It is 2.0.0.")],
    )

    result = run_claude("What is the newest release?", "ollama/qwen3", gateway, home, work)

    assert result["modelUsage"]["ollama/qwen3"]["webSearchRequests"] == 1
    assert fake.searches() == ["newest release"]
    *_, with_results, last = fake.finish()
    assert "Version 2.0.0 is out." in str(sent.history(with_results))
    assert PAGE[0] in str(sent.history(last))
    assert "The newest is 2.0.0." in str(sent.history(last))
