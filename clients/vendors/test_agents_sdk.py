"""The OpenAI Agents SDK, which speaks Responses, on other vendors' models."""

import asyncio

import pytest
from agents import Agent, OpenAIProvider, RunConfig, Runner, WebSearchTool, function_tool
from agents.result import RunResultBase
from openai import AsyncOpenAI
from openai.types.responses import ResponseTextDeltaEvent

import sent
from fake import Fake, Json, call, cited, search, text, thinking
from gateway import TOKEN

CLAUDE, GEMINI = "anthropic/claude-opus-5", "google/gemini-3-flash-preview"
PAGE = ("https://example.com/strike", "Port strike")
OPENING, FINDING = "Göteborg 🚢: ", "the strike has ended."


@function_tool
def lookup_order(order: str) -> str:
    """Finds an order."""
    return f"{order} has shipped"


RESEARCHER: Agent[None] = Agent(name="researcher", instructions="Search the web.", tools=[WebSearchTool()])
TRIAGE: Agent[None] = Agent(name="triage", instructions="Hand news over.", tools=[lookup_order], handoffs=[RESEARCHER])


def run(
    agent: Agent[None], question: Json, model: str, gateway: str, streamed: bool, previous: str | None = None
) -> RunResultBase:
    async def ask() -> RunResultBase:
        async with AsyncOpenAI(base_url=f"{gateway}/v1", api_key=TOKEN, max_retries=0, timeout=60) as client:
            # The default provider would read `anthropic/` as the name of one of its own adapters.
            config = RunConfig(model=model, model_provider=OpenAIProvider(openai_client=client), tracing_disabled=True)
            if not streamed:
                return await Runner.run(agent, question, run_config=config, previous_response_id=previous)
            result = Runner.run_streamed(agent, question, run_config=config, previous_response_id=previous)
            events = [event.data async for event in result.stream_events() if event.type == "raw_response_event"]
            deltas = [event.delta for event in events if isinstance(event, ResponseTextDeltaEvent)]
            assert "".join(deltas) == result.final_output
            return result

    return asyncio.run(ask())


@pytest.mark.parametrize("streamed", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("model", [CLAUDE, GEMINI])
def test_a_hand_off_and_a_hosted_search(model: str, streamed: bool, fake: Fake, gateway: str) -> None:
    fake.script(
        [thinking("The order first."), call("lookup_order", order="A-1")],
        [call("transfer_to_researcher")],
        [search("port strike", *PAGE), text(OPENING), cited(FINDING, *PAGE)],
    )

    result = run(TRIAGE, "Will the strike delay order A-1?", model, gateway, streamed)

    assert result.last_agent is RESEARCHER
    assert result.final_output == OPENING + FINDING
    output = list(sent.objects([item.model_dump() for item in result.raw_responses[-1].output]))
    [found] = [item for item in output if item.get("type") == "web_search_call"]
    assert found["action"]["query"] == "port strike"
    [part] = [item for item in output if item.get("annotations")]
    [citation] = part["annotations"]
    assert citation["url"] == PAGE[0]
    assert part["text"][citation["start_index"] : citation["end_index"]] == FINDING

    first, second, last = fake.finish()
    assert {"lookup_order", "transfer_to_researcher"} <= sent.tool_names(first)
    assert sent.signatures(second)
    assert "Search the web." in str(last)
    assert "Hand news over." not in str(last)
    assert "A-1 has shipped" in str(sent.history(last))


@pytest.mark.parametrize("streamed", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("by_id", [False, True], ids=["resent", "previous_response_id"])
def test_a_follow_up_gives_the_provider_its_own_blocks(by_id: bool, streamed: bool, fake: Fake, gateway: str) -> None:
    fake.script(
        [thinking("This needs news."), search("port strike", *PAGE), cited(FINDING, *PAGE)],
        [text("On Monday.")],
    )
    first = run(RESEARCHER, "Is the port on strike?", CLAUDE, gateway, streamed)

    if by_id:
        second = run(RESEARCHER, "Since when?", CLAUDE, gateway, streamed, previous=first.last_response_id)
    else:
        history = [*first.to_input_list(), {"role": "user", "content": "Since when?"}]
        second = run(RESEARCHER, history, CLAUDE, gateway, streamed)

    assert second.final_output == "On Monday."
    question, answer, follow_up = fake.finish()[1]["messages"]
    assert "Is the port on strike?" in str(question)
    kinds = [block["type"] for block in answer["content"]]
    assert kinds == ["thinking", "server_tool_use", "web_search_tool_result", "text"]
    assert answer["content"][-1]["citations"][0]["url"] == PAGE[0]
    assert "Since when?" in str(follow_up)
