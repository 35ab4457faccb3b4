//! Holds the current code against what each release promised. `releases/README.md` describes the samples.

#[path = "../../../../releases/0.1/program.rs"]
#[rustfmt::skip]
mod v0_1;
#[path = "../../../../releases/0.2/program.rs"]
#[rustfmt::skip]
mod v0_2;

mod freeze;
mod migration;

use std::{fs, path::PathBuf};

use outboard::{Agent, Conversation, SessionLog, Status, Store};
use outboard_testkit::{Fake, Reply};
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use crate::{
    databases::{self, Database, on_each_database},
    replica::{Api, Replica, TOKEN},
    scene::Scene,
};

/// Oldest first.
const RELEASES: [Release; 2] = [
    Release { name: "0.1", agent: v0_1::agent, session: v0_1::SESSION },
    Release { name: "0.2", agent: v0_2::agent, session: v0_2::SESSION },
];

/// By default the gateway's conversations expire after 30 days, and the samples are older.
const KEEP_ALL: &[&str] = &["--keep-days", "18000"];

struct Release {
    name: &'static str,
    /// The agent of its program, and the session that it left waiting.
    agent: fn(&Fake) -> outboard::Result<Agent>,
    session: &'static str,
}

impl Release {
    fn path(&self, name: &str) -> PathBuf {
        [env!("CARGO_MANIFEST_DIR"), "../../releases", self.name, name].iter().collect()
    }

    fn json(&self, name: &str) -> Value {
        serde_json::from_slice(&fs::read(self.path(name)).unwrap()).unwrap()
    }

    /// The path or URL of a copy of its store.
    async fn store(&self, database: Database, scene: &Scene) -> String {
        let store = database.empty(scene).await;
        match database {
            Database::Sqlite => fs::write(&store, fs::read(self.path("sessions.db")).unwrap()).unwrap(),
            Database::Postgres => {
                databases::execute(&store, &fs::read_to_string(self.path("postgres.sql")).unwrap()).await.unwrap();
            }
        }
        store
    }

    /// The server answers from `store` as this release did, and the turn that waits goes on.
    async fn check_whole(&self, store: &str, database: Database, scene: &Scene) {
        let replica = Replica::start(store, &scene.fake.url(), KEEP_ALL).await;
        let kind = if database == Database::Postgres { "postgres" } else { "sqlite" };
        let responses = self.json("responses.json");
        check_responses(&replica.api, TOKEN, &responses[kind]).await;
        for (secret, responses) in responses["bySecret"][kind].as_object().into_iter().flatten() {
            check_responses(&replica.api, secret, responses).await;
        }
        assert_eq!(self.go_on(store).await, self.json("request.json")[kind]);
    }

    /// Approves the call that waits, and gives the history that is then sent.
    async fn go_on(&self, store: &str) -> Value {
        let fake = Fake::new();
        fake.trust_unknown_state(true).push(Reply::say("Refunded."));
        let session = (self.agent)(&fake).unwrap().session(self.session, &Store::open(store).await.unwrap());
        let report = session.resume().approve(&session.pending().await.unwrap()[0].call_id).await.unwrap();
        assert_eq!((report.status(), fake.rejections()), (Status::Done, vec![]));
        fake.requests()[0].body()["messages"].clone()
    }
}

/// Whoever has `secret` still gets these responses, which are by path.
///
/// `providerData` is opaque, so it may change. What an older release exported must still be imported, though.
async fn check_responses(api: &Api, secret: &str, responses: &Value) {
    for (path, old) in responses.as_object().unwrap() {
        assert_eq!(lost(old, &get(api, secret, path).await, &["check", "providerData"]), None, "{path}");
        if path.ends_with("/messages") {
            let exported: Conversation = serde_json::from_str(&old.to_string()).unwrap();
            SessionLog::new(&Store::memory(), "s").import("agent", Default::default(), &exported).await.unwrap();
        }
    }
}

async fn get(api: &Api, secret: &str, path: &str) -> Value {
    answer(api.client.get(format!("{}{path}", api.url)).bearer_auth(secret)).await
}

/// The request must succeed. A body that is not JSON is given as a string.
async fn answer(request: RequestBuilder) -> Value {
    let response = request.send().await.unwrap();
    let (status, url, body) = (response.status(), response.url().clone(), response.text().await.unwrap());
    assert!(status.is_success(), "{url}: {body}");
    serde_json::from_str(&body).unwrap_or(Value::String(body))
}

