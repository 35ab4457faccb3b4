//! A question with no command, `models`, `init`, attachments by URL and `--no-store`.

use axum::{Router, http::header::CONTENT_TYPE, response::Redirect, routing::get};
use outboard_testkit::Reply;
use serde_json::json;
use tokio::net::TcpListener;

use crate::scene::{KEY, Run, Scene};

#[tokio::test]
async fn a_question_needs_no_command_and_a_mistyped_command_is_not_sent() {
    let scene = Scene::new(json!({})).await;
    scene.run("What~now?").await.exits(2).tells("default `model`");
    scene.write(
        ".config/outboard/config.yaml",
        &json!({"model": "own", "models": {"own": scene.model("claude-opus-5")}}).to_string(),
    );
    scene.fake.respond_with(|_| Reply::say("Yes."));
    for line in ["Is~it~raining", "Why?", "-c And", "Go~on -a agent.json", "-s demo Hello"] {
        scene.run(line).await.exits(0).prints("Yes.");
    }
    scene.run("sesions").await.exits(2).tells("sessions");
    scene.run("--store other.db sessions").await.exits(2);
    scene.run("--help").await.exits(0).prints("Commands:");
    assert_eq!(scene.fake.requests().len(), 5);
}

#[tokio::test]
async fn models_are_listed_for_the_keys_that_are_set() {
    let scene = Scene::new(json!({})).await;
    scene.run("models").await.exits(0).prints("ANTHROPIC_API_KEY").tells("Set a provider's key");
    scene.write(
        ".config/outboard/config.yaml",
        "models: {smart: [claude-opus-5, gpt-5.6]}\nproviders: {anthropic: {apiKeyEnv: TEST_KEY}}",
    );
    let shown = scene.run("models").await.exits(0).prints("smart → anthropic/claude-opus-5, openai/gpt-5.6").stdout;
    let line = |start: &str| {
        Vec::from_iter(shown.lines().find(|line| line.starts_with(start)).unwrap().split_whitespace()).join(" ")
    };
    assert_eq!(
        line("anthropic/claude-opus-5 "),
        "anthropic/claude-opus-5 1,000,000 $5.00 $25.00 web_search, web_fetch, code_execution"
    );
    assert_eq!([line("anthropic "), line("openai ")], ["anthropic set TEST_KEY", "openai not set OPENAI_API_KEY"]);
    assert!(!shown.contains(KEY) && !shown.contains("\nopenai/"));

    let found = scene.run("models openai/GPT-5.6-luna --json").await.exits(0).events().remove(0);
    let own = found["models"].as_array().unwrap().iter().find(|model| model["id"] == "openai/gpt-5.6-luna").unwrap();
    assert_eq!(own["hostedTools"], json!(["web_search", "code_execution"]));
    assert!(scene.fake.requests().is_empty());
}

#[tokio::test]
async fn init_writes_a_file_that_is_valid_with_and_without_its_comments_and_overwrites_nothing() {
    let scene = Scene::new(json!({})).await;
    scene.run("init").await.exits(0).tells("outboard check agent.yaml");
    scene.run("check agent.yaml").await.exits(0).prints("anthropic/claude-opus-5").prints("web_search");
    let used =
        |line: &str| if line.trim_start().starts_with("##") { line.to_owned() } else { line.replacen('#', "", 1) };
    let whole = Vec::from_iter(scene.read("agent.yaml").lines().map(used)).join("\n");
    scene.write("agent.yaml", &whole);
    scene.run("check agent.yaml").await.exits(0).prints("2. openai/gpt-5.6").prints("code_execution");

    scene.run("init").await.exits(2).tells("exists already");
    assert_eq!(scene.read("agent.yaml"), whole);
    scene.run("init local.yaml -m ollama/qwen3:8b").await.exits(0);
    scene.run("check local.yaml").await.exits(0).prints("ollama/qwen3:8b");
}

#[tokio::test]
async fn an_attachment_can_be_a_url() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let site = Router::new()
        .route("/note", get(async || ([(CONTENT_TYPE, "text/plain; charset=utf-8")], "The code is 4711.")))
        .route("/moved.txt", get(async || Redirect::temporary("/note")))
        .route("/huge", get(async || vec![0_u8; (64 << 20) + 1]));
    tokio::spawn(axum::serve(listener, site).into_future());
    let scene = Scene::new(json!({})).await;
    scene.fake.respond_with(|_| Reply::say("Read."));

    scene.run(&format!("run -a agent.json -s s -f {url}/moved.txt?token=hush Read")).await.exits(0);
    let log = scene.log().await;
    assert!(log.field("user.message", "files")[0][0]["name"] == "moved.txt" && !log.stdout.contains("hush"));
    scene.feed("chat -a agent.json", format!("/file {url}/note\nRead\n").as_bytes()).await.exits(0);
    assert!(scene.fake.requests().iter().all(|request| request.raw().contains("4711")));

    let missing = scene.run(&format!("run -a agent.json -f {url}/gone?token=hush Read")).await.exits(2).tells("404");
    assert!(!missing.stderr.contains("hush"));
    scene.run(&format!("run -a agent.json -f {url}/huge Read")).await.exits(2).tells("limit of 64 MiB");
    assert_eq!(scene.fake.requests().len(), 2);
}

#[tokio::test]
async fn with_no_store_nothing_is_written_and_no_later_command_is_suggested() {
    let scene = Scene::new(json!({"tools": [{"name": "locate", "description": "Finds.", "runBy": "caller"}]})).await;
    scene.fake.script([Reply::say("Fine."), Reply::new().call("locate", json!({}))]);
    let mut command = scene.command("run -a agent.json --no-store Hi");
    Run::of(command.env("OUTBOARD_STORE", "named.db")).await.exits(0).prints("Fine.");
    let waiting = scene.run("run -a agent.json --no-store Where?").await.exits(3).tells("not stored");
    assert!(!waiting.stderr.contains("outboard resume"));
    assert!(!scene.path("named.db").exists() && !scene.path(".local").exists());
    scene.run("run -a agent.json --no-store -c Hi").await.exits(2);
}
