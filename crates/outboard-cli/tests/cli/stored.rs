//! `show`, `sessions` and `usage`.

use outboard::Store;
use outboard_testkit::Reply;
use serde_json::{Value, json};

use crate::{
    databases,
    scene::{PAGE, Scene, function},
};

/// The session `s` has two turns that cost $0.014 and $0.006, and `t`, on another agent and model, one of $0.003.
async fn history() -> Scene {
    let scene = Scene::new(json!({"slug": "news", "tools": ["web_search", function("look", "echo found")]})).await;
    scene.fake.script([
        Reply::new().search("rust news", &[PAGE]).cited("It is out.", PAGE.0, PAGE.1).usage(1500, 100),
        Reply::new().call("look", json!({"id": 7})).usage(1000, 100),
        Reply::new().cited("Still out.", "https://example.com/b", "B").usage(1000, 100),
        Reply::say("Hello.").usage(1000, 100),
    ]);
    scene.run("run -a agent.json -s s Any~<b>news</b>?").await.exits(0);
    scene.run("run -s s And~now?").await.exits(0);
    scene.agent(json!({"slug": "=SUM(1,\"2\")", "model": scene.model("claude-sonnet-5")}));
    scene.run("run -a agent.json -s t Hi").await.exits(0);
    scene
}

#[tokio::test]
async fn a_transcript_has_each_turn_with_its_calls_sources_and_bill() {
    let scene = history().await;
    let expected = "\
s · news · 2 turns · $0.0200

› Any <b>news</b>?

✓ searched: rust news · 1 result

It is out.[1]

[1] Rust News  https://example.com/rust

anthropic/claude-opus-5 · 1,500 tokens in · 100 out · 1 search
about $0.0140 (input $0.0030, output $0.0010, web_search $0.0100)

› And now?

✓ called look: {\"id\":7}
";
    scene.run("show s").await.exits(0).prints(expected);
    scene.run("show").await.exits(0).prints("Hello.");
}

#[tokio::test]
async fn markdown_numbers_its_footnotes_across_turns_and_keeps_a_message_as_text() {
    let run = history().await.run("show s --markdown").await.exits(0);
    run.prints("> Any \\<b\\>news\\</b\\>?\n\n- *searched: rust news*\n\nIt is out.[^1]\n")
        .prints("[^1]: [Rust News](<https://example.com/rust>)")
        .prints("Still out.[^2]");
}

#[tokio::test]
async fn sessions_are_listed_latest_first() {
    let scene = history().await;
    for (line, ids) in [("--json", &["t", "s"][..]), ("--json -n 1", &["t"]), ("--json --slug news", &["s"])] {
        let listed = scene.run(&format!("sessions {line}")).await.exits(0).events();
        assert_eq!(listed.iter().map(|session| &session["id"]).collect::<Vec<_>>(), ids);
    }
    scene.run("sessions").await.exits(0).prints("done        2  $0.0200  Any <b>news</b>?");
}

#[tokio::test]
async fn usage_adds_up_by_each_grouping() {
    let scene = history().await;
    let rows = async |by: &str| {
        let report = scene.run(&format!("usage --json --by {by}")).await.exits(0).events().remove(0);
        let row = |row: &Value| json!([row["key"], row["requests"], row["calls"], row["cost"]["usd"]]);
        (report["rows"].as_array().unwrap().iter().map(row).collect::<Value>(), report["total"]["cost"]["usd"].clone())
    };
    let models = json!([["anthropic/claude-opus-5", 3, 2, "0.02"], ["anthropic/claude-sonnet-5", 1, 0, "0.003"]]);
    assert_eq!(rows("model").await, (models, json!("0.023")));
    assert_eq!(rows("agent").await.0[0], json!(["news", 3, 2, "0.02"]));
    assert_eq!(rows("day").await.1, "0.023");
    assert_eq!(rows("tool").await.0, json!([["web_search", 0, 1, "0.01"], ["look", 0, 1, null]]));
    assert_eq!(rows("day --since 2999-01-01").await.0, json!([]));
    assert_eq!(rows("day --since 9999-12-31").await.0, json!([]));
    assert_eq!(rows("day --since 2020-01-01").await.1, "0.023");

    let run = scene.run("usage --by model").await.exits(0);
    run.prints("3,500     300      2    $0.0100  $0.0200  ████████████████\n")
        .prints("$0.0030  ██▌\n")
        .prints("$0.0230\n");
    scene.run("usage --by agent --csv").await.exits(0).prints("\n\"'=SUM(1,\"\"2\"\")\",1,0,1000,100,");
}

#[tokio::test]
async fn usage_keeps_what_a_deleted_session_cost_and_none_of_its_content() {
    let scene = history().await;
    let usage = async |by: &str| scene.run(&format!("usage --json --by {by}")).await.exits(0).stdout;
    let before = [usage("model").await, usage("tool").await];
    let path = scene.path(".local/share/outboard/sessions.db");
    assert!(Store::open(&path).await.unwrap().delete("s").await.unwrap());
    assert_eq!([usage("model").await, usage("tool").await], before);
    let content = "SELECT count(*) FROM outboard_ledger WHERE usage || cost || coalesce(tool, '') LIKE '%rust%'";
    assert_eq!(databases::number(path.to_str().unwrap(), content).await, 0);

    scene.fake.push(Reply::say("Hello again.").usage(1000, 100));
    scene.run("run -a agent.json -s s Hi").await.exits(0);
    scene.run("usage").await.exits(0).prints("$0.0260\n");
}

#[tokio::test]
async fn usage_never_counts_the_unknown_as_zero() {
    let scene = Scene::new(json!({})).await;
    scene.fake.script([Reply::say("One.").usage(1000, 100), Reply::say("Two.").error_after(4, 529, "Overloaded")]);
    scene.run("run -a agent.json Hi").await.exits(0);
    scene.run("run -a agent.json Hi").await.exits(1);
    scene.run("usage --by agent").await.exits(0).prints("≥$").prints("Not priced: ");
    scene.run("usage --by agent --csv").await.exits(0).prints(",partial,");
}
