//! Holds the current code against what each release promised. `releases/README.md` describes the samples.

#[path = "../../../../releases/0.1/program.rs"]
#[rustfmt::skip]
mod v0_1;

mod freeze;
mod migration;

use std::{fs, path::PathBuf};

use outboard::{Agent, Status, Store};
use outboard_testkit::{Fake, Reply};
use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    databases::{self, Database, on_each_database},
    replica::{Api, Replica},
    scene::Scene,
};

/// Oldest first.
const RELEASES: [Release; 1] = [Release { name: "0.1", agent: v0_1::agent, session: v0_1::SESSION }];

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
        let replica = Replica::start(store, &scene.fake.url(), &[]).await;
        let kind = if database == Database::Postgres { "postgres" } else { "sqlite" };
        for (path, old) in self.json("responses.json")[kind].as_object().unwrap() {
            assert_eq!(lost(old, &get(&replica.api, path).await, &["check"]), None, "{kind} {path}");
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

/// A body that is not JSON is given as a string.
async fn get(api: &Api, path: &str) -> Value {
    let body = api.request(Method::GET, path).send().await.unwrap().error_for_status().unwrap().text().await.unwrap();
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
    for file in RELEASES.iter().flat_map(|release| fs::read_dir(release.path("agents")).unwrap()) {
        let output = scene.command("check --agent").arg(file.unwrap().path()).output().await.unwrap();
        assert!(output.status.success(), "{output:?}");
    }
}

#[tokio::test]
async fn their_routes_and_flags_are_still_there() {
    let scene = Scene::new(json!({})).await;
    let replica = Replica::start(scene.path("sessions.db"), &scene.fake.url(), &[]).await;
    let (routes, flags) = (get(&replica.api, "/openapi.json").await, flags(&scene).await);
    for release in RELEASES {
        let promised = without_rewritten(release.json("openapi.json"), &routes);
        assert_eq!(lost(&promised, &routes, &["description", "info", "summary"]), None);
        assert_eq!(lost(&release.json("flags.json"), &flags, &[]), None);
    }
}

/// Takes out what has been widened, or is now derived from the library's types. Each must still have all its fields.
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

/// The flags that each command's help lists.
async fn flags(scene: &Scene) -> Value {
    let help = async |line: &str| String::from_utf8(scene.command(line).output().await.unwrap().stdout).unwrap();
    let (overview, mut flags) = (help("--help").await, json!({}));
    let commands = overview.lines().skip_while(|line| *line != "Commands:").skip(1);
    for command in commands.map_while(|line| line.split_whitespace().next()).filter(|command| *command != "help") {
        let help = help(&format!("{command} -h")).await;
        let named = help.lines().flat_map(|line| line.split_whitespace().take_while(|word| word.starts_with('-')));
        flags[command] = named.map(|flag| flag.trim_end_matches(',')).filter(|flag| *flag != "-").collect();
    }
    flags
}
