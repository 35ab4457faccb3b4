//! The next request loses nothing, and a conversation is stored once.

use axum::http::Method;
use outboard::SessionLog;
use outboard_testkit::Reply;
use serde_json::{Value, json};

use crate::{
    client::{APIS, Api, Read, user},
    harness::{CLAUDE, GEMINI, GPT, INTERACTIONS, PAGE, World, request, with},
};

const LONG: &str = "The tide is high at noon, and low again six hours later. That holds for all of this week, and for most of the next one too.";

async fn searched(world: &World, api: Api, model: &str) -> Read {
    world
        .fake
        .push(Reply::new().thinking("Hmm.").search("tides", &[PAGE]).cited(LONG, PAGE.0, PAGE.1))
        .respond_with(|_| Reply::say("Yes."));
    api.ask(world, with(api.question(model, true), api.tools(&[], true))).await
}

fn follow_up(api: Api, model: &str, answer: Vec<Value>) -> Value {
    with(api.body(model, &[vec![user("Hello?")], answer, vec![user("Really?")]].concat(), false), api.tools(&[], true))
}

/// Whether the provider was sent opaque state of its own.
fn has_state(world: &World) -> bool {
    let sent = world.sent().to_string();
    [r#""encrypted_content":"#, "thoughtSignature", r#""type":"google_search_call""#]
        .iter()
        .any(|key| sent.contains(key))
}

#[tokio::test(start_paused = true)]
async fn a_provider_gets_its_blocks_back_on_another_replica_whatever_the_client_kept() {
    for (api, model) in APIS.into_iter().flat_map(|api| [CLAUDE, GPT, GEMINI, INTERACTIONS].map(|model| (api, model))) {
        let world = World::new();
        let read = searched(&world, api, model).await;
        assert_eq!(read.urls, [PAGE.0]);
        for answer in [read.entries.clone(), api.bare(&format!("\n{}", read.text), &read)] {
            api.ask(&world.replica(), follow_up(api, model, answer)).await;
            assert!(has_state(&world), "{api:?} on {model}: {}", world.sent());
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_edited_answer_a_lost_record_and_another_tenant_get_only_text() {
    for api in APIS {
        let world = World::new();
        let read = searched(&world, api, CLAUDE).await;
        api.ask(&world, follow_up(api, CLAUDE, api.bare("The tide is low.", &read))).await;
        assert!(!has_state(&world) && world.sent().to_string().contains("The tide is low."));

        let body = follow_up(api, CLAUDE, api.bare(&read.text, &read));
        assert_eq!(world.send(request(Method::POST, api.path(), "b", &body)).await.status, 200);
        assert!(!has_state(&world));

        world.records.0.lock().unwrap().clear();
        api.ask(&world, body).await;
        assert!(!has_state(&world) && world.sent().to_string().contains(LONG));
    }
}

#[tokio::test(start_paused = true)]
async fn a_short_answer_brings_back_nothing_of_another_conversation() {
    let (world, api) = (World::new(), Api::Chat);
    world.fake.push(Reply::new().thinking("Ada's balance is 7.").text("Done.")).respond_with(|_| Reply::say("Yes."));
    let system = |name: &str| json!({"role": "system", "content": format!("You serve {name}.")});
    api.ask(&world, api.body(CLAUDE, &[system("Ada"), user("Go.")], false)).await;
    for (name, knows) in [("Bob", false), ("Ada", true)] {
        let history = [system(name), user("Go."), json!({"role": "assistant", "content": "Done."}), user("Sure?")];
        api.ask(&world, api.body(CLAUDE, &history, false)).await;
        assert_eq!(world.sent().to_string().contains("balance"), knows);
    }
}

#[tokio::test(start_paused = true)]
async fn a_vendor_is_sent_nothing_that_we_wrote_in_its_form() {
    for (api, own) in [(Api::Messages, CLAUDE), (Api::Responses, GPT)] {
        let world = World::new();
        let read = searched(&world, api, GEMINI).await;
        world.records.0.lock().unwrap().clear();
        api.ask(&world, follow_up(api, own, read.entries)).await;
        assert!(world.sent().to_string().contains(PAGE.0) && world.sent().to_string().contains(LONG));
    }
}

#[tokio::test(start_paused = true)]
async fn a_container_comes_back_to_its_own_tenant_only_and_may_expire() {
    let (world, api) = (World::new(), Api::Messages);
    let tools = json!({"tools": [{"type": "code_execution_20250825", "name": "code_execution"}]});
    world.fake.push(Reply::new().code("ls", "a.txt").text("One file.")).respond_with(|_| Reply::say("Yes."));
    let first = world.post(api.path(), with(api.question(CLAUDE, false), tools.clone())).await;
    let container = first.json()["container"]["id"].clone();
    let body = with(follow_up(api, CLAUDE, api.read(&first).entries), tools.clone());
    api.ask(&world, body.clone()).await;
    assert_eq!(world.sent()["container"], container);

    let theft = with(with(api.question(CLAUDE, false), tools), json!({"container": container})).to_string();
    for theft in [theft.replace(r#":"container_"#, r#":"\u0063ontainer_"#), theft] {
        assert_eq!(world.send(request(Method::POST, api.path(), "b", theft)).await.status, 400);
    }
    assert_eq!(world.fake.requests().len(), 2);

    world.fake.expire_containers();
    assert_eq!(api.ask(&world, body).await.text, "Yes.");
}

#[tokio::test(start_paused = true)]
async fn the_store_grows_with_what_is_new() {
    for (api, model) in APIS.into_iter().flat_map(|api| [(api, CLAUDE), (api, GPT)]) {
        let (world, mut history) = (World::new(), vec![user(&"A long start. ".repeat(10_000))]);
        world.fake.respond_with(|_| Reply::say("Noted."));
        let mut sizes = Vec::new();
        for turn in 0..6 {
            let mut body = with(api.body(model, &history, turn % 2 == 0), api.tools(&["weather"], false));
            body.as_object_mut().unwrap().remove("store");
            history.extend([api.ask(&world, body).await.entries, vec![user(&format!("Turn {turn}"))]].concat());
            sizes.push(world.stored_bytes().await);
        }
        assert!(sizes.windows(2).all(|pair| pair[1] - pair[0] < 5_000), "{api:?} on {model}: {sizes:?}");
        assert_eq!(Vec::from_iter(world.sessions().await.iter().map(|session| session.turns)), [6]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_retry_and_a_new_answer_stay_in_the_session_and_a_branch_starts_its_own() {
    let (world, api) = (World::new(), Api::Chat);
    let down = || Reply::error(529, "Overloaded");
    world.fake.script([
        Reply::say("One."),
        down(),
        down(),
        down(),
        Reply::say("Two."),
        Reply::say("Deux."),
        Reply::say("Other."),
    ]);
    let start = [vec![user("Hello?")], api.ask(&world, api.question(CLAUDE, false)).await.entries].concat();
    let ask = async |question| {
        world.post(api.path(), api.body(CLAUDE, &[&start[..], &[user(question)]].concat(), false)).await
    };
    let texts = async |id: &str| {
        Vec::from_iter(SessionLog::new(&world.store, id).export().await.unwrap().messages.iter().map(|it| it.text()))
    };

    let (failed, retried, again, branch) =
        (ask("Next?").await, ask("Next?").await, ask("Next?").await, ask("Else?").await);
    assert_eq!([failed.status, retried.status], [503, 200]);
    let session = again.header("x-outboard-session");
    let [stored, other] =
        &[session, branch.header("x-outboard-session")].map(|id| outboard::store::tenant_session_id("a", id));
    assert_eq!(texts(stored).await, ["Hello?", "One.", "Next?", "Deux."]);
    assert_eq!(texts(other).await, ["Else?", "Other."]);
    assert_eq!(world.store.info(other).await.unwrap().unwrap().metadata["continues"], session);
    assert_eq!((world.sessions().await.len(), world.ledger().await.len()), (2, 7));
}

#[tokio::test(start_paused = true)]
async fn a_container_that_a_translated_request_made_is_refused_to_other_tenants() {
    let world = World::new();
    world.fake.push(Reply::new().code("print(1)", "1").text("One."));
    let tools = json!([{"type": "code_interpreter", "container": {"type": "auto"}}]);
    world.post("/v1/responses", json!({"model": CLAUDE, "input": "Count.", "tools": tools})).await;
    let events = json!(world.store.events(&world.sessions().await[0].id, 0).await.unwrap()).to_string();
    let container = events.split('"').find(|word| word.starts_with("container_")).unwrap();

    let messages = json!([{"role": "user", "content": "What is in it?"}]);
    let theft = json!({"model": CLAUDE, "max_tokens": 100, "messages": messages, "container": container});
    let got = world.send(request(Method::POST, "/v1/messages", "b", theft)).await;

    assert_eq!((got.status, world.fake.requests().len()), (400, 1));
}
