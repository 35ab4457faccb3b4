//! `--system`, `--schema`, `--max-cost`, `-o` and `--parts`.

use outboard_testkit::Reply;
use serde_json::json;

use crate::scene::Scene;

const SCHEMA: &str = r#"{"type":"object","properties":{"year":{"type":"integer"}},"required":["year"]}"#;

#[tokio::test]
async fn options_last_for_one_turn_of_run_and_every_turn_of_chat() {
    let scene = Scene::new(json!({})).await;
    scene.agent(json!({"system": "Be kind.", "model": scene.model("claude-haiku-4-5")}));
    scene.fake.respond_with(|_| Reply::say("Noted."));
    let flags = "--system Be~brief. -o temperature=.5 -o maxTokens=300 -o stop=END -o stop=7 -o user=42";
    scene.run(&format!("run -a agent.json -s s {flags} Hi")).await.exits(0);
    scene.run("run -s s Again").await.exits(0);
    scene.feed("chat -s s --system Be~brief.", b"One\nTwo\n").await.exits(0);

    let requests = scene.fake.requests();
    let sent = ["temperature", "max_tokens", "stop_sequences", "metadata"].map(|key| &requests[0].body()[key]);
    assert_eq!(json!(sent), json!([0.5, 300, ["END", "7"], {"user_id": "42"}]));
    assert!(requests[1].body()["temperature"].is_null());
    let is_brief: Vec<_> = requests.iter().map(|request| request.raw().contains("Be brief.")).collect();
    assert_eq!(is_brief, [true, false, true, true]);
}

#[tokio::test]
async fn a_schema_comes_inline_or_from_a_file_and_resume_has_it() {
    let scene = Scene::new(json!({})).await;
    scene.write("year.json", &format!("\u{feff}{SCHEMA}\r\n"));
    scene.fake.push(Reply::error(529, "Overloaded")).respond_with(|_| Reply::say(r#"{"year": 2015}"#));
    scene.run(&format!("run -a agent.json -s s --system Be~brief. --schema {SCHEMA} When?")).await.exits(1);
    for line in ["resume -s s", "run -s s --schema year.json When?", "retry -s s"] {
        assert_eq!(scene.run(line).await.exits(0).stdout, "{\"year\":2015}\n", "{line}");
    }
    assert!(scene.fake.requests()[1].raw().contains("Be brief."));
    assert_eq!(scene.run("run -s s When?").await.exits(0).stdout, "{\"year\": 2015}\n");
}

#[tokio::test]
async fn retry_changes_only_the_options_that_it_is_given() {
    let scene = Scene::new(json!({})).await;
    scene.fake.respond_with(|_| Reply::say("Noted."));
    scene.run("run -a agent.json -s s --system Be~brief. -o user=ada -o maxTokens=300 Hi").await.exits(0);
    scene.run("retry -s s -o maxTokens=900").await.exits(0);
    let expected = json!({"system": "Be brief.", "settings": {"user": "ada", "maxTokens": 900}});
    assert_eq!(scene.log().await.field("user.message", "options")[1], expected);
    assert_eq!(scene.fake.requests()[1].body()["max_tokens"], 900);
}

#[tokio::test]
async fn a_budget_that_is_too_small_stops_the_turn_before_anything_is_sent() {
    let scene = Scene::new(json!({})).await;
    scene.run("run -a agent.json --max-cost 0.0000001 Hi").await.exits(1).tells("limit: ");
    assert!(scene.fake.requests().is_empty());
}

#[tokio::test]
async fn a_bad_option_is_named_and_nothing_is_sent_or_stored() {
    let scene = Scene::new(json!({})).await;
    scene.write("broken.json", "{");
    for (flags, cause) in [
        ("-o temprature=1", "a similar value exists: 'temperature'"),
        ("-o max_tokens=1", "a similar value exists: 'maxTokens'"),
        ("-o effort", "NAME=VALUE"),
        ("-o effort=huge", "-o effort=huge: "),
        ("-o maxTokens=many", "-o maxTokens=many: the value must be a whole number"),
        ("-o temperature=0,5", "must be a number, such as 0.5"),
        ("-o topP=7", "topP"),
        ("-o toolChoice=absent", "absent"),
        ("--max-cost cheap", "--max-cost"),
        ("--schema absent.json", "cannot read absent.json"),
        ("--schema broken.json", "broken.json is not valid JSON"),
        (r#"--schema {"type":7}"#, "schema"),
        ("--parts", "--json"),
    ] {
        scene.run(&format!("run -a agent.json {flags} Hi")).await.exits(2).tells(cause);
    }
    assert!(scene.fake.requests().is_empty());
    assert_eq!(scene.run("sessions --json").await.stdout, "");
}

#[tokio::test]
async fn part_events_are_printed_only_when_asked_for() {
    let scene = Scene::new(json!({})).await;
    scene.fake.respond_with(|_| Reply::say("Hello."));
    for (flag, expected) in [("--json", false), ("--json --parts", true)] {
        let events = scene.run(&format!("run -a agent.json {flag} Hi")).await.exits(0).events();
        assert_eq!(events.iter().any(|event| event["type"].as_str().unwrap().starts_with("part.")), expected);
    }
}
