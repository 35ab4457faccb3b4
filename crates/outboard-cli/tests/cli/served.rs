//! `--via`, and `outboard mcp`.

use std::process::Stdio;

use outboard_testkit::{Reply, SearchService, WebPage};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{Child, ChildStdout},
};

use crate::scene::{KEY, PAGE, Scene, function};

/// Its configuration has Tavily, Ollama and Anthropic on the fake, and gives no preset a way.
async fn scene(agent: Value) -> Scene {
    let scene = Scene::new(agent).await;
    scene.fake.add_pages([WebPage::new(PAGE.0, PAGE.1, "Version 2 is out.")]);
    let config = json!({
        "services": {"tavily": {"baseUrl": scene.fake.search_url(SearchService::Tavily), "apiKeyEnv": "TEST_KEY"}},
        "providers": {"ollama": {"baseUrl": scene.fake.url()}, "anthropic": {"apiKeyEnv": "TEST_KEY"}},
    });
    scene.write(".config/outboard/config.yaml", &config.to_string());
    scene
}

fn searching() -> Reply {
    Reply::new().call("web_search", json!({"query": "rust"}))
}

struct Client {
    server: Child,
    lines: Lines<BufReader<ChildStdout>>,
    requests: u64,
}

impl Client {
    async fn start(scene: &Scene, line: &str) -> Self {
        let mut server = scene.command(line).stdin(Stdio::piped()).stderr(Stdio::inherit()).spawn().unwrap();
        let lines = BufReader::new(server.stdout.take().unwrap()).lines();
        let mut client = Self { server, lines, requests: 0 };
        let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
        assert_eq!(client.ask("initialize", hello).await["result"]["serverInfo"]["name"], "outboard");
        client.write(json!({"jsonrpc": "2.0", "method": "notifications/initialized"})).await;
        client
    }

    async fn write(&mut self, message: Value) {
        self.server.stdin.as_mut().unwrap().write_all(format!("{message}\n").as_bytes()).await.unwrap();
    }

    async fn send(&mut self, method: &str, params: Value) {
        self.requests += 1;
        self.write(json!({"jsonrpc": "2.0", "id": self.requests, "method": method, "params": params})).await;
    }

    async fn ask(&mut self, method: &str, params: Value) -> Value {
        self.send(method, params).await;
        serde_json::from_str(&self.lines.next_line().await.unwrap().unwrap()).unwrap()
    }

    async fn tools(&mut self) -> Value {
        let list = self.ask("tools/list", json!({})).await;
        list["result"]["tools"].as_array().unwrap().iter().map(|tool| tool["name"].clone()).collect()
    }

    /// The result's text, and whether it is an error.
    async fn call(&mut self, name: &str, arguments: Value) -> (String, bool) {
        let result = &self.ask("tools/call", json!({"name": name, "arguments": arguments})).await["result"];
        (result["content"][0]["text"].as_str().unwrap().into(), result["isError"] == true)
    }

    async fn hang_up(mut self) {
        drop(self.server.stdin.take());
        assert!(self.server.wait().await.unwrap().success());
    }
}

#[tokio::test]
async fn via_serves_a_search_and_the_session_remembers_it() {
    let scene = scene(json!({})).await;
    scene.fake.script([searching(), Reply::say("It is out [1]."), searching(), Reply::say("Still.")]);

    scene.run("run -m ollama/qwen3 -T web_search Well?").await.exits(1).tells("via: [native, tavily]");
    let run = scene.run("run -s s -m ollama/qwen3 -T web_search --via tavily Well?").await.exits(0);
    run.prints("It is out[1].").prints(PAGE.0).tells("searching: rust").tells("web_search $0.008");
    scene.run("run -s s Sure?").await.exits(0);

    assert_eq!(scene.log().await.field("tool.call.completed", "via"), ["tavily", "tavily"]);
    assert!(!scene.log().await.stdout.contains(KEY));
    scene.run("show s").await.prints("searched: rust · 1 result · via tavily");
}

