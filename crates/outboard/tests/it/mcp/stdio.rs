//! A server that is a child process.

use outboard::{Command, McpServer};
use serde_json::json;
use tokio::{io::AsyncReadExt, net::unix::pipe};

use super::{agent, call};
use crate::{
    child::{is_child, rerun},
    harness::*,
};

/// A server whose tool `show` prints some variables and whose tool `die` exits.
const SERVER: &str = r#"
while read -r line; do
  id=${line#*'"id":'}; id=${id%%[,\}]*}
  case $line in
    *'"initialize"'*) reply='"result":{"protocolVersion":"2025-06-18","capabilities":{},"serverInfo":{"name":"sh","version":"1"}}' ;;
    *'"tools/list"'*) reply='"result":{"tools":[{"name":"show","inputSchema":{}},{"name":"die","inputSchema":{}}]}' ;;
    *'"show"'*) reply='"result":{"content":[{"type":"text","text":"'"$OPENAI_API_KEY,$SHOP_SECRET,$SHOP,$ADDED"'"}]}' ;;
    *'"die"'*) exit 1 ;;
    *'"id":'*) reply='"error":{"code":-32601,"message":"Method not found"}' ;;
    *) continue ;;
  esac
  echo '{"jsonrpc":"2.0","id":'"$id,$reply}"
done"#;

fn shell(script: &str) -> Command {
    Command::new(["sh", "-c", script])
}

#[tokio::test]
async fn its_environment_lacks_provider_keys_and_the_agents_secrets() {
    if !is_child() {
        let secret = super::SECRET.as_ref();
        return rerun(&[("OPENAI_API_KEY", KEY.as_ref()), ("SHOP_SECRET", secret), ("SHOP", "north".as_ref())]).await;
    }
    let (world, other) = (World::new(), super::Server::start().await);
    let other = McpServer::http(other.url()).signing_secret_env("SHOP_SECRET");
    let agent = agent(&world, McpServer::stdio(shell(SERVER).env("ADDED", "yes"))).tool(other).build().unwrap();

    assert_eq!(call(&world, &agent, "show", json!({})).await["output"], ",,north,yes");
}

#[tokio::test]
async fn one_that_dies_gives_a_tool_error_and_is_started_again() {
    let world = World::new();
    let agent = agent(&world, McpServer::stdio(shell(SERVER))).build().unwrap();

    let died = call(&world, &agent, "die", json!({})).await;

    assert_eq!(died["output"], "the MCP server run by the command `sh` failed: it closed the connection");
    assert_eq!(call(&world, &agent, "show", json!({})).await["isError"], false);
}

#[tokio::test]
async fn one_that_cannot_start_says_why() {
    let world = World::new();
    for (command, why) in
        [(shell("echo 'no config file' >&2"), "no config file"), (Command::new(["./absent"]), "No such file")]
    {
        let run = world.say(&agent(&world, McpServer::stdio(command)).build().unwrap(), "Hi").await;

        assert!(run.error.as_ref().unwrap().to_string().contains(why), "{:?}", run.error);
    }
}

#[tokio::test(start_paused = true)]
async fn one_that_never_answers_is_given_up() {
    let world = World::new();

    let run = world.say(&agent(&world, McpServer::stdio(shell("cat >/dev/null; :"))).build().unwrap(), "Hi").await;

    assert!(run.error.unwrap().to_string().contains("did not list its tools within 60s"));
}

#[tokio::test]
async fn nothing_that_it_started_outlives_the_agent() {
    let (world, folder) = (World::new(), tempfile::tempdir().unwrap());
    let fifo = folder.path().join("fifo");
    assert!(std::process::Command::new("mkfifo").arg(&fifo).status().unwrap().success());
    let mut held = pipe::OpenOptions::new().open_receiver(&fifo).unwrap();
    let command = shell(&format!("exec 3>fifo; echo started >&3; tail -f /dev/null & {SERVER}")).dir(folder.path());
    let agent = agent(&world, McpServer::stdio(command)).build().unwrap();
    call(&world, &agent, "show", json!({})).await;

    drop(agent);

    // The pipe ends only when the last process that holds it has.
    let mut written = String::new();
    held.read_to_string(&mut written).await.unwrap();
    assert_eq!(written, "started\n");
}
