//! To another vendor, meaning is kept.

use outboard_testkit::{Reply, Stop};
use serde_json::{Value, json};

use crate::{
    client::{APIS, Api, user},
    harness::{CLAUDE, GEMINI, GPT, GROQ, MODELS, OLLAMA, PAGE, World, list, with},
};

const PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg==";

#[tokio::test(start_paused = true)]
async fn every_client_runs_its_functions_on_every_provider() {
    for (api, model, is_streamed) in
        APIS.into_iter().flat_map(|api| MODELS.map(|model| [(api, model, true), (api, model, false)])).flatten()
    {
        let (world, tools) = (World::new(), api.tools(&["weather"], false));
        let calls =
            Reply::say("Looking.").call("weather", json!({"city": "Oslo"})).call("weather", json!({"city": "Rome"}));
        world.fake.script([calls, Reply::say("Both are sunny.")]);

        let first = api.ask(&world, with(api.question(model, is_streamed), tools.clone())).await;
        let cities: Vec<_> = first.calls.iter().map(|(_, name, input)| (&**name, &input["city"])).collect();
        assert_eq!(cities, [("weather", &json!("Oslo")), ("weather", &json!("Rome"))], "{api:?} on {model}");
        let history = [vec![user("Hello?")], first.entries.clone(), api.results(&first, "Sunny")].concat();
        let second = api.ask(&world, with(api.body(model, &history, is_streamed), tools)).await;

        assert_eq!(second.text, "Both are sunny.");
        assert_eq!(world.sent().to_string().matches("Sunny").count(), 2, "{api:?} on {model}");
        assert_eq!((world.sessions().await.len(), world.ledger().await.len()), (1, 2));
    }
}

#[tokio::test(start_paused = true)]
async fn spans_count_characters() {
    for (api, is_streamed) in [Api::Responses, Api::Chat].into_iter().flat_map(|api| [(api, true), (api, false)]) {
        let world = World::new();
        world.fake.push(
            Reply::say("Hm.")
                .search("tides", &[PAGE])
                .text("😀 日本 ")
                .cited("High tide.", PAGE.0, PAGE.1)
                .text(" Bye."),
        );
        let read = api.ask(&world, with(api.question(CLAUDE, is_streamed), api.tools(&[], true))).await;

        let last = read.entries.last().unwrap();
        let (said, note) = match api {
            Api::Chat => (&last["content"], &last["annotations"][0]["url_citation"]),
            _ => (&last["content"][0]["text"], &last["content"][0]["annotations"][0]),
        };
        let [start, end] = ["start_index", "end_index"].map(|key| note[key].as_u64().unwrap() as usize);
        assert_eq!(said.as_str().unwrap().chars().take(end).skip(start).collect::<String>(), "High tide.");
    }
}

#[tokio::test(start_paused = true)]
async fn a_messages_client_gets_a_block_for_each_cited_passage() {
    let (world, api) = (World::new(), Api::Messages);
    world
        .fake
        .push(Reply::new().search("tides", &[PAGE]).text("Well. ").cited("High tide.", PAGE.0, PAGE.1).text(" Bye."));
    let read = api.ask(&world, with(api.question(GEMINI, false), api.tools(&[], true))).await;

    let blocks = list(&read.entries[0]["content"]);
    let texts = blocks.iter().filter(|block| block["type"] == "text");
    let texts: Vec<_> = texts.map(|block| (block["text"].as_str().unwrap(), list(&block["citations"]).len())).collect();
    assert_eq!(texts, [("Well. ", 0), ("High tide.", 1), (" Bye.", 0)]);
    let result = blocks.iter().find(|block| block["type"] == "web_search_tool_result").unwrap();
    assert_eq!(result["content"][0]["url"], PAGE.0);
}

#[tokio::test(start_paused = true)]
async fn hosted_code_is_shown_in_the_clients_form() {
    let world = World::new();
    world.fake.respond_with(|_| Reply::new().code("print(6 * 7)", "42\n").text("It is 42."));
    let tools = json!({"tools": [{"type": "code_execution_20250825", "name": "code_execution"}]});
    let read = Api::Messages.ask(&world, with(Api::Messages.question(GPT, true), tools)).await;
    let blocks = &read.entries[0]["content"];
    assert_eq!(
        (&blocks[0]["input"]["code"], &blocks[1]["content"]["stdout"]),
        (&json!("print(6 * 7)"), &json!("42\n"))
    );

    let tools = json!({"tools": [{"type": "code_interpreter", "container": {"type": "auto"}}]});
    let read = Api::Responses.ask(&world, with(Api::Responses.question(GEMINI, true), tools)).await;
    assert_eq!(
        (&read.entries[0]["code"], &read.entries[0]["outputs"][0]["logs"]),
        (&json!("print(6 * 7)"), &json!("42\n"))
    );
}

