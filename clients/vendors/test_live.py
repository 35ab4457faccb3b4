"""The vendors' SDKs on a real model server, which speaks Chat Completions at `OUTBOARD_LIVE_URL`."""

import json
import os
from collections.abc import Iterator

import pytest
from anthropic import Anthropic
from anthropic.types import MessageParam, ToolParam
from openai import OpenAI
from openai.types.chat import ChatCompletionFunctionToolParam, ChatCompletionMessageParam
from openai.types.responses import FunctionToolParam, ResponseInputParam

from fake import Json
from gateway import TOKEN, run_gateway

MODEL = "local/smol"
QUESTION = "What is the capital of France? Answer in one short sentence."
TASK = "What is the weather in Paris? Call get_weather."
NAME, DESCRIPTION, WEATHER = "get_weather", "Gets the weather in a city.", "Sunny, 21 degrees."
SCHEMA: Json = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOKENS = 40


@pytest.fixture(scope="module")
def live_gateway(tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    folder = tmp_path_factory.mktemp("live")
    config = {"providers": {"local": {"api": "chat", "baseUrl": os.environ["OUTBOARD_LIVE_URL"]}}}
    (folder / "config.yaml").write_text(json.dumps(config))
    with run_gateway(os.environ["OUTBOARD_BINARY"], folder, {}, "--config", "config.yaml") as url:
        yield url


@pytest.fixture
def openai(live_gateway: str) -> OpenAI:
    return OpenAI(base_url=f"{live_gateway}/v1", api_key=TOKEN, max_retries=0, timeout=120)


@pytest.fixture
def anthropic(live_gateway: str) -> Anthropic:
    return Anthropic(base_url=live_gateway, api_key=TOKEN, max_retries=0, timeout=120)


def check_answer(deltas: list[str], whole: str | None) -> None:
    assert len(deltas) > 1
    assert "".join(deltas) == whole
    assert "Paris" in whole


def test_chat_streams_an_answer(openai: OpenAI) -> None:
    with openai.chat.completions.stream(
        model=MODEL, messages=[{"role": "user", "content": QUESTION}], temperature=0, max_tokens=TOKENS
    ) as stream:
        deltas = [event.delta for event in stream if event.type == "content.delta"]
        check_answer(deltas, stream.get_final_completion().choices[0].message.content)


def test_chat_calls_a_function(openai: OpenAI) -> None:
    tool: ChatCompletionFunctionToolParam = {
        "type": "function",
        "function": {"name": NAME, "description": DESCRIPTION, "parameters": SCHEMA},
    }
    messages: list[ChatCompletionMessageParam] = [{"role": "user", "content": TASK}]
    with openai.chat.completions.stream(
        model=MODEL, messages=messages, tools=[tool], temperature=0, max_tokens=TOKENS
    ) as stream:
        [choice] = stream.get_final_completion().choices
    [call] = choice.message.tool_calls or []
    assert choice.finish_reason == "tool_calls"
    assert (call.function.name, json.loads(call.function.arguments)) == (NAME, {"city": "Paris"})

    answer: Json = choice.message.to_dict()
    messages += [answer, {"role": "tool", "tool_call_id": call.id, "content": WEATHER}]
    reply = openai.chat.completions.create(model=MODEL, messages=messages, temperature=0, max_tokens=TOKENS)
    assert reply.choices[0].message.content


def test_responses_streams_an_answer(openai: OpenAI) -> None:
    with openai.responses.stream(model=MODEL, input=QUESTION, temperature=0, max_output_tokens=TOKENS) as stream:
        deltas = [event.delta for event in stream if event.type == "response.output_text.delta"]
        check_answer(deltas, stream.get_final_response().output_text)


def test_responses_calls_a_function(openai: OpenAI) -> None:
    tool = FunctionToolParam(type="function", name=NAME, description=DESCRIPTION, parameters=SCHEMA, strict=False)
    with openai.responses.stream(
        model=MODEL, input=TASK, tools=[tool], temperature=0, max_output_tokens=TOKENS
    ) as stream:
        response = stream.get_final_response()
    [call] = [item for item in response.output if item.type == "function_call"]
    assert (call.name, json.loads(call.arguments)) == (NAME, {"city": "Paris"})

    result: ResponseInputParam = [{"type": "function_call_output", "call_id": call.call_id, "output": WEATHER}]
    reply = openai.responses.create(
        model=MODEL, previous_response_id=response.id, input=result, temperature=0, max_output_tokens=TOKENS
    )
    assert reply.output_text


def test_messages_streams_an_answer(anthropic: Anthropic) -> None:
    with anthropic.messages.stream(
        model=MODEL, messages=[{"role": "user", "content": QUESTION}], extra_body={"temperature": 0}, max_tokens=TOKENS
    ) as stream:
        check_answer(list(stream.text_stream), stream.get_final_text())


def test_messages_calls_a_function(anthropic: Anthropic) -> None:
    tool = ToolParam(name=NAME, description=DESCRIPTION, input_schema=SCHEMA)
    messages: list[MessageParam] = [{"role": "user", "content": TASK}]
    with anthropic.messages.stream(
        model=MODEL, messages=messages, tools=[tool], extra_body={"temperature": 0}, max_tokens=TOKENS
    ) as stream:
        message = stream.get_final_message()
    [call] = [block for block in message.content if block.type == "tool_use"]
    assert message.stop_reason == "tool_use"
    assert (call.name, call.input) == (NAME, {"city": "Paris"})

    messages += [
        {"role": "assistant", "content": message.content},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call.id, "content": WEATHER}]},
    ]
    reply = anthropic.messages.create(model=MODEL, messages=messages, extra_body={"temperature": 0}, max_tokens=TOKENS)
    assert any(block.type == "text" and block.text for block in reply.content)
