//! What a row came to, as the output has it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{
    agent::Report,
    cost::Cost,
    event::{Needs, Status},
    json::Json,
    message::{Source, Usage},
};

#[derive(Serialize, Deserialize)]
pub(super) struct Answer {
    pub(super) status: Status,
    pub(super) text: String,
    pub(super) output: Option<Json>,
    pub(super) sources: Vec<Source>,
    pub(super) files: Vec<PathBuf>,
    /// The last model that answered.
    pub(super) model: Option<String>,
    /// With the cost, it covers every try at the row.
    pub(super) usage: Usage,
    pub(super) cost: Cost,
    pub(super) error: Option<String>,
    pub(super) warnings: Vec<String>,
}

impl Answer {
    pub(super) fn of(report: &Report) -> Self {
        let last = report.trips().last();
        let error = match report.status() {
            Status::Done => None,
            Status::Incomplete => {
                Some(format!("the provider stopped the answer ({})", last.map_or("", |trip| &trip.stop_reason)))
            }
            Status::Waiting => report.pending().first().map(|call| {
                let need = if call.needs == Needs::Result { "its result" } else { "approval" };
                format!("the call to {} waits for {need}, and a batch has nobody to ask", call.name)
            }),
            _ => report.errors().iter().rfind(|error| error.fatal).map(|error| error.message.clone()),
        };
        Self {
            status: report.status(),
            text: report.text().into(),
            output: report.output().cloned(),
            sources: report.sources().to_vec(),
            files: report.files().iter().filter_map(|file| file.path.clone()).collect(),
            model: last.map(|trip| format!("{}/{}", trip.provider, trip.model)),
            usage: report.usage().clone(),
            cost: report.cost().clone(),
            error,
            warnings: report.errors().iter().filter(|error| !error.fatal).map(|error| error.message.clone()).collect(),
        }
    }

    pub(super) fn failed(message: String) -> Self {
        let (text, output, sources, files, model, usage, cost, warnings) = Default::default();
        Self {
            status: Status::Failed,
            text,
            output,
            sources,
            files,
            model,
            usage,
            cost,
            error: Some(message),
            warnings,
        }
    }
}