#[tokio::test(start_paused = true)]
async fn a_paused_turn_is_finished_here() {
    let world = World::new();
    world.fake.script([Reply::say("One ").search("tides", &[PAGE]).pause(), Reply::say("two.")]);
    let read = Api::Chat.ask(&world, with(Api::Chat.question(CLAUDE, true), Api::Chat.tools(&[], true))).await;
    assert_eq!((Vec::from_iter(read.text.split_whitespace()), &*read.reason), (vec!["One", "two."], "stop"));
}

#[tokio::test(start_paused = true)]
async fn settings_system_text_and_images_are_translated() {
    let world = World::new();
    world.fake.push(Reply::new().call("weather", json!({})));
    let image = json!({"type": "image_url", "image_url": {"url": format!("data:image/png;base64,{PNG}")}});
    let history = [json!({"role": "developer", "content": "Be brief."}), json!({"role": "user", "content": [image]})];
    let choice = json!({"type": "function", "function": {"name": "weather"}});
    let settings =
        json!({"max_completion_tokens": 50, "stop": "END", "temperature": 0.5, "tool_choice": choice, "seed": 7});
    let body = with(
        with(Api::Chat.body("anthropic/claude-haiku-4-5", &history, false), Api::Chat.tools(&["weather"], false)),
        settings,
    );
    let got = world.post(Api::Chat.path(), body).await;

    assert_eq!((got.status, got.header("x-outboard-dropped")), (200, "seed"));
    let sent = world.sent();
    assert_eq!(
        (&sent["system"][0]["text"], &sent["messages"][0]["content"][0]["source"]["data"]),
        (&json!("Be brief."), &json!(PNG))
    );
    let settings = ["max_tokens", "stop_sequences", "temperature", "tool_choice"].map(|key| sent[key].clone());
    assert_eq!(settings, [json!(50), json!(["END"]), json!(0.5), json!({"type": "tool", "name": "weather"})]);
}

#[tokio::test(start_paused = true)]
async fn a_provider_on_the_clients_api_gets_its_extra_fields_as_plain_data() {
    let world = World::new();
    world.fake.strict(false).push(Reply::say("Hi."));
    let extra = json!({"seed": 7, "routing": {"$env": "PATH"}});
    let got = world.post(Api::Chat.path(), with(Api::Chat.question(GROQ, false), extra)).await;
    assert_eq!(
        (got.header("x-outboard-dropped"), &world.sent()["seed"], &world.sent()["routing"]),
        ("", &json!(7), &json!({"$env": "PATH"}))
    );

    world.fake.push(Reply::say("Hi."));
    let tool = json!({"type": "x_search", "filters": {"$env": "PATH"}});
    Api::Responses.ask(&world, with(Api::Responses.question("xai/grok-4", false), json!({"tools": [tool]}))).await;
    assert_eq!(world.sent()["tools"][0], tool);
}

