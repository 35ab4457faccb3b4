"""One side of turns.py. For each line of input it runs that many turns, and then prints their text."""

import asyncio
import json
import sys
from collections.abc import Awaitable, Callable
from typing import Any

MODEL, QUESTION = "claude-sonnet-5", "What is new?"


def outboard() -> Callable[[], Awaitable[str]]:
    from outboard import Agent

    agent: Agent[Any] = Agent(f"anthropic/{MODEL}", tools=["web_search", "code_execution"])

    async def run() -> str:
        turn = agent.stream(QUESTION)
        async for _ in turn:
            pass
        return (await turn).text

    return run


def pydantic_ai() -> Callable[[], Awaitable[str]]:
    from pydantic_ai import Agent, CodeExecutionTool, WebSearchTool
    from pydantic_ai.capabilities import NativeTool

    agent = Agent(f"anthropic:{MODEL}", capabilities=[NativeTool(WebSearchTool()), NativeTool(CodeExecutionTool())])

    async def run() -> str:
        text = ""
        async with agent.run_stream_events(QUESTION) as events:
            async for event in events:
                if event.event_kind == "agent_run_result":
                    text = event.result.output
        return text

    return run


async def main() -> None:
    run = outboard() if sys.argv[1] == "Outboard" else pydantic_ai()
    for line in sys.stdin:
        texts = [await run() for _ in range(int(line))]
        print(json.dumps(texts[-1]), flush=True)


asyncio.run(main())
