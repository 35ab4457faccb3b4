//! A server that is a child process.

use std::path::Path;

use outboard::{Command, Definition, McpServer};
use outboard_testkit::Wire;
use serde_json::json;
use tokio::{io::AsyncReadExt, net::unix::pipe};

use super::{agent, call};
use crate::{
    child::{is_child, rerun},
    harness::*,
};

/// A server whose tool `show` prints its environment and whose tool `die` exits. A case in `$FIRST` comes before its own.
const SERVER: &str = r#"
while read -r line; do
  id=${line#*'"id":'}; id=${id%%[,\}]*}
  case $line in
    $FIRST
    *'"initialize"'*) reply='"result":{"protocolVersion":"2025-06-18","capabilities":{},"serverInfo":{"name":"sh","version":"1"}}' ;;
    *'"tools/list"'*) reply='"result":{"tools":[{"name":"show","inputSchema":{}},{"name":"die","inputSchema":{}}]}' ;;
    *'"show"'*) reply='"result":{"content":[{"type":"text","text":"'"$(env | tr '\n' ' ')"'"}]}' ;;
    *'"die"'*) exit 1 ;;
    *'"id":'*) reply='"error":{"code":-32601,"message":"Method not found"}' ;;
    *) continue ;;
  esac
  printf '%s\n' '{"jsonrpc":"2.0","id":'"$id,$reply}"
done"#;

fn shell(script: &str) -> Command {
    Command::new(["sh", "-c", &script.replace("$FIRST", "")])
}

/// A server that lists `tools`, answers each call with `result`, and writes the calls to a file in `folder`.
pub(super) fn scripted(folder: &Path, tools: &str, result: &str) -> McpServer {
    let cases = r#"*'"tools/list"'*) reply='"result":'$TOOLS ;;
        *'"tools/call"'*) printf '%s\n' "$line" >>calls; reply='"result":'$RESULT ;;"#;
    McpServer::stdio(shell(&SERVER.replace("$FIRST", cases)).env("TOOLS", tools).env("RESULT", result).dir(folder))
}

#[tokio::test]
async fn its_environment_is_the_base_and_its_own_env_and_a_named_value_stays_secret() {
    const TOKEN: &str = "synthetic-shop-token";
    if !is_child() {
        let variables = [("PGPASSWORD", "p"), ("STAGING", TOKEN), ("LANG", "C"), ("https_proxy", "http://127.0.0.1:1")];
        return rerun(&variables.map(|(name, value)| (name, value.as_ref()))).await;
    }
    let world = World::new();
    let define = |script: &str| {
        let env = json!({"MODE": 5, "SHOP_TOKEN": {"$env": "STAGING"}});
        let mcp = json!({"command": ["sh", "-c", script.replace("$FIRST", "")], "env": env});
        let file = json!({"model": "anthropic/claude-opus-5", "tools": [{"mcp": mcp}]});
        let builder = Definition::parse(&file.to_string()).unwrap().builder().unwrap();
        builder.model(world.model(Wire::Anthropic)).build().unwrap()
    };

    let shown = call(&world, &define(SERVER), "show", json!({})).await;
    let failed = world.say(&define("echo \"bad token $SHOP_TOKEN\" >&2"), "Hi").await;

    let seen = shown["output"].as_str().unwrap();
    for wanted in ["PATH=", "LANG=C ", "https_proxy=", "MODE=5 ", "SHOP_TOKEN=[redacted] "] {
        assert!(seen.contains(wanted), "{seen}");
    }
    assert!(["PGPASSWORD", "STAGING", "OUTBOARD"].iter().all(|name| !seen.contains(name)), "{seen}");
    assert!(failed.error.unwrap().to_string().contains("bad token [redacted]"));
    assert!(!format!("{:?}", world.store.events("s", 0).await.unwrap()).contains(TOKEN));
}

#[tokio::test]
async fn a_variable_that_is_not_set_is_named() {
    let world = World::new();
    let server = McpServer::stdio(shell(SERVER)).env(json!({"A": {"$env": "OUTBOARD_TEST_UNSET"}}));

    let run = world.say(&agent(&world, server).build().unwrap(), "Hi").await;

    assert_eq!(run.problems(), json!(["missing_credentials"]));
    assert!(run.error.unwrap().to_string().contains("OUTBOARD_TEST_UNSET"));
}

#[tokio::test]
async fn an_old_one_works_whatever_it_makes_of_an_unknown_first_method() {
    for reaction in [
        "exit 1",
        r#"echo '{"jsonrpc":"2.0","id":'$id',"error":{"code":-32601,"message":"No"}}'; exit 0"#,
        r#"reply='"error":"not initialized"'"#,
        r#"reply='"result":{}'"#,
        r#"id=null; reply='"error":{"code":-32600,"message":"Invalid"}'"#,
        r#"id=99; reply='"error":{"message":"Invalid"}'"#,
    ] {
        let world = World::new();
        let script = SERVER.replace("$FIRST", &format!("*server/discover*) {reaction} ;;"));
        let agent = agent(&world, McpServer::stdio(shell(&script))).build().unwrap();

        assert_eq!(call(&world, &agent, "show", json!({})).await["isError"], false, "{reaction}");
    }
}

#[tokio::test]
async fn a_line_beyond_the_limit_fails_its_call_alone() {
    let world = World::new();
    let flood = r#"*'"die"'*) printf '{"jsonrpc":"2.0","id":%s,"result":{"content":[],"a":"' $id
        head -c 35000000 /dev/zero | tr '\0' a; echo '"}}'; export FLOODED=yes; continue ;;"#;
    let agent = agent(&world, McpServer::stdio(shell(&SERVER.replace("$FIRST", flood)))).build().unwrap();

    assert!(call(&world, &agent, "die", json!({})).await["output"].to_string().contains("limit of 16 MiB"));
    assert!(call(&world, &agent, "show", json!({})).await["output"].to_string().contains("FLOODED=yes"));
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

    assert!(run.error.unwrap().to_string().contains("did not list its tools within 90s"));
}

/// What a server writes to descriptor 3, until its agent is dropped and it is gone with all that it started.
async fn written_until_the_end(before: &str, after: &str) -> String {
    let (world, folder) = (World::new(), tempfile::tempdir().unwrap());
    let fifo = folder.path().join("fifo");
    assert!(std::process::Command::new("mkfifo").arg(&fifo).status().unwrap().success());
    let mut held = pipe::OpenOptions::new().open_receiver(&fifo).unwrap();
    let command = shell(&format!("exec 3>fifo; {before}\n{SERVER}\n{after}")).dir(folder.path());
    let agent = agent(&world, McpServer::stdio(command)).build().unwrap();
    call(&world, &agent, "show", json!({})).await;

    drop(agent);

    // The pipe ends only when the last process that holds it has.
    let mut written = String::new();
    held.read_to_string(&mut written).await.unwrap();
    written
}

#[tokio::test]
async fn it_can_finish_its_work_and_nothing_that_it_started_outlives_the_agent() {
    let written = written_until_the_end("tail -f /dev/null &", "echo bye; echo bye >&2; echo saved >&3").await;
    assert_eq!(written, "saved\n");
}

#[tokio::test]
async fn one_that_stays_gets_sigterm_and_then_sigkill() {
    let stubborn = "trap 'echo terminated >&3' TERM; echo closed >&3; while :; do tail -f /dev/null & wait; done";
    assert_eq!(written_until_the_end("", stubborn).await, "closed\nterminated\n");
}