#[tokio::test(start_paused = true)]
async fn stop_sequences_work_on_a_model_that_has_none() {
    for is_streamed in [true, false] {
        let world = World::new();
        world.fake.push(Reply::say("One two END three.").delta_size(2).pace(std::time::Duration::from_millis(1)));
        let read = Api::Messages
            .ask(&world, with(Api::Messages.question(GPT, is_streamed), json!({"stop_sequences": ["END"]})))
            .await;
        assert_eq!((&*read.text, &*read.reason), ("One two ", "stop_sequence"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_typed_answer_is_the_only_text_even_beside_a_search() {
    let world = World::new();
    world.fake.script([Reply::new().search("tides", &[PAGE]).text("It is high."), Reply::say(r#"{"tide": "high"}"#)]);
    let schema = json!({"type": "object", "properties": {"tide": {"type": "string"}}, "required": ["tide"]});
    let fields = json!({"tools": [{"type": "web_search"}], "text": {"format": {"type": "json_schema", "name": "t", "schema": schema}}});
    let read = Api::Responses.ask(&world, with(Api::Responses.question(CLAUDE, true), fields)).await;
    assert_eq!(read.text, r#"{"tide":"high"}"#);
}

#[tokio::test(start_paused = true)]
async fn a_name_that_providers_forbid_is_mapped_both_ways() {
    let (world, api) = (World::new(), Api::Chat);
    world.fake.respond_with(|request| Reply::new().call(request.function_names()[1], json!({})));
    let read = api.ask(&world, with(api.question(CLAUDE, true), api.tools(&["files_read", "files.read"], false))).await;
    assert_eq!((&*read.calls[0].1, &world.sent()["tools"][1]["name"]), ("files.read", &json!("files_read_2")));
}

#[tokio::test(start_paused = true)]
async fn a_client_can_take_more_steps_than_an_agent_may() {
    let (world, api, mut history) = (World::new(), Api::Chat, vec![user("Go on for long.")]);
    world.fake.respond_with(|_| Reply::new().call("weather", json!({"city": 7})));
    let forced = with(api.tools(&["weather"], false), json!({"tool_choice": "required"}));
    for _ in 0..25 {
        let read = api.ask(&world, with(api.body(GEMINI, &history, false), forced.clone())).await;
        assert_eq!(read.calls.len(), 1, "a call that does not fit its schema is the client's to judge");
        history.extend([read.entries.clone(), api.results(&read, "Sunny")].concat());
    }
    assert_eq!(world.sent()["toolConfig"]["functionCallingConfig"]["mode"], "ANY");
}

#[tokio::test(start_paused = true)]
async fn a_search_that_nothing_can_serve_is_left_out_only_among_other_tools() {
    let (world, api) = (World::new(), Api::Responses);
    world.fake.respond_with(|_| Reply::say("Hi."));
    let ask = async |model, fields: Value| world.post(api.path(), with(api.question(model, false), fields)).await;

    assert_eq!(ask(OLLAMA, api.tools(&["weather"], true)).await.header("x-outboard-dropped"), "web_search");
    let restricted = json!({"tools": [{"type": "web_search", "filters": {"allowed_domains": ["example.com"]}}]});
    assert_eq!(ask(CLAUDE, restricted.clone()).await.status, 200);
    assert_eq!(world.sent()["tools"][0]["allowed_domains"], json!(["example.com"]));

    let forced = with(api.tools(&["weather"], true), json!({"tool_choice": {"type": "web_search"}}));
    for (model, fields) in [(OLLAMA, api.tools(&[], true)), (OLLAMA, forced), (GEMINI, restricted)] {
        let got = ask(model, fields).await;
        assert!(
            got.status == 400
                && got.message().contains("needs `web_search`")
                && got.message().contains("`presets.web_search`"),
            "{}",
            got.text
        );
    }
    assert_eq!(world.fake.requests().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn what_cannot_be_honoured_is_named_and_nothing_is_sent() {
    let world = World::new();
    let by_url =
        json!([{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "http://127.0.0.1:1/a.png"}}]}]);
    for (api, fields, name) in [
        (Api::Chat, json!({"n": 2}), "`n`"),
        (Api::Chat, json!({"logit_bias": {"1": 5}}), "`logit_bias`"),
        (Api::Chat, json!({"messages": by_url}), "`messages[0].content[0].image_url.url`"),
        (Api::Chat, json!({"messages": [user("Hi"), {"role": "assistant", "content": "Well,"}]}), "`messages`"),
        (Api::Responses, json!({"tools": [{"type": "file_search", "vector_store_ids": ["vs_1"]}]}), "`tools[0]`"),
        (Api::Responses, json!({"conversation": "conv_1"}), "`conversation`"),
        (
            Api::Messages,
            json!({"mcp_servers": [{"type": "url", "url": "https://example.com", "name": "a"}]}),
            "`mcp_servers`",
        ),
        (Api::Messages, json!({"tools": [{"type": "bash_20250124", "name": "bash"}]}), "`tools[0]`"),
    ] {
        let got = world.post(api.path(), with(api.question(GEMINI, false), fields)).await;
        assert!(got.status == 400 && got.message().starts_with(name), "{}", got.text);
    }
    assert_eq!((world.fake.requests().len(), world.sessions().await.len()), (0, 0));
}

#[tokio::test(start_paused = true)]
async fn a_response_that_is_cut_short_says_why() {
    for (api, cap, filter) in [
        (Api::Messages, "max_tokens", "refusal"),
        (Api::Responses, "incomplete", "incomplete"),
        (Api::Chat, "length", "content_filter"),
    ] {
        let world = World::new();
        world.fake.script([Reply::say("So").stop(Stop::MaxTokens), Reply::say("No").stop(Stop::Refusal)]);
        for reason in [cap, filter] {
            assert_eq!(api.ask(&world, api.question(GEMINI, true)).await.reason, reason);
        }
    }
}
