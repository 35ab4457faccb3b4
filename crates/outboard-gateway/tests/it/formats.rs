//! Export and import in the vendors' formats.

use outboard::{Agent, Attachment, Conversation, ErrorKind, Input, ProviderTool, Tool};
use outboard_gateway::Format;
use outboard_testkit::{Fake, Reply};
use serde_json::{Value, json};

use crate::{
    client::{Api, user},
    harness::{CLAUDE, GEMINI, GPT, PAGE, PROVIDER_KEY, with},
};

const FORMATS: [(Format, Api, &str); 3] = [
    (Format::Messages, Api::Messages, "claude-opus-5"),
    (Format::Responses, Api::Responses, "gpt-5.6"),
    (Format::Chat, Api::Chat, "gpt-5.6"),
];

async fn conversation(fake: &Fake, model: &str) -> Conversation {
    let searched = Reply::new().thinking("Hmm.").search("tides", &[PAGE]).cited("High.", PAGE.0, PAGE.1);
    fake.script([searched.call("weather", json!({"city": "Oslo"})), Reply::say("And sunny.")]);
    let weather = Tool::new("weather", "", |_: Value| async { Ok::<_, String>("Sunny") });
    let model = outboard::Model::new(model).base_url(fake.url()).api_key(PROVIDER_KEY).transport(fake.transport());
    let agent = Agent::builder().model(model).tool(ProviderTool::preset("web_search")).tool(weather).build().unwrap();
    agent.run(Input::new("Tides?").file(Attachment::new("port.txt", "Oslo"))).await.unwrap().conversation()
}

#[tokio::test(start_paused = true)]
async fn an_export_is_a_history_that_the_vendor_accepts_and_that_reads_back() {
    for ((format, api, name), model) in
        FORMATS.into_iter().flat_map(|format| [CLAUDE, GPT, GEMINI].map(|model| (format, model)))
    {
        let fake = Fake::new();
        let exported = format.write(&conversation(&fake, model).await);
        let mut history = exported.to_value().as_object().unwrap().values().next().unwrap().as_array().unwrap().clone();
        history.push(user("Thanks."));

        let body = with(api.body(name, &history, false), api.tools(&["weather"], api != Api::Chat));
        let request = axum::http::Request::post(api.path()).header("anthropic-version", "2023-06-01");
        let request = match api {
            Api::Messages => request.header("x-api-key", PROVIDER_KEY),
            _ => request.header("authorization", format!("Bearer {PROVIDER_KEY}")),
        };
        fake.push(Reply::say("Welcome.")).handle(request.body(body.to_string().into()).unwrap()).await;
        assert!(fake.rejections().is_empty(), "{format:?} of {model}: {:?}", fake.rejections());
        assert_eq!(exported.get().contains("encrypted_content"), model.ends_with(name) && api != Api::Chat);

        let read = serde_json::to_string(&format.read(exported.get()).unwrap().conversation).unwrap();
        assert!(
            ["Tides?", "port.txt", PAGE.0, "Oslo", "Sunny", "And sunny."].iter().all(|it| read.contains(it)),
            "{format:?}: {read}"
        );
    }
}

#[test]
fn an_import_tells_of_the_system_prompt_and_names_what_is_wrong() {
    let imported = Format::Chat
        .read(r#"[{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]"#)
        .unwrap();
    assert_eq!((imported.system.as_deref(), imported.conversation.messages.len()), (Some("Be brief."), 1));

    for (json, why) in [
        ("{", "not valid JSON"),
        (r#"{"messages": []}"#, "`input` is required"),
        (r#"[{"role": "user"}]"#, "`input[0].content`"),
    ] {
        let error = Format::Responses.read(json).unwrap_err();
        assert!(error.kind() == ErrorKind::Usage && error.to_string().contains(why), "{error}");
    }
}
