//! The parts of the OpenAPI description that no single handler states.

#![expect(dead_code, reason = "these types only describe JSON")]

use serde::Deserialize;
use serde_json::Value;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{self, Content, Ref, RefOr, Response};
use utoipa::{OpenApi, ToSchema};

use super::unions;
use crate::problem::{self, Problem};

#[derive(OpenApi)]
#[openapi(
    info(title = "Outboard", description = "Registers agents, runs their sessions and streams what happens."),
    components(schemas(Problem))
)]
struct Outline;

pub(super) fn outline() -> openapi::OpenApi {
    Outline::openapi()
}

/// Adds the token and the refusals that routes share, and the library's schemas.
pub(super) fn finish(mut api: openapi::OpenApi) -> Value {
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    api.components.get_or_insert_default().add_security_scheme("token", bearer);
    for (path, item) in &mut api.paths.paths {
        let others = [&mut item.get, &mut item.put, &mut item.patch, &mut item.delete].into_iter().flatten();
        for (operation, is_post) in
            others.map(|other| (other, false)).chain(item.post.as_mut().map(|post| (post, true)))
        {
            let responses = &mut operation.responses.responses;
            let mut add = |status: &str, text: &str| responses.insert(status.into(), Response::new(text).into());
            if path.starts_with("/v1/") || path == "/metrics" {
                operation.security = Some(vec![SecurityRequirement::new("token", [""; 0])]);
                add("401", "The token is missing, wrong, revoked or expired.");
                add("403", "The key or the token may not do this.");
            }
            if path.starts_with("/v1/") {
                add("400", "The request is malformed.");
                add("503", "The store failed, or this replica is stopping.");
            }
            if operation.tags.iter().flatten().any(|tag| tag == "turns" || tag == "browsers") && is_post {
                add("402", "The key's budget is spent.");
            }
            if is_post {
                add("429", "The key has made too many requests, or the session's queue or this replica is full.");
            }
            if operation.request_body.is_some() {
                add("408", "The body came too slowly.");
                add("413", "The body is too large.");
            }
            for (_, response) in responses.range_mut("400".to_owned()..) {
                if let RefOr::T(response) = response {
                    let content = Content::new(Some(Ref::from_schema_name("Problem")));
                    response.content.insert(problem::MEDIA_TYPE.into(), content.into());
                }
            }
        }
    }
    let mut api = serde_json::to_value(api).expect("the description is plain data");
    for (name, schema) in outboard::json_schemas("/components/schemas") {
        let place = &mut api["components"]["schemas"][&name];
        assert!(place.is_null() || FROM_THE_LIBRARY.contains(&name.as_str()), "two schemas are named {name}");
        *place = schema;
    }
    for union in ["Event", "Part"] {
        unions::name_members(&mut api["components"]["schemas"], union);
    }
    api
}

/// Declares a name by which handlers refer to one of the library's schemas. [`finish`] puts the schema in its place.
macro_rules! from_the_library {
    ($($name:ident),+) => {
        $(#[derive(Deserialize, ToSchema)]
        pub(super) struct $name {})+

        const FROM_THE_LIBRARY: &[&str] = &[$(stringify!($name)),+];
    };
}

from_the_library!(
    AgentFile,
    CallPending,
    Conversation,
    Cost,
    Event,
    Message,
    ProducedFile,
    RequestCompleted,
    SessionError,
    Source,
    Status,
    TurnOptions,
    Usage
);

/// A slug, or a whole agent file.
#[derive(Deserialize, ToSchema)]
#[serde(untagged)]
pub(super) enum AgentChoice {
    Slug(String),
    File(AgentFile),
}

/// A `Conversation`, or only its list of messages. In a message, `"content": "…"` may stand for one text part.
#[derive(Deserialize, ToSchema)]
#[serde(untagged)]
pub(super) enum History {
    Conversation { messages: Vec<Value> },
    Messages(Vec<Value>),
}

#[derive(ToSchema)]
#[schema(value_type = String, format = Binary)]
pub(super) struct Binary(Vec<u8>);