/// The path to something that `old` has and `new` lacks. Objects and lists may have grown.
fn lost(old: &Value, new: &Value, ignored: &[&str]) -> Option<String> {
    match (old, new) {
        (Value::Object(fields), Value::Object(_)) => {
            (fields.iter().filter(|(key, _)| !ignored.contains(&key.as_str())))
                .find_map(|(key, value)| Some(format!("/{key}{}", lost(value, &new[key], ignored)?)))
        }
        (Value::Array(old), Value::Array(new)) => {
            let is_lost = |item: &&Value| new.iter().all(|kept| lost(item, kept, ignored).is_some());
            old.iter().find(is_lost).map(|item| format!(" has no {item}"))
        }
        _ => (old != new).then(|| format!(" was {old}, and is {new}")),
    }
}

#[test]
fn only_what_is_taken_away_or_changed_counts_as_lost() {
    let old = json!({"a": [{"b": 1}], "note": "old"});
    assert_eq!(lost(&old, &json!({"a": [2, {"b": 1, "c": 3}]}), &["note"]), None);
    assert_eq!(lost(&old, &json!({"a": [{"b": 2}]}), &["note"]).unwrap(), r#"/a has no {"b":1}"#);
}

on_each_database!(their_stores_open_whole_and_go_on);

async fn their_stores_open_whole_and_go_on(database: Database) {
    for release in RELEASES {
        let scene = Scene::new(json!({})).await;
        release.check_whole(&release.store(database, &scene).await, database, &scene).await;
    }
}

#[tokio::test]
async fn their_agent_files_pass_the_check() {
    let scene = Scene::new(json!({})).await;
    for release in RELEASES {
        let config = Some(release.path("config.yaml")).filter(|config| config.exists());
        for file in fs::read_dir(release.path("agents")).unwrap() {
            let mut check = scene.command("check --agent");
            check.arg(file.unwrap().path()).envs(config.iter().map(|config| ("OUTBOARD_CONFIG", config)));
            let output = check.output().await.unwrap();
            assert!(output.status.success(), "{output:?}");
        }
    }
}

#[tokio::test]
async fn their_routes_and_flags_are_still_there() {
    let scene = Scene::new(json!({})).await;
    let replica = Replica::start(scene.path("sessions.db"), &scene.fake.url(), &[]).await;
    let (routes, flags) = (get(&replica.api, TOKEN, "/openapi.json").await, flags(&scene).await);
    for release in RELEASES {
        let described = release.json("openapi.json");
        let promised = if release.name == "0.1" { without_rewritten(described, &routes) } else { described };
        assert_eq!(lost(&promised, &routes, &["description", "info", "summary"]), None);
        assert_eq!(lost(&release.json("flags.json"), &flags, &[]), None);
    }
}

/// Takes out of 0.1's description what is now wider, or derived from the library's types. Each must keep its fields.
///
/// The stored responses show that the JSON itself is the same.
fn without_rewritten(mut old: Value, new: &Value) -> Value {
    for name in ["AgentFile", "Cost", "Event", "NewDecision", "Usage"] {
        let schema = old["components"]["schemas"].as_object_mut().unwrap().remove(name).unwrap();
        // Each type of event now has a schema of its own, with the fields that all share.
        let kept = &new["components"]["schemas"][if name == "Event" { "UserMessageEvent" } else { name }]["properties"];
        let is_shared = |field: &&String| name != "Event" || ["session", "turn", "at", "seq"].contains(&field.as_str());
        for field in schema["properties"].as_object().unwrap().keys().filter(is_shared) {
            assert!(kept.get(field).is_some(), "{name} has lost {field}");
        }
    }
    // An agent may also be a whole definition, and the metrics are OpenMetrics text.
    old["components"]["schemas"]["NewSession"]["properties"]["agent"] = json!({});
    old["paths"]["/metrics"]["get"]["responses"]["200"]["content"] = json!({});
    old
}

/// The flags that the help of each command and subcommand lists.
async fn flags(scene: &Scene) -> Value {
    let help = async |line: &str| String::from_utf8(scene.command(line).output().await.unwrap().stdout).unwrap();
    let (mut commands, mut flags) = (commands_in(&help("--help").await), json!({}));
    while let Some(command) = commands.pop() {
        let help = help(&format!("{command} -h")).await;
        commands.extend(commands_in(&help).iter().map(|name| format!("{command} {name}")));
        let named = help.lines().flat_map(|line| line.split_whitespace().take_while(|word| word.starts_with('-')));
        flags[command] = named.map(|flag| flag.trim_end_matches(',')).filter(|flag| *flag != "-").collect();
    }
    flags
}

fn commands_in(help: &str) -> Vec<String> {
    let lines = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    lines.map_while(|line| line.split_whitespace().next()).filter(|name| *name != "help").map(Into::into).collect()
}
