import asyncio
import contextvars
import json
import re
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from decimal import Decimal
from pathlib import Path
from typing import Any, Literal

import pytest
from pydantic import BaseModel, field_validator

from outboard import (
    Agent,
    ApiError,
    Attachment,
    OutputError,
    Session,
    ToolContext,
    TurnError,
    WithdrawnError,
    provider_tool,
)
from outboard.testing import Fake
from replies import MODEL, SEARCH, call, say, slowly, text_of

searcher: Agent[Any] = Agent(MODEL, tools=["web_search", "code_execution"])


def test_a_turn_gives_typed_events_and_a_report_with_spans_in_characters_and_a_decimal_cost(fake: Fake) -> None:
    fake.script(SEARCH)
    turn = searcher.stream("How much wind?")
    events, report = list(turn), turn.result()
    assert text_of(events) == report.text
    assert (events[0].type, events[-1].type) == ("user.message", "turn.completed")
    for [source] in (report.sources, next(event.sources for event in events if event.type == "agent.message")):
        assert report.text[source.start : source.end] == "half is wind"
    assert report.cost.parts.server_tools == {"web_search": Decimal("0.01")}


def test_a_function_is_described_by_its_types_and_docstring_and_its_failures_go_to_the_model(fake: Fake) -> None:
    class Place(BaseModel):
        city: str

    def weather(place: Place, context: ToolContext, schema: Literal["C", "F"] = "C", number: int = 0) -> Any:
        """Tells the weather.

        Args:
            place: Where to look.
        """
        return {"in": place, "unit": schema, "number": number, "for": context.metadata["user"]}

    def fail() -> None:
        raise RuntimeError("No signal")

    fake.script([call("weather", place={"city": "Oslo"}, number=2**60 + 1), call("fail")], say("Done."))
    Agent(MODEL, tools=[weather, fail]).session(metadata={"user": "ada"}).send("Go.")
    declared, results = fake.requests[0]["tools"][0], fake.requests[1]["messages"][-1]["content"]
    assert declared["description"] == "Tells the weather."
    assert set(declared["input_schema"]["properties"]) == {"place", "schema", "number"}
    assert declared["input_schema"]["properties"]["place"]["description"] == "Where to look."
    assert re.search(r'"city":"Oslo".*"unit":"C","number":1152921504606846977,"for":"ada"', str(results[0]))
    assert results[1]["is_error"] and "No signal" in str(results[1])


def test_async_turns_run_together_with_async_functions_on_the_callers_loop_and_context(fake: Fake) -> None:
    user: contextvars.ContextVar[str] = contextvars.ContextVar("user")

    async def main() -> None:
        barrier, loop = asyncio.Barrier(2), asyncio.get_running_loop()

        async def meet() -> str:
            await barrier.wait()
            return f"{user.get()} {asyncio.get_running_loop() is loop}"

        user.set("ada")
        agent: Agent[Any] = Agent(MODEL, tools=[meet])
        first = asyncio.create_task(agent.run_async("One."))
        assert text_of([event async for event in agent.stream("Two.")]) == (await first).text == "Met."

    fake.script([call("meet")], [call("meet")], say("Met."), say("Met."))
    asyncio.run(main())
    assert "ada True" in str(fake.requests[-1])


def test_a_function_can_run_another_agent_and_a_sync_call_works_inside_a_running_loop(fake: Fake) -> None:
    def ask() -> str:
        return searcher.run("Inner?").text

    async def as_in_a_notebook() -> str:
        return Agent(MODEL, tools=[ask]).run("Outer?").text

    fake.script([call("ask")], say("Inner."), say("Outer."))
    assert asyncio.run(as_in_a_notebook()) == "Outer."


def test_any_number_of_sync_functions_run_at_once(fake: Fake) -> None:
    barrier = threading.Barrier(40)

    def meet() -> int:
        return barrier.wait(60)

    fake.script([call("meet")] * 40, say("Met."))
    Agent(MODEL, tools=[meet]).run("Go.")
    assert "is_error" not in str(fake.requests[-1])


