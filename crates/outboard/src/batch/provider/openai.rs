//! OpenAI's Batch API.

use serde::Deserialize;

use super::{
    TIER,
    vendor::{Fate, Flaw, Label, Remote, Vendor},
};
use crate::{
    json::{Json, Node, object},
    wire::segment,
};

pub(super) struct OpenAi {
    /// Where each request would go outside a batch.
    pub(super) endpoint: &'static str,
}

#[derive(Deserialize)]
struct Problem {
    code: Option<String>,
    message: Option<String>,
    line: Option<usize>,
}

impl Vendor for OpenAi {
    fn path(&self) -> &'static str {
        "/batches"
    }

    fn cursor(&self) -> &'static str {
        "after"
    }

    fn line(&self, id: &str, body: &Json) -> Json {
        object! {"custom_id": id, "method": "POST", "url": self.endpoint, "body": body}.to_json()
    }

    fn takes_a_file(&self) -> bool {
        true
    }

    fn creation(&self, name: &str, file: Node<'_>) -> Json {
        let (endpoint, metadata) = (self.endpoint, object! {"outboard_job": name});
        object! {"input_file_id": file, "endpoint": endpoint, "completion_window": "24h", "metadata": metadata}
            .to_json()
    }

    fn read_batch(&self, batch: &Json) -> serde_json::Result<Remote> {
        #[derive(Deserialize)]
        struct Batch {
            id: String,
            status: String,
            output_file_id: Option<String>,
            error_file_id: Option<String>,
            errors: Option<Problems>,
        }

        #[derive(Deserialize)]
        struct Problems {
            data: Option<Vec<Problem>>,
        }

        let Batch { id, status, output_file_id, error_file_id, errors } = batch.decode()?;
        let flaws = errors.and_then(|errors| errors.data).into_iter().flatten().map(|problem| Flaw {
            line: problem.line,
            is_queue_full: problem.code.as_deref() == Some("token_limit_exceeded"),
            message: problem.message.or(problem.code).unwrap_or_default(),
        });
        let files = output_file_id.iter().chain(&error_file_id);
        Ok(Remote {
            id,
            has_ended: matches!(status.as_str(), "completed" | "failed" | "expired" | "cancelled"),
            is_cancelling: matches!(status.as_str(), "cancelling" | "finalizing"),
            label: batch.text_at("/metadata/outboard_job").map_or(Label::None, |name| Label::Name(name.into())),
            results: files.map(|file| format!("/files/{}/content", segment(file))).collect(),
            flaws: flaws.filter(|_| status == "failed").collect(),
        })
    }

    fn read_result(&self, line: &[u8]) -> serde_json::Result<(String, Fate)> {
        #[derive(Deserialize)]
        struct Line {
            custom_id: String,
            response: Option<Response>,
            error: Option<Json>,
        }

        #[derive(Deserialize)]
        struct Response {
            status_code: u16,
            body: Json,
        }

        let Line { custom_id, response, error } = serde_json::from_slice(line)?;
        let error = error.unwrap_or_else(Json::empty_object);
        let fate = match (response, error.text_at("/code").as_deref()) {
            (Some(Response { status_code: 200..300, body }), _) => {
                let mut body = Node::from(&body);
                body.set("service_tier", TIER);
                Fate::Response(body.to_json())
            }
            (Some(Response { status_code, body }), _) => Fate::of_error(Some(status_code), &body),
            (None, Some("batch_expired")) => Fate::expired(),
            (None, Some("batch_cancelled")) => Fate::Cancelled,
            (None, _) => Fate::of_error(None, &object! {"error": &error}.to_json()),
        };
        Ok((custom_id, fate))
    }
}