#[tokio::test]
async fn check_shows_each_models_way_and_refuses_a_wrong_one() {
    let scene = scene(json!({"fallback": "ollama/qwen3", "tools": ["web_search", "web_fetch"]})).await;

    let check = scene.run("check agent.json --via native,brave,local --json").await.exits(0);

    let models = &serde_json::from_str::<Value>(&check.stdout).unwrap()["models"];
    let ways = [(0, 0), (0, 1), (1, 0), (1, 1)].map(|(model, tool)| models[model]["tools"][tool]["via"].clone());
    assert_eq!(ways, ["native", "native", "brave", "local"]);
    scene.run("check agent.json --via brave").await.prints("BRAVE_API_KEY");
    scene.run("check agent.json --via tavilly").await.exits(2).tells("did you mean `tavily`?");
    scene.run("check -m ollama/qwen3 -T web_search --via local").await.exits(2).tells("serves none of the tools");
}

#[tokio::test]
async fn mcp_offers_each_preset_that_has_a_way() {
    let scene = scene(json!({})).await;
    scene.run("mcp").await.exits(2).tells("--via tavily");
    scene.run("mcp -T code_execution").await.exits(2).tells("has no way to be served");
    scene.fake.push(Reply::new().code("plot()", "drawn").file("chart.png", "image/png", "pixels").text("Saved."));
    let mut client = Client::start(&scene, "mcp --via tavily,anthropic/claude-opus-5 --files out").await;

    assert_eq!(client.tools().await, json!(["web_search", "web_fetch", "code_execution"]));
    let found = client.ask("tools/call", json!({"name": "web_search", "arguments": {"query": "rust"}})).await;
    assert!(found["result"]["content"][0]["text"].as_str().unwrap().contains(PAGE.0));
    assert_eq!(found["result"]["_meta"]["outboard/cost"]["usd"], "0.008");
    assert!(client.call("code_execution", json!({"code": "plot()"})).await.0.contains("out/chart.png"));
    assert_eq!(scene.read("out/chart.png"), "pixels");
    assert!(matches!(client.call("web_search", json!({"q": 1})).await, (text, true) if text.contains("`query`")));
    assert_eq!(client.ask("tools/call", json!({"name": "other"})).await["error"]["code"], -32602);
    client.hang_up().await;
}

#[tokio::test]
async fn mcp_offers_an_agent_whose_sessions_are_stored() {
    let tools = json!(["web_search", function("erase", "echo erased")]);
    let scene = scene(json!({"slug": "scout", "tools": tools, "policies": {"toolCalls": {"ask": ["erase"]}}})).await;
    let answer = Reply::new().search("rust", &[PAGE]).cited("It is out.", PAGE.0, PAGE.1);
    scene.fake.script([answer, Reply::new().call("erase", json!({})), Reply::say("Erased.")]);
    let mut client = Client::start(&scene, "mcp -a agent.json").await;

    assert_eq!(client.tools().await, json!(["scout"]));
    let (text, is_error) = client.call("scout", json!({"message": "Is it out?"})).await;
    assert!(!is_error && text.contains(PAGE.0), "{text}");
    assert!(client.call("scout", json!({"message": "Tell me.", "session": "another"})).await.1);
    let session = text.rsplit(' ').next().unwrap();
    let (text, is_error) = client.call("scout", json!({"message": "Erase it.", "session": session})).await;
    assert!(is_error && scene.fake.requests()[1].raw().contains("Is it out?"));
    client.hang_up().await;

    let command = text.split_once("outboard ").unwrap().1.split_once(" (or").unwrap().0;
    scene.run(command).await.exits(0).prints("Erased.");
}

#[tokio::test]
async fn a_turn_is_stored_as_cancelled_when_the_mcp_client_cancels_it() {
    let scene = scene(json!({"slug": "scout", "tools": [function("wait", "echo > began; exec sleep 600")]})).await;
    scene.fake.push(Reply::new().call("wait", json!({})));
    let began = scene.pipe("began");
    let mut client = Client::start(&scene, "mcp -a agent.json").await;

    client.send("tools/call", json!({"name": "scout", "arguments": {"message": "Wait."}})).await;
    tokio::task::spawn_blocking(|| std::fs::read(began)).await.unwrap().unwrap();
    client.write(json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 2}})).await;
    client.hang_up().await;

    scene.run("sessions").await.prints("cancelled");
}
