//! How results reach a model, and how its answer cites them.

use outboard::{Conversation, Message, Part, Status, event::MessageBuilder};
use outboard_testkit::{SearchReply, Wire};

use super::*;
use crate::harness::watch;

fn searcher(world: &World, model: Model) -> AgentBuilder {
    agent(model, search_via(world, &[SearchService::Brave]))
}

#[tokio::test]
async fn claude_gets_search_results_on_its_own_api_and_on_bedrock() {
    for (model, block) in
        [("anthropic/claude-fable-5-2", "search_result"), ("bedrock/us.anthropic.claude-fable-5-2", "searchResult")]
    {
        let world = world();
        let agent = searcher(&world, world.connect(Model::new(model), "")).build().unwrap();
        let answer = || Reply::new().thinking("So.").cited("It is out.", PAGE.0, PAGE.1);
        world.fake.script([searching("news"), answer(), answer()]);

        for question in ["Is it out?", "Sure?"] {
            let run = world.say(&agent, question).await;
            let [source] = run.report.sources() else { panic!("{model}: {:?}", run.report) };
            assert_eq!((source.url.as_deref(), source.cited_text.as_deref()), (Some(PAGE.0), Some(NEWS)));
        }
        assert!(world.last_request().raw().contains(block));
    }
}

#[tokio::test]
async fn markers_never_reach_the_stream_and_only_real_ones_give_sources() {
    let world = world();
    let agent = searcher(&world, world.model(Wire::Chat)).build().unwrap();
    let other = WebPage::new("https://example.org/b", "B", "More.");
    world.fake.script([
        searching("a"),
        searching("b"),
        Reply::say("雪 [2]. Take a[1]. No [7]. Yes [1].").delta_size(1),
    ]);
    world.fake.script_search(SearchService::Brave, [SearchReply::Pages(vec![other])]);

    let run = watch(agent.stream("Well?")).await;

    let streamed: String = run.of("agent.message.delta").iter().map(|delta| delta["text"].as_str().unwrap()).collect();
    assert_eq!([&*streamed, run.report.text()], ["雪. Take a[1]. No [7]. Yes."; 2]);
    let cited = run
        .report
        .sources()
        .iter()
        .map(|it| (it.url.as_deref().unwrap(), &streamed[it.start.unwrap()..it.end.unwrap()]));
    assert_eq!(Vec::from_iter(cited), [(PAGE.0, "雪"), ("https://example.org/b", "Yes")]);
}

#[tokio::test]
async fn part_events_add_up_to_the_cited_message() {
    let world = world();
    let agent = searcher(&world, world.model(Wire::Responses)).build().unwrap();
    world.fake.script([searching("a"), Reply::say("It is out [1]. So [").delta_size(2)]);

    let run = watch(agent.stream("Well?").with_part_events()).await;

    let mut builder = MessageBuilder::default();
    run.events.iter().for_each(|event| _ = builder.push(&serde_json::from_str(&event.to_string()).unwrap()));
    let (built, stored) = (builder.messages().last().unwrap(), run.report.messages().pop().unwrap());
    assert_eq!(built.parts, stored.parts);
    assert!(
        matches!(&built.parts[..], [Part::Text(text)] if text.text == "It is out. So [" && text.citations.len() == 1)
    );
}

#[tokio::test]
async fn results_can_still_be_cited_after_a_trip_through_json() {
    let world = world();
    let agent = searcher(&world, world.model(Wire::Ollama)).build().unwrap();
    world.fake.script([searching("a"), Reply::say("It is out [1]."), Reply::say("As I said [1].")]);
    let json = serde_json::to_string(&agent.run("Well?").await.unwrap().conversation()).unwrap();
    let mut conversation: Conversation = serde_json::from_str(&json).unwrap();
    conversation.push(Message::user("Sure?"));

    let report = agent.run(conversation).await.unwrap();

    assert_eq!((report.text(), report.sources()[0].url.as_deref()), ("As I said.", Some(PAGE.0)));
}

#[tokio::test]
async fn a_typed_answer_keeps_its_brackets() {
    for wire in [Wire::Anthropic, Wire::Responses] {
        let world = world();
        let schema = json!({"type": "object", "properties": {"says": {"type": "string"}}, "required": ["says"]});
        let agent = searcher(&world, world.model(wire)).output_schema(schema).build().unwrap();
        world.fake.push(searching("a")).respond_with(|_| Reply::say(r#"{"says": "Out [1]"}"#));

        let report = world.say(&agent, "Well?").await.report;

        assert_eq!((report.status(), report.output().unwrap().to_value()), (Status::Done, json!({"says": "Out [1]"})));
    }
}