def test_a_typed_answer_is_a_pydantic_model_which_may_refuse_it(fake: Fake) -> None:
    class Share(BaseModel):
        share: float

        @field_validator("share")
        @classmethod
        def at_most_all(cls, share: float) -> float:
            if share > 1:
                raise ValueError("is over 1")
            return share

    agent = Agent("openai/gpt-5.6", output=Share)
    fake.script(say('{"share": 0.5}'), say('{"share": 2}'))
    assert agent.run("How much?").output == Share(share=0.5)
    with pytest.raises(OutputError, match=r"share: .*is over 1"):
        agent.run("How much?")


def test_a_call_that_needs_approval_waits_for_a_resume_or_asks_a_callback(fake: Fake) -> None:
    refunds: list[str] = []

    def refund(id: str) -> None:
        refunds.append(id)

    agent: Agent[Any] = Agent(MODEL, tools=[refund], policies={"tool_calls": {"ask": ["refund"]}})
    both = [call("refund", id="a"), call("refund", id="b")]
    fake.script(both, say("One refunded."), both, say("One refunded."))
    report = agent.run("Refund them.")
    first, second = (each.call_id for each in report.pending)
    assert (report.status, refunds) == ("waiting", [])
    assert report.session.resume(approve=[first], deny={second: "Too old"}).result().status == "done"
    assert "Too old" in str(fake.requests[-1])

    agent.run("Refund them.", on_approval=lambda call: call.input["id"] == "b" or "Not that")
    assert refunds == ["a", "b"]


def test_provider_tools_are_pinned_presets_take_options_and_vendor_tools_run_here(fake: Fake) -> None:
    tools = [
        provider_tool("web_search", max_uses=5),
        provider_tool({"googleSearch": {}}, provider="google"),
        provider_tool({"type": "bash_20250124", "name": "bash"}, execute=lambda input: f"ran {input['command']}"),
    ]
    fake.script([call("bash", command="ls")], say("Done."))
    Agent(MODEL, tools=tools, limits={"max_cost_usd": Decimal("0.50")}).run("Look around.")
    assert [each["name"] for each in fake.requests[0]["tools"]] == ["web_search", "bash"]
    assert "ran ls" in str(fake.requests[1])


def test_ones_own_history_keeps_the_providers_blocks_through_json(fake: Fake) -> None:
    fake.script(SEARCH, say("Yes."))
    history: list[dict[str, Any]] = [{"role": "user", "content": "How much wind?"}]
    history += [*searcher.run(history).messages, {"role": "user", "content": "Sure?"}]
    assert (len(history), len(searcher.run(json.loads(json.dumps(history))).messages)) == (3, 1)
    assert "encrypted_content" in str(fake.requests[-1])


def test_a_session_is_continued_retried_undone_forked_and_listed_on_the_agent_as_it_now_is(fake: Fake) -> None:
    fake.script(say("One."), say("Two."), say("Deux."))
    searcher.session("a/b c", metadata={"user": "ada"}).send("One?")
    session = Agent(MODEL, system="Be terse.").session("a/b c")
    session.send("Two?")
    assert "One." in str(fake.requests[-1]) and "Be terse." in str(fake.requests[-1])
    assert session.retry(model="openai/gpt-5.6").result().text == "Deux."
    copy = session.fork()
    session.undo()
    assert (len(session.messages()), len(asyncio.run(copy.messages_async()))) == (2, 4)
    copy.delete()
    assert [each.id for each in fake.client.sessions(metadata={"user": "ada"})] == ["a/b c"]


def test_files_go_in_and_are_saved_inside_their_folder_and_over_no_other(fake: Fake, tmp_path: Path) -> None:
    made = {"name": "../../out.csv", "mediaType": "text/csv", "text": "a,b"}
    fake.script([{"code": {"code": "plot()", "stdout": ""}}, {"file": made}, {"text": "Done."}])
    [file] = searcher.run("Plot it.", files=[Attachment("dot.png", b"\x89PNG\r\n\x1a\n")]).files
    assert "iVBORw0KGgo=" in str(fake.requests)
    assert [file.save(tmp_path), file.save(tmp_path)] == [tmp_path / "out.csv", tmp_path / "out-2.csv"]
    assert (tmp_path / "out.csv").read_text() == "a,b"


