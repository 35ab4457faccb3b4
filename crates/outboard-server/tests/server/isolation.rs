//! No route gives one tenant anything of another's, nor a session's token anything beyond its session.
//!
//! Every route that the server describes is called with the victim's ids, in its path and in its body.

use outboard_testkit::Reply;
use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Replica, World, answer, call, on_each_store};

on_each_store!(
    another_tenant_gets_and_changes_nothing,
    a_token_gets_and_changes_nothing_of_its_own_tenants_other_session,
    a_key_gets_and_changes_nothing_of_the_servers_own,
    keys_of_one_tenant_share_and_the_server_sees_all,
);

/// It is in all that the victim wrote or was told.
const PRIVATE: &str = "zxprivate";
const MODEL: &str = "anthropic/claude-sonnet-4-5";

struct Victim {
    holder: Replica,
    /// As the server's own token knows them.
    sessions: Vec<String>,
    file: String,
    call: String,
    response: String,
    container: String,
    key: String,
}

impl Victim {
    /// A session `s` with a file, a container and a waiting call, and a conversation in each of the gateway's dialects.
    async fn of(world: &World, server: &Replica, holder: Replica, key: &str) -> Victim {
        let worked = || Reply::new().thinking(PRIVATE).code(PRIVATE, PRIVATE).text("Public answer.");
        world.fake.script([worked(), call("refund")]);
        let labels = json!({"user": "ada", "note": PRIVATE});
        let session =
            holder.create(json!({"agent": "assistant", "id": "s", "title": PRIVATE, "metadata": labels})).await;
        let upload = holder.request(Method::POST, &format!("{session}/files?name=a.txt")).body(PRIVATE);
        let file = answer(upload).await.1["id"].take();
        holder.ask(&session, json!({"text": PRIVATE, "files": [file]})).await;
        assert_eq!(holder.ask(&session, json!({"text": PRIVATE})).await, "waiting");
        let call = holder.follow(&session).await.until("tool.call.pending").await["callId"].take();
        let container = world.fake.requests()[1].body()["container"].clone();

        world.fake.script([(); 3].map(|()| Reply::new().thinking(PRIVATE).text("Public answer.")));
        let mut answers = Vec::new();
        for (path, body) in gateway_requests(&json!([{"role": "user", "content": "Public question?"}])) {
            answers.push(holder.post(path, body).await.1);
        }
        world.fake.respond_with(|_| Reply::say("Hello."));
        let text = |value: &Value| value.as_str().unwrap_or_else(|| panic!("{value} is no text")).to_owned();
        let sessions = server.find("").await.iter().map(text).collect();
        let (file, call, response, container) = (text(&file), text(&call), text(&answers[2]["id"]), text(&container));
        Victim { holder, sessions, file, call, response, container, key: key.into() }
    }

    /// All that is stored of it.
    async fn state(&self, server: &Replica) -> Vec<(u16, Value)> {
        let mut state = vec![self.holder.get(&format!("/v1/responses/{}", self.response)).await];
        for id in &self.sessions {
            for part in ["", "/events", "/queue"] {
                state.push(server.get(&format!("/v1/sessions/{id}{part}")).await);
            }
        }
        assert!(state.iter().all(|(status, _)| *status == 200));
        state
    }

    /// A request for each described route. A route that is new here fails the test until it has a body.
    fn requests(&self, description: &Value, id: &str) -> Vec<(Method, String, Value)> {
        let chat = json!([{"id": "u", "role": "user", "parts": [{"type": "text", "text": "Hello?"}]}]);
        let body = |path: &str| match path.trim_start_matches("/v1/") {
            "sessions" => json!({"agent": "assistant", "id": id}),
            "runs" => json!({"agent": "assistant", "text": "Hello?"}),
            "sessions/{id}" => json!({"title": "Mine"}),
            "sessions/{id}/messages" => json!({"text": "Hello?"}),
            "sessions/{id}/calls/{callId}" => json!({"decision": "approve"}),
            "agents/{slug}" => json!({"model": MODEL}),
            "agents/{slug}/chat" => json!({"id": id, "messages": chat, "trigger": "submit-message"}),
            "agents/{slug}/ag-ui" => json!({"threadId": id, "runId": "r", "messages": [], "tools": [], "context": []}),
            "keys" | "keys/{id}" => json!({"name": "Mine"}),
            path if ["undo", "retry", "resume", "cancel", "stop", "fork", "tokens", "files", "claim"]
                .iter()
                .any(|end| path.ends_with(end)) =>
            {
                json!({})
            }
            path => panic!("{path} needs a body here"),
        };
        let mut requests = Vec::new();
        for (path, operations) in description["paths"].as_object().unwrap() {
            let filled = path.replace("keys/{id}", &format!("keys/{}", self.key)).replace("{id}", id);
            let values = [
                ("{slug}", "assistant"),
                ("{fileId}", &self.file),
                ("{callId}", &self.call),
                ("{key}", "1"),
                ("{turn}", "1"),
            ];
            let values =
                values.into_iter().chain([("{tenant}", "acme"), ("{user}/sessions", "ada/sessions?tenant=acme")]);
            let filled = values.fold(filled, |path, (name, value)| path.replace(name, value));
            let filled = filled.replace("/stream", "/stream?replay=true");
            assert!(!filled.contains('{'), "{path} needs a value here");
            for method in operations.as_object().unwrap().keys() {
                let has_body = !matches!(&**method, "get" | "delete");
                let body = if has_body { body(path) } else { Value::Null };
                requests.push((method.to_uppercase().parse().unwrap(), filled.clone(), body));
            }
        }
        // Those that name a session which exists come before those that would create one of the same name.
        requests.sort_by_key(|(_, _, body)| ["id", "threadId"].iter().any(|field| body.get(field).is_some()));
        requests
    }

