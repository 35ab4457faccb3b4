//! Anthropic's Message Batches.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{
    TIER,
    vendor::{Fate, Label, Remote, Vendor},
};
use crate::{
    json::{Json, Node, object},
    wire::segment,
};

pub(super) struct Anthropic;

impl Vendor for Anthropic {
    fn path(&self) -> &'static str {
        "/v1/messages/batches"
    }

    fn cursor(&self) -> &'static str {
        "after_id"
    }

    fn line(&self, id: &str, body: &Json) -> Json {
        object! {"custom_id": id, "params": body}.to_json()
    }

    fn takes_a_file(&self) -> bool {
        false
    }

    fn creation(&self, _: &str, requests: Node<'_>) -> Json {
        object! {"requests": requests}.to_json()
    }

    fn read_batch(&self, batch: &Json) -> serde_json::Result<Remote> {
        #[derive(Deserialize)]
        struct Batch {
            id: String,
            processing_status: String,
            request_counts: BTreeMap<String, u64>,
        }

        let Batch { id, processing_status, request_counts } = batch.decode()?;
        Ok(Remote {
            has_ended: processing_status == "ended",
            is_cancelling: processing_status == "canceling",
            label: Label::Size(request_counts.into_values().fold(0, u64::saturating_add)),
            // The batch's own `results_url` could lead the key to another host.
            results: vec![format!("{}/{}/results", self.path(), segment(&id))],
            flaws: Vec::new(),
            id,
        })
    }

    fn read_result(&self, line: &[u8]) -> serde_json::Result<(String, Fate)> {
        #[derive(Deserialize)]
        struct Line {
            custom_id: String,
            result: Outcome,
        }

        #[derive(Deserialize)]
        struct Outcome {
            r#type: String,
            message: Option<Json>,
            error: Option<Json>,
        }

        let Line { custom_id, result: Outcome { r#type, message, error } } = serde_json::from_slice(line)?;
        let fate = match (r#type.as_str(), message, error) {
            ("succeeded", Some(message), _) => {
                let mut message = Node::from(&message);
                message.get("usage").into_iter().for_each(|usage| usage.set("service_tier", TIER));
                Fate::Response(message.to_json())
            }
            ("errored", _, Some(error)) => Fate::of_error(None, &error),
            ("expired", ..) => Fate::expired(),
            ("canceled", ..) => Fate::Cancelled,
            (other, ..) => Fate::Refused(format!("the provider's batch has a result of the unknown kind {other:?}")),
        };
        Ok((custom_id, fate))
    }
}
