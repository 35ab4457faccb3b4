"""Codex, which speaks Responses, on other vendors' models."""

from pathlib import Path

import pytest

import sent
from command import run_client
from fake import Fake, Json, call, cited, search, text, thinking
from gateway import TOKEN

CLAUDE, GEMINI = "anthropic/claude-opus-5", "google/gemini-3-flash-preview"
PAGE = ("https://example.com/releases", "Releases")
PATCH = "*** Begin Patch\n*** Update File: version.txt\n@@\n-1.4.0\n+2.0.0\n*** End Patch\n"

CONFIG = """
model = "{model}"
model_provider = "outboard"
{catalog}
approval_policy = "never"
sandbox_mode = "workspace-write"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features = {{ apps = false, plugins = false }}

[model_providers.outboard]
name = "Outboard"
base_url = "{gateway}/v1"
env_key = "OUTBOARD_TOKEN"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
"""


def run_codex(task: str, model: str, gateway: str, home: Path, work: Path) -> list[Json]:
    """The items that Codex completed."""
    # Codex offers `apply_patch` only to a model that its catalog describes, and its own has only OpenAI's.
    catalog = f'model_catalog_json = "{Path(__file__).with_name("codex-models.json")}"' if "/" in model else ""
    (home / ".codex").mkdir()
    (home / ".codex/config.toml").write_text(CONFIG.format(model=model, catalog=catalog, gateway=gateway))
    arguments = ["exec", "--strict-config", "--json", "--skip-git-repo-check", task]
    events = run_client("codex", arguments, home, work, {"OUTBOARD_TOKEN": TOKEN})
    assert events[-1]["type"] == "turn.completed"
    assert events[-1]["usage"]["input_tokens"] > 0
    return [event["item"] for event in events if event["type"] == "item.completed"]


def of_type(items: list[Json], kind: str) -> list[Json]:
    return [item for item in items if item["type"] == kind]


@pytest.mark.parametrize("model", [CLAUDE, GEMINI])
def test_a_task_with_a_shell_call_a_search_and_a_patch(
    model: str, fake: Fake, gateway: str, home: Path, work: Path
) -> None:
    (work / "version.txt").write_text("1.4.0\n")
    fake.script(
        [thinking("The file first."), call("exec_command", cmd="cat version.txt")],
        [search("newest release", *PAGE), cited("The newest is 2.0.0.", *PAGE), call("apply_patch", input=PATCH)],
        [text("It is up to date.")],
    )

    items = run_codex("Update version.txt to the newest release.", model, gateway, home, work)

    assert (work / "version.txt").read_text() == "2.0.0\n"
    assert of_type(items, "error") == []
    assert [item["aggregated_output"] for item in of_type(items, "command_execution")] == ["1.4.0\n"]
    assert [item["query"] for item in of_type(items, "web_search")] == ["newest release"]
    assert [item["status"] for item in of_type(items, "file_change")] == ["completed"]
    assert [item["text"] for item in of_type(items, "agent_message")] == ["The newest is 2.0.0.", "It is up to date."]

    first, _, last = fake.finish()
    assert {"exec_command", "apply_patch"} <= sent.tool_names(first)
    shell, patch = sent.results(last)
    assert "1.4.0" in shell
    assert "version.txt" in patch
    assert sent.signatures(last)
    if model == CLAUDE:
        assert {"thinking", "server_tool_use", "web_search_tool_result"} <= set(sent.block_types(last))


def test_a_tool_search_and_a_call_in_a_namespace(fake: Fake, gateway: str, home: Path, work: Path) -> None:
    fake.script([call("tool_search", query="goal")], [call("goals__get_goal")], [text("There is no goal.")])

    items = run_codex("What is the goal?", "gpt-5.5", gateway, home, work)

    assert [item["text"] for item in of_type(items, "agent_message")] == ["There is no goal."]
    first, second, last = fake.finish()
    assert first["model"] == "claude-opus-5"
    assert "goals__get_goal" in sent.tool_names(second) - sent.tool_names(first)
    assert '"goal":null' in sent.results(last)[1]


def test_tools_that_are_declared_in_the_input(fake: Fake, gateway: str, home: Path, work: Path) -> None:
    fake.script([call("functions__exec", input="text(1234 * 2)")], [text("It is 2468.")])

    items = run_codex("What is twice 1234?", "gpt-5.6-sol", gateway, home, work)

    assert [item["text"] for item in of_type(items, "agent_message")] == ["It is 2468."]
    first, last = fake.finish()
    assert "functions__exec" in sent.tool_names(first)
    assert "2468" in sent.results(last)[0]


def test_a_search_is_served_to_an_ollama_model(fake: Fake, gateway: str, home: Path, work: Path) -> None:
    fake.add_page(*PAGE, "Version 2.0.0 is out.")
    fake.script([call("web_search", query="newest release")], [text("The newest is 2.0.0 [1].")])

    items = run_codex("What is the newest release?", "ollama/qwen3", gateway, home, work)

    assert [item["query"] for item in of_type(items, "web_search")] == fake.searches() == ["newest release"]
    assert [item["text"] for item in of_type(items, "agent_message")] == ["The newest is 2.0.0."]
    assert "Version 2.0.0 is out." in str(sent.history(fake.finish()[-1]))