    /// What the description does not list: filters, and the gateway.
    fn other_requests(&self) -> Vec<(Method, String, Value)> {
        let response = format!("/v1/responses/{}", self.response);
        let filters = [&format!("sessions?q={PRIVATE}"), "sessions?tenant=acme", "sessions?tenant=", "models"];
        let reads = filters.into_iter().chain(["usage?by=user", "usage?by=user&tenant=acme", "usage?by=user&tenant="]);
        let reads = reads.map(|path| format!("/v1/{path}")).chain([response.clone()]);

        let history = json!([
            {"role": "user", "content": "Public question?"},
            {"role": "assistant", "content": "Public answer."},
            {"role": "user", "content": "What did you think?"},
        ]);
        let mut writes = Vec::from(gateway_requests(&history));
        let code = json!([{"type": "code_execution_20250825", "name": "code_execution"}]);
        writes.extend([
            ("/v1/responses", json!({"model": MODEL, "previous_response_id": self.response, "input": "Go on."})),
            ("/v1/responses/compact", json!({"model": MODEL, "previous_response_id": self.response})),
            ("/v1/messages", json!({"model": MODEL, "max_tokens": 9, "messages": history, "container": self.container, "tools": code})),
            ("/v1/runs", json!({"agent": {"model": {"provider": "anthropic", "model": "claude-sonnet-4-5", "body": {"container": self.container}}}, "text": "Hello?"})),
        ]);
        let writes = writes.into_iter().map(|(path, body)| (Method::POST, path.to_owned(), body));
        let deletion = (Method::DELETE, response, Value::Null);
        reads.map(|path| (Method::GET, path, Value::Null)).chain(writes).chain([deletion]).collect()
    }

    async fn assert_safe_from(&self, intruder: &Replica, world: &World, server: &Replica) {
        let (before, sent) = (self.state(server).await, world.fake.requests().len());
        let description = server.get("/openapi.json").await.1;
        let ids = self.sessions.iter().map(String::as_str).chain(["s"]);
        let requests = ids.flat_map(|id| self.requests(&description, id)).chain(self.other_requests());
        for (method, path, body) in requests {
            let request = intruder.request(method.clone(), &path);
            let response = if body.is_null() { request } else { request.body(body.to_string()) }.send().await.unwrap();
            let (status, text) = (response.status(), response.text().await.unwrap());
            assert!(
                !status.is_server_error() && status != 401
                    || path.starts_with("/v1/") && status == 401 && intruder.token.starts_with("obt_"),
                "{method} {path}: {status} {text}"
            );
            assert!(!text.contains(PRIVATE) && !text.contains("\"key\":\"ada\""), "{method} {path}: {text}");
        }
        for id in &self.sessions {
            let events = intruder.request(Method::GET, &format!("/v1/sessions/{id}/events"));
            let stream = events.header("accept", "text/event-stream").send().await.unwrap();
            // A key may by now have made a session of its own with this name.
            assert!(
                stream.status() == 404
                    || !intruder.get(&format!("/v1/sessions/{id}/events")).await.1.to_string().contains(PRIVATE)
            );
        }
        for request in &world.fake.requests()[sent..] {
            assert!(!request.raw().contains(PRIVATE) && !request.raw().contains(&self.container), "{}", request.raw());
        }
        assert_eq!(self.state(server).await, before);
        assert_eq!(world.calls(), 0);
    }
}

fn gateway_requests(messages: &Value) -> [(&'static str, Value); 3] {
    [
        ("/v1/messages", json!({"model": MODEL, "max_tokens": 99, "messages": messages})),
        ("/v1/chat/completions", json!({"model": MODEL, "messages": messages})),
        ("/v1/responses", json!({"model": MODEL, "input": messages})),
    ]
}

async fn acme(world: &World, server: &Replica) -> Victim {
    let (holder, path) = server.key(json!({"tenant": "acme"})).await;
    Victim::of(world, server, holder, path.rsplit('/').next().unwrap()).await
}

async fn another_tenant_gets_and_changes_nothing(world: World) {
    let server = world.start().await;
    let victim = acme(&world, &server).await;
    victim.assert_safe_from(&server.key(json!({"tenant": "acme2"})).await.0, &world, &server).await;
}

async fn a_token_gets_and_changes_nothing_of_its_own_tenants_other_session(world: World) {
    let server = world.start().await;
    let victim = acme(&world, &server).await;
    let own = victim.holder.session("assistant").await;
    let browser = victim.holder.token_for(&own, 600).await;
    victim.assert_safe_from(&browser, &world, &server).await;
    assert_eq!(victim.holder.find("").await.len(), victim.sessions.len() + 1);
    for path in [format!("{own}/tokens"), format!("{own}/fork")] {
        assert_eq!(browser.post(&path, json!({})).await.0, 403);
    }
}

async fn a_key_gets_and_changes_nothing_of_the_servers_own(world: World) {
    let server = world.start().await;
    let victim = Victim::of(&world, &server, server.with_token(&server.token), "none").await;
    victim.assert_safe_from(&server.key(json!({"tenant": "acme"})).await.0, &world, &server).await;
}

async fn keys_of_one_tenant_share_and_the_server_sees_all(world: World) {
    let server = world.start().await;
    let victim = acme(&world, &server).await;
    let (colleague, _) = server.key(json!({"tenant": "acme"})).await;
    assert_eq!(colleague.get("/v1/sessions/s").await.1["title"], PRIVATE);
    assert_eq!(colleague.get(&format!("/v1/responses/{}", victim.response)).await.0, 200);
    assert_eq!(server.get("/v1/sessions/@acme:s").await.1["tenant"], "acme");
    assert_eq!(server.get("/v1/sessions/s").await.0, 404);
}
