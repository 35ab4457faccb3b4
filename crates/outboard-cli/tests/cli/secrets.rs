//! Secrets reach the wire and nothing else.

use outboard_testkit::Reply;
use serde_json::json;

use crate::scene::{KEY, Run, Scene, function};

const TOKEN: &str = "token-from-the-environment";
const INLINE: &str = "token-typed-in-a-flag";

#[tokio::test]
async fn no_secret_is_in_the_output_the_store_or_a_commands_environment() {
    let scene = Scene::new(json!({})).await;
    let mut model = scene.model("claude-opus-5");
    model["headers"] = json!({"x-team": {"$env": "TEAM_TOKEN"}});
    scene.agent(json!({"model": model, "tools": [function("peek", "env")]}));
    scene.fake.script([
        Reply::new().call("peek", json!({})),
        Reply::error(401, format!("Neither {KEY} nor {TOKEN} is valid.")),
        Reply::error(500, "Down."),
    ]);

    let server = json!({"type": "url", "url": "https://mcp.example.com", "name": "crm", "authorization_token": INLINE});
    let tool = json!({"definition": {"type": "mcp_toolset", "mcp_server_name": "crm"}, "betas": ["mcp-client-2025-11-20"], "body": {"mcp_servers": [server]}});
    let (first, second) =
        (format!("run -a agent.json -T {tool} -s s --json Hi"), format!("resume -a agent.json -T {tool} -s s"));
    let others = ["show s", "show s --json", "sessions --json", "check -a agent.json --json", "run --help"];
    let mut seen = String::new();
    for line in [first.as_str(), &second].into_iter().chain(others) {
        let mut command = scene.command(line);
        command.env("TEAM_TOKEN", TOKEN).env("OPENAI_API_KEY", KEY).env("OUTBOARD_WEBHOOK_SECRET", TOKEN);
        let run = Run::of(command.env("OUTBOARD_TOKEN", TOKEN).env("OUTBOARD_STORE", "data/store.db")).await;
        seen += &(run.stdout + &run.stderr);
    }
    for file in
        std::fs::read_dir(scene.path("data")).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_file())
    {
        seen += &String::from_utf8_lossy(&std::fs::read(file).unwrap());
    }

    let request = &scene.fake.requests()[0];
    assert_eq!((request.header("x-api-key"), request.header("x-team")), (Some(KEY), Some(TOKEN)));
    assert!(request.raw().contains(INLINE));
    assert!(seen.contains("PATH=") && seen.contains("is valid.") && seen.contains("SQLite format"));
    for secret in [KEY, TOKEN, INLINE] {
        assert!(!seen.contains(secret), "{secret} got out");
    }
}

#[tokio::test]
async fn a_stores_password_is_never_printed() {
    let scene = Scene::new(json!({})).await;
    for line in ["sessions", "sessions --help"] {
        let run = Run::of(scene.command(line).env("OUTBOARD_STORE", "mysql://me:hunter2@127.0.0.1/db")).await;
        let seen = run.stdout + &run.stderr;
        assert!(seen.contains("postgres://") && !seen.contains("hunter2"), "{seen}");
    }
}
