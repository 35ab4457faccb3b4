//! `export`, `import`, `fork`, `undo` and `retry`.

use outboard_testkit::Reply;
use serde_json::{Value, json};

use crate::scene::{KEY, PAGE, Run, Scene, function};

const PLAIN: &str = r#"{"messages": [
  {"role": "user", "content": "I am Zoë."},
  {"role": "assistant", "content": "Hello, Zoë."}
]}
"#;

/// The session `s` has two turns, which cost $0.014 and $0.006. Every later answer costs $0.003.
async fn two_turns() -> Scene {
    let scene = Scene::new(json!({"tools": ["web_search", function("look", "echo found")]})).await;
    let searched = Reply::new().thinking("Hm.").search("rust news", &[PAGE]).cited("It is out.", PAGE.0, PAGE.1);
    scene.fake.script([
        searched.usage(1500, 100),
        Reply::new().call("look", json!({"id": 7})).usage(1000, 100),
        Reply::say("Shipped.").usage(1000, 100),
    ]);
    scene.fake.respond_with(|_| Reply::say("Noted.").usage(1000, 100));
    scene.run("run -a agent.json -s s News?").await.exits(0);
    scene.run("run -s s Where?").await.exits(0);
    scene
}

fn last_request(scene: &Scene) -> String {
    assert_eq!(scene.fake.rejections(), []);
    scene.fake.requests().pop().unwrap().raw().to_owned()
}

/// A session's status, turns and cost, as `sessions` lists them.
async fn listed(scene: &Scene, id: &str) -> Value {
    let sessions = scene.run("sessions --json").await.exits(0).events();
    let session = sessions.iter().find(|session| session["id"] == id).unwrap();
    json!([session["status"], session["turns"], session["cost"]["usd"]])
}

#[tokio::test]
async fn an_export_continues_in_another_store_with_the_same_request() {
    let scene = two_turns().await;
    let exported = Run::of(scene.command("export -c").env_remove("TEST_KEY")).await.exits(0).stdout;
    let line = "import - -s s --store other.db -a agent.json --format outboard";
    let imported = scene.feed(line, exported.as_bytes()).await.exits(0);
    assert_eq!(scene.run("export s --store other.db").await.exits(0).stdout, exported);

    scene.run(&imported.hint("To continue it").replace("\"…\"", "More")).await.exits(0);
    let from_import = last_request(&scene);
    scene.run("run -s s More").await.exits(0);
    assert_eq!(from_import, last_request(&scene));

    let shown = scene.run("show s --store other.db").await.exits(0).prints("from an import");
    shown.prints("3 turns · $0.0030").prints("searched: rust news").prints("It is out.[1]").prints("called look");
    scene.run("show s --store other.db --markdown").await.prints("from an import").prints("It is out.[^1]");
}