def test_a_report_shows_in_a_notebook_with_what_the_model_wrote_as_text(fake: Fake) -> None:
    page = {"url": "javascript:alert(1)", "title": "<b>"}
    fake.script([{"search": {"query": "q", "results": [page]}}, {"cited": {"text": "<img src=x>", **page}}, *SEARCH])
    shown = searcher.run("Go.")._repr_html_()
    assert "&lt;img src=x&gt;<sup>[1]</sup>" in shown and "half is wind<sup>[2]</sup>" in shown
    assert re.findall(r'href="([^"]*)"', shown) == ["https://grid.example.org/report"]


def test_leaving_the_loop_cancelling_the_task_and_cancel_each_stop_the_turn(fake: Fake) -> None:
    long, session = slowly("A long answer. " * 50), searcher.session()
    fake.script(long, long, [call("hang")])
    for event in session.stream("One?"):
        if event.type == "agent.message.delta":
            break
    assert session.info().status == "cancelled"

    with pytest.raises(TimeoutError):
        asyncio.run(asyncio.wait_for(session.send_async("Two?"), 1))
    assert session.info().status == "cancelled"

    released = threading.Event()

    def hang() -> None:
        turn.cancel()
        released.wait()

    turn = session.stream("Three?", tools=[hang])
    assert turn.result().status == "cancelled"
    released.set()


def test_errors_have_types_and_a_failed_turn_can_be_resumed(fake: Fake) -> None:
    with pytest.raises(ApiError, match="unknown provider"):
        Agent("nobody/m").run("Hello?")
    fake.script([{"error": {"status": 401, "message": "invalid x-api-key"}}], say("Hello."))
    with pytest.raises(TurnError) as raised:
        searcher.run("Hello?")
    assert raised.value.kind == "missing_credentials"
    assert raised.value.report.session.resume().result().text == "Hello."


def test_a_message_that_is_sent_while_a_function_runs_waits_for_that_turn_or_is_withdrawn(fake: Fake) -> None:
    fake.script([call("charge")], say("Charged."), say("Welcome."))
    pool = ThreadPoolExecutor()
    later: list[Future[Any]] = []

    def charge() -> str:
        turns = [session.stream("Thanks."), session.stream("Never mind.")]
        later.extend(pool.submit(turn.result) for turn in turns)
        time.sleep(0.5)
        turns[1].cancel()
        wait(later[1:])
        return "paid in full"

    session: Session[Any] = Agent(MODEL, tools=[charge]).session()
    with pool:
        assert (session.send("Charge me.").text, later[0].result().text) == ("Charged.", "Welcome.")
    assert isinstance(later[1].exception(), WithdrawnError) and "paid in full" in str(fake.requests[-1])


def test_a_resume_takes_a_session_that_only_seems_to_be_running(fake: Fake, monkeypatch: pytest.MonkeyPatch) -> None:
    fake.script(say("Hello."))
    session = searcher.run("Hello?").session
    prepare = session._prepare

    async def just_ended(connection: Any) -> Any:
        """So it is while the server copies the files of a turn that has ended."""
        return await prepare(connection) | {"status": "running"}

    monkeypatch.setattr(session, "_prepare", just_ended)
    assert session.resume().result().text == "Hello."


def test_a_message_closes_a_turn_that_waits_for_approval_past_a_queued_one(fake: Fake) -> None:
    def refund() -> None: ...

    fake.script([*slowly("Let me see. " * 5), call("refund")], say("Two."), say("Three."))
    session: Session[Any] = Agent(MODEL, tools=[refund], policies={"toolCalls": {"ask": ["refund"]}}).session()
    with ThreadPoolExecutor() as pool:
        queued = [pool.submit(session.send, "Two.") for event in session.stream("One.") if event.type == "user.message"]
        assert (session.send("Three.").text, queued[0].result().text) == ("Three.", "Two.")
