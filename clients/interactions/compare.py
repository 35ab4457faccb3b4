"""Plays each recorded response to Google's SDK and to `outboard`, and compares what the two read from it."""

import json
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

import yaml
from google.genai import Client

Json = Any
KEY = "synthetic-key"


@dataclass
class Reading:
    text: str = ""
    reasoning: str = ""
    # The id, name and input of each call of a function or a hosted tool.
    calls: list[tuple[str, str, Json]] = field(default_factory=list)
    usage: dict[str, int] = field(default_factory=dict)
    # The URL, title, start and end of each citation, and the text between.
    spans: set[tuple[str, str, int, int, str]] = field(default_factory=set)


@contextmanager
def playing(response: Json) -> Iterator[str]:
    """Gives the URL of a server on loopback that answers every request with the recorded response."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            self.rfile.read(int(self.headers["content-length"]))
            self.send_response(response["status"])
            for header in response["header"]:
                self.send_header(header["name"], header["value"])
            self.end_headers()
            self.wfile.write(response["body"].encode())

        def log_message(self, format: str, *args: object) -> None:
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def read_with_sdk(url: str, request: Json) -> Reading:
    with Client(api_key=KEY, http_options={"base_url": url}) as client:
        answer = client.interactions.create(model=request["model"], input="Go.", stream=request["stream"])
        return read_events(answer) if request["stream"] else read_interaction(answer)


def read_interaction(interaction: Json) -> Reading:
    reading = Reading(text=interaction.output_text, usage=read_usage(interaction.usage))
    for step in interaction.steps:
        if step.type == "thought":
            reading.reasoning += "".join(content.text for content in step.summary or [])
        elif step.type == "model_output":
            for content in step.content:
                for cited in content.annotations or []:
                    start, end = cited.start_index, cited.end_index
                    reading.spans.add((cited.url, cited.title, start, end, content.text.encode()[start:end].decode()))
        elif step.type == "function_call":
            reading.calls.append((step.id, step.name, step.arguments))
        elif step.type.endswith("_call"):
            reading.calls.append((step.id, step.type.removesuffix("_call"), step.arguments.model_dump()))
    return reading


def read_events(events: Iterable[Json]) -> Reading:
    """The SDK does not join a stream's events into steps, so this does, for the kinds that the recordings have."""
    reading = Reading()
    for event in events:
        if event.event_type == "interaction.completed":
            reading.usage = read_usage(event.interaction.usage)
        elif event.event_type == "step.delta":
            match event.delta.type:
                case "text":
                    reading.text += event.delta.text
                case "thought_summary":
                    reading.reasoning += event.delta.content.text
                case kind if kind != "thought_signature":
                    raise ValueError(f"this script cannot join a delta of the type {kind}")
    return reading


def read_usage(usage: Json) -> dict[str, int]:
    """Google's counts under Outboard's names."""
    return {
        "inputTokens": usage.total_input_tokens + usage.total_tool_use_tokens,
        "outputTokens": usage.total_output_tokens + usage.total_thought_tokens,
        "cacheReadTokens": usage.total_cached_tokens,
        "reasoningTokens": usage.total_thought_tokens,
        "toolUseTokens": usage.total_tool_use_tokens,
        "total": usage.total_tokens,
        "searches": sum(tool.count for tool in usage.grounding_tool_count or [] if tool.type == "google_search"),
    }


def run_outboard(binary: str, url: str, request: Json) -> list[Json]:
    """The events of one turn with the recorded tools. A call of a function leaves the turn waiting."""
    model = {"provider": "google", "model": request["model"], "api": "interactions", "baseUrl": url}
    tools = [
        {"name": tool["name"], "description": tool["description"], "input": tool["parameters"], "runBy": "caller"}
        if tool["type"] == "function"
        else {"preset": {"google_search": "web_search"}[tool["type"]]}
        for tool in request.get("tools", [])
    ]
    with tempfile.TemporaryDirectory() as home:
        agent = {"model": model | {"stream": request["stream"], "maxRetries": 0}, "tools": tools}
        Path(home, "agent.json").write_text(json.dumps(agent))
        command, environment = (
            [binary, "run", "-a", "agent.json", "--json", "Go."],
            {"HOME": home, "GEMINI_API_KEY": KEY},
        )
        ran = subprocess.run(command, cwd=home, env=environment, input="", capture_output=True, text=True, timeout=30)
    if ran.returncode not in (0, 3):
        raise RuntimeError(f"outboard exited with {ran.returncode}:\n{ran.stdout}{ran.stderr}")
    return [json.loads(line) for line in ran.stdout.splitlines()]


def read_with_outboard(binary: str, url: str, request: Json) -> Reading:
    reading = Reading()
    for event in run_outboard(binary, url, request):
        match event["type"]:
            case "agent.reasoning.delta":
                reading.reasoning += event["text"]
            case "tool.call.started" | "tool.call.pending":
                reading.calls.append((event["callId"], event["name"], event["input"]))
            case "agent.message":
                reading.text += event["text"]
                for source in event["sources"]:
                    passage = event["text"][source["startChar"] : source["endChar"]]
                    reading.spans.add((source["url"], source["title"], source["start"], source["end"], passage))
            case "turn.completed":
                usage = event["usage"]
                reading.usage = {name: count for name, count in usage.items() if name.endswith("Tokens")}
                reading.usage["total"] = usage["inputTokens"] + usage["outputTokens"]
                reading.usage["searches"] = usage.get("serverToolRequests", {}).get("web_search", 0)
    return reading


def main(binary: str, folder: str) -> int:
    readings: list[Reading] = []
    differences = 0
    for path in sorted(Path(folder).glob("*.yaml")):
        for number, exchange in enumerate(yaml.safe_load_all(path.read_text(encoding="utf-8")), 1):
            request = json.loads(exchange["when"]["body"])
            with playing(exchange["then"]) as url:
                theirs, ours = read_with_sdk(url, request), read_with_outboard(binary, url, request)
            readings.append(theirs)
            for name in (it.name for it in fields(Reading) if getattr(theirs, it.name) != getattr(ours, it.name)):
                differences += 1
                print(f"{path.name}, response {number}: {name} differs")
                print(f"  the SDK:  {getattr(theirs, name)!r}\n  outboard: {getattr(ours, name)!r}")
    calls, spans = sum(len(it.calls) for it in readings), sum(len(it.spans) for it in readings)
    print(f"{len(readings)} responses with {calls} calls and {spans} spans: {differences} differences")
    return 0 if readings and not differences else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