#[tokio::test]
async fn a_session_goes_on_after_a_trip_through_each_vendors_format() {
    let scene = two_turns().await;
    for format in ["messages", "responses", "chat"] {
        let exported = scene.run(&format!("export s --format {format}")).await.exits(0).stdout;
        let with_system = format!("\u{feff}{}", exported.replacen('{', r#"{"system": "Be brief.", "#, 1));
        let line = format!("import - -s {format} -a agent.json --format {format}");
        scene.feed(&line, with_system.as_bytes()).await.exits(0).tells("system prompt is no part");
        scene.run(&format!("run -s {format} More")).await.exits(0);
        let sent = last_request(&scene);
        assert!(["News?", PAGE.0, "It is out.", "found", "Shipped."].iter().all(|text| sent.contains(text)), "{sent}");
    }
}

#[tokio::test]
async fn a_plain_history_needs_no_agent_and_takes_a_model_later() {
    let scene = Scene::new(json!({})).await;
    scene.write("plain.json", PLAIN);
    scene.write("windows.json", &format!("\u{feff}{}", PLAIN.replace('\n', "\r\n")));
    scene.run("import plain.json -s s").await.exits(0).tells("2 messages").tells("-m PROVIDER/MODEL");
    scene.run("import windows.json -s w -T web_search").await.exits(0);
    assert_eq!(scene.run("export w").await.stdout, scene.run("export s").await.prints("Zoë").stdout);
    assert_eq!(listed(&scene, "s").await, json!(["done", 1, null]));
    scene.run("run -s w Who?").await.exits(2).tells("does not remember a model");

    scene.fake.respond_with(|_| Reply::say("Zoë."));
    for line in ["run -s w -m anthropic/claude-opus-5 Who?", "run -s w Who?"] {
        Run::of(scene.command(line).env("ANTHROPIC_API_KEY", KEY)).await.exits(0);
        assert!(last_request(&scene).contains("Hello, Zoë.") && last_request(&scene).contains("web_search"));
    }
}

#[tokio::test]
async fn a_history_that_ends_in_a_question_is_answered_by_resume() {
    let scene = Scene::new(json!({})).await;
    scene.fake.push(Reply::say("Jane Austen."));
    let imported =
        scene.feed("import - -s s -a agent.json", br#"[{"role":"user","content":"Who wrote Emma?"}]"#).await.exits(0);
    assert_ne!(listed(&scene, "s").await[0], "killed");
    scene.run(imported.hint("To finish its last turn")).await.exits(0).prints("Jane Austen.");
}

#[tokio::test]
async fn bad_usage_names_its_cause_and_changes_nothing() {
    let scene = two_turns().await;
    scene.write("plain.json", PLAIN);
    scene.write("cut.json", &PLAIN[..30]);
    scene.write("part.json", r#"[{"role":"user","content":"a"},{"role":"user","parts":[{"type":"txt"}]}]"#);
    std::fs::write(scene.path("utf16.json"), b"\xff\xfe[\0]\0").unwrap();
    let before = scene.run("sessions --json").await.stdout;
    for (line, cause) in [
        ("import plain.json -s s", "\"s\""),
        ("import absent.json -s t", "cannot read absent.json"),
        ("import cut.json -s t", "cut.json: it is not valid JSON"),
        ("import part.json -s t", "part.json: message 2: part 1: "),
        ("import utf16.json -s t", "utf16.json is not UTF-8"),
        ("import /dev/zero -s t", "larger than the limit"),
        ("import plain.json -s t -m nobody/model", "unknown provider"),
        ("import plain.json -s t --format responses", "`input` is required"),
        ("export s --format xml", "possible values: outboard, messages, responses, chat"),
        ("export absent", "no session \"absent\""),
        ("fork absent -s t", "no session \"absent\""),
        ("fork s -s s", "\"s\""),
        ("undo -s absent", "no session \"absent\""),
        ("undo", "--session"),
        ("retry -s absent", "no session \"absent\""),
        ("retry -s s -o topP=7", "topP"),
    ] {
        assert_eq!(scene.run(line).await.exits(2).tells(cause).stdout, "", "{line}");
    }
    assert_eq!(scene.run("sessions --json").await.stdout, before);
}

#[tokio::test]
async fn a_fork_has_the_first_turns_and_the_agent_and_has_spent_nothing() {
    let scene = two_turns().await;
    scene.run("fork -c -s whole").await.exits(0);
    assert_eq!(scene.run("export whole").await.stdout, scene.run("export s").await.stdout);
    scene.run("fork s -s t --turns 1").await.exits(0);
    assert_eq!(listed(&scene, "t").await, json!(["done", 1, null]));
    scene.run("usage").await.prints("$0.0200\n");
    scene.run("show t").await.exits(0).prints("copied from the session s");

    scene.run("run -s t Instead").await.exits(0);
    assert!(last_request(&scene).contains("News?") && !last_request(&scene).contains("Where?"));
    assert_eq!(listed(&scene, "s").await, json!(["done", 2, "0.02"]));
}

#[tokio::test]
async fn an_undone_turn_leaves_the_conversation_and_stays_in_the_log_and_the_bill() {
    let scene = two_turns().await;
    std::fs::rename(scene.path("agent.json"), scene.path("moved.json")).unwrap();
    scene.run("undo -c").await.exits(0).tells("turn 2");
    assert_eq!(listed(&scene, "s").await, json!(["done", 1, "0.02"]));
    scene.run("run -s s -a moved.json Instead").await.exits(0);

    let shown = scene.run("show s").await.prints("2 turns").prints("↶ taken back: Where?");
    let markdown = scene.run("show s --markdown").await.prints("## Turn 2\n\n> Instead");
    for text in [last_request(&scene), shown.stdout, markdown.stdout, scene.run("export s").await.stdout] {
        assert!(text.contains("It is out.") && !text.contains("Shipped."), "{text}");
    }
    assert_eq!(scene.log().await.prints("Shipped.").field("turn.undone", "turn"), [2]);
    scene.run("usage").await.prints("$0.0230\n");

    scene.run("undo -s s").await.exits(0).tells("turn 3");
    scene.run("undo -s s").await.exits(0).tells("turn 1");
    scene.run("undo -s s").await.exits(2);
    assert_eq!(listed(&scene, "s").await, json!(["new", 0, "0.023"]));
    assert!(!scene.run("show s").await.exits(0).stdout.contains("resume"));
}

#[tokio::test]
async fn retry_asks_the_same_question_of_another_model_without_the_last_answer() {
    let scene = two_turns().await;
    let line = "retry -c -m anthropic/claude-sonnet-5 --system Be~brief.";
    assert_eq!(Run::of(scene.command(line).env("ANTHROPIC_API_KEY", KEY)).await.exits(0).stdout, "Noted.\n");
    let request = scene.fake.requests().pop().unwrap();
    assert_eq!((request.model(), request.last_user_text()), ("claude-sonnet-5", Some("Where?")));
    assert!(request.raw().contains("Be brief.") && !last_request(&scene).contains("Shipped."));
    assert_eq!(listed(&scene, "s").await[1], 2);
}

#[tokio::test]
async fn chat_has_retry_and_undo() {
    let scene = Scene::new(json!({})).await;
    scene.fake.script(["One.", "Two.", "Three."].map(Reply::say));
    let chat = scene.feed("chat -a agent.json -s s", b"First\n/undo\nSecond\n/retry\n").await.exits(0);
    assert_eq!(chat.stdout, "One.\n\nTwo.\n\nThree.\n");
    let exported: outboard::Conversation = serde_json::from_str(&scene.run("export s").await.stdout).unwrap();
    assert_eq!(exported.messages.iter().map(outboard::Message::text).collect::<Vec<_>>(), ["Second", "Three."]);
}
