//! Vertex: its URLs, its credentials, and its being another origin than the Gemini API.

use outboard::{Agent, Model};
use outboard_testkit::{Reply, Wire};
use serde_json::json;

use crate::harness::*;

#[tokio::test]
async fn vertex_gets_no_flag_and_none_of_the_gemini_apis_signatures() {
    let world = World::new();
    let vertex = world.connect(Model::new("vertex/gemini-3-flash-preview"), "").variable("GOOGLE_CLOUD_PROJECT", "");
    let agent =
        |model| Agent::builder().model(model).tool(search().provider("google")).tool(lookup().0).build().unwrap();
    world.fake.script([Reply::new().thinking("Hm.").search("rust", &[PAGE]).text("New."), Reply::say("Yes.")]);

    world.say(&agent(world.model(Wire::Google)), "News?").await;
    world.say(&agent(vertex), "Sure?").await;

    let request = world.last_request();
    assert_eq!(
        request.path(),
        "/v1beta1/publishers/google/models/gemini-3-flash-preview:streamGenerateContent?alt=sse"
    );
    assert_eq!(request.header("x-goog-api-key"), Some(KEY));
    assert!(request.declares_search() && request.body()["toolConfig"] == json!(null));
    assert!(request.raw().contains(PAGE.0) && !request.raw().contains("thoughtSignature"));
}

#[tokio::test]
async fn a_model_may_be_named_by_its_whole_resource() {
    let world = World::new();
    let model = world.connect(Model::new("vertex/publishers/google/models/gemini-3-pro"), "");
    world.fake.push(Reply::say("Hello"));

    model.variable("GOOGLE_CLOUD_PROJECT", "").streaming(false).complete("Hi", []).await.unwrap();

    assert_eq!(world.last_request().path(), "/v1beta1/publishers/google/models/gemini-3-pro:generateContent");
}

#[cfg(feature = "gcp")]
#[tokio::test]
async fn application_default_credentials_authorize_gemini_and_claude() {
    use std::sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    };

    use axum::{Json, Router, http::StatusCode, routing::post};

    use crate::child::{is_child, rerun};

    if is_child() {
        let fake = outboard_testkit::Fake::start().await;
        fake.respond_with(|_| Reply::say("Hello"));
        let agent = |model| Agent::builder().model(Model::new(model).base_url(fake.url())).build().unwrap();
        let (gemini, claude) = (agent("vertex/gemini-3-flash-preview"), agent("vertex/claude-opus-5@20260801"));

        let refused = gemini.run("Hi").await.unwrap_err();
        assert!(refused.to_string().contains("application default credentials"), "{refused}");
        for agent in [&gemini, &gemini, &claude] {
            assert_eq!(agent.run("Hi").await.unwrap().text(), "Hello");
        }

        let requests = fake.requests();
        let place = "projects/shop/locations/global/publishers";
        assert!(requests[0].path().starts_with(&format!("/v1beta1/{place}/google/models/gemini-3-flash-preview:")));
        assert_eq!(requests[2].path(), format!("/v1/{place}/anthropic/models/claude-opus-5@20260801:streamRawPredict"));
        let tokens: Vec<_> = requests.iter().filter_map(|request| request.header("authorization")).collect();
        assert_eq!(tokens, ["Bearer token-1", "Bearer token-1", "Bearer token-2"]);
        return assert_eq!(requests[0].header("x-goog-user-project"), Some("billing"));
    }

    let asked = Arc::new(AtomicUsize::new(0));
    let issue = move |body: String| async move {
        let number = asked.fetch_add(1, Ordering::SeqCst);
        let status =
            if number > 0 && body.contains("synthetic-refresh") { StatusCode::OK } else { StatusCode::BAD_REQUEST };
        (status, Json(json!({"access_token": format!("token-{number}"), "token_type": "Bearer", "expires_in": 3600})))
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let credentials = json!({
        "type": "authorized_user", "client_id": "id", "client_secret": "secret", "refresh_token": "synthetic-refresh",
        "quota_project_id": "billing", "token_uri": format!("http://{}/token", listener.local_addr().unwrap()),
    });
    tokio::spawn(axum::serve(listener, Router::new().route("/token", post(issue))).into_future());
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, credentials.to_string()).unwrap();

    rerun(&[("GOOGLE_APPLICATION_CREDENTIALS", file.path().as_ref()), ("GOOGLE_CLOUD_PROJECT", "shop".as_ref())]).await;
}
