//! Against software that we did not write: the official reference server and the reference Standard Webhooks library.
//!
//! `.ci/mcp` installs both from npm and runs these, with `OUTBOARD_TEST_MCP` set to the folder that has them.

use std::process::Stdio;

use outboard::{Command, McpServer};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};

use super::{SECRET, Server, agent, call};
use crate::harness::*;

const EVERYTHING: &str = "node_modules/@modelcontextprotocol/server-everything/dist";

fn folder() -> String {
    std::env::var("OUTBOARD_TEST_MCP").expect("run .ci/mcp")
}

/// Runs an ES module in the folder.
fn node(script: &str) -> tokio::process::Command {
    let mut node = tokio::process::Command::new("node");
    node.args(["--input-type=module", "--eval", script]).current_dir(folder()).kill_on_drop(true);
    node
}

async fn exercise(world: &World, server: McpServer) -> outboard::Agent {
    let agent = agent(world, server).build().unwrap();
    assert_eq!(call(world, &agent, "echo", json!({"message": "日本"})).await["output"], "Echo: 日本");
    assert_eq!(call(world, &agent, "get-sum", json!({"a": 2, "b": 40})).await["output"], "The sum of 2 and 40 is 42.");
    call(world, &agent, "get-tiny-image", json!({})).await;
    assert!(world.last_request().raw().contains(r#""media_type":"image/png""#));
    agent
}

#[tokio::test]
#[ignore = "needs Node and npm: run .ci/mcp"]
async fn the_reference_server_works_over_stdio() {
    let command = Command::new(["node", &format!("{EVERYTHING}/index.js"), "stdio"]).dir(folder());
    exercise(&World::new(), McpServer::stdio(command)).await;
}

#[tokio::test]
#[ignore = "needs Node and npm: run .ci/mcp"]
async fn the_reference_server_works_over_http_until_it_is_killed() {
    // By itself it would listen on every interface, at a fixed port.
    let script = format!(
        "import {{ Server }} from 'node:net';
         const listen = Server.prototype.listen;
         Server.prototype.listen = function () {{
           return listen.call(this, 0, '127.0.0.1', () => console.log(`port ${{this.address().port}}`));
         }};
         await import('./{EVERYTHING}/transports/streamableHttp.js');"
    );
    let mut server = node(&script).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut lines = BufReader::new(server.stdout.take().unwrap()).lines();
    let url = loop {
        if let Some(port) = lines.next_line().await.unwrap().unwrap().strip_prefix("port ") {
            break format!("http://127.0.0.1:{port}/mcp?key=synthetic");
        }
    };
    let world = World::new();
    let agent = exercise(&world, McpServer::http(url).signing_secret(SECRET)).await;

    server.kill().await.unwrap();

    let failed = call(&world, &agent, "echo", json!({"message": "Anyone?"})).await;
    assert!(failed["errorKind"] == "failed" && !failed.to_string().contains("synthetic"), "{failed}");
}

#[tokio::test]
#[ignore = "needs Node and npm: run .ci/mcp"]
async fn the_reference_library_verifies_our_signatures_and_refuses_another_secret() {
    let (world, server) = (World::new(), Server::start().await);
    let agent = agent(&world, McpServer::http(server.url()).signing_secret(SECRET)).build().unwrap();
    call(&world, &agent, "text_echo", json!({"text": "日本"})).await;
    let requests = server.seen().into_iter().map(|request| {
        let headers = request.headers.iter().map(|(name, value)| (name.as_str(), value.to_str().unwrap()));
        json!([request.body, headers.collect::<Value>()])
    });
    let requests = requests.collect::<Value>();

    for (secret, verifies) in [(SECRET, true), ("whsec_YW5vdGhlci1zeW50aGV0aWMtc2VjcmV0", false)] {
        let script = format!(
            "import {{ Webhook }} from 'standardwebhooks';
             for (const [body, headers] of {requests}) new Webhook('{secret}').verify(body, headers);"
        );
        let output = node(&script).output().await.unwrap();
        assert_eq!(output.status.success(), verifies, "{}", String::from_utf8_lossy(&output.stderr));
    }
}
