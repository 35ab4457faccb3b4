//! The parts of an answer, in the order that a page shows them.

use outboard::event::{Executor, Needs};
use outboard::{File, Json, Source};
use serde_json::{Value, json};

#[derive(Debug)]
pub(crate) enum Part {
    Text(Text),
    Reasoning(String),
    Call(Call),
    /// Something that is cited, once for the whole answer.
    Source(Source),
    File(Produced),
}

#[derive(Debug, Default)]
pub(crate) struct Text {
    pub(crate) text: String,
    pub(crate) citations: Vec<Citation>,
}

#[derive(Debug)]
pub(crate) struct Citation {
    pub(crate) source: Source,
    /// In UTF-16 units of its own text part.
    pub(crate) span: Option<(usize, usize)>,
}

/// A source's URL, if a page can safely make a link of it.
pub(crate) fn web_url(source: &Source) -> Option<&str> {
    source.url.as_deref().filter(|url| url.starts_with("https://") || url.starts_with("http://"))
}

#[derive(Debug)]
pub(crate) struct Produced {
    pub(crate) file: File,
    /// The file is not shown until it has one.
    pub(crate) url: Option<String>,
}

impl Produced {
    pub(crate) fn media_type(&self) -> &str {
        self.file.media_type.as_deref().unwrap_or("application/octet-stream")
    }
}

#[derive(Debug, Default)]
pub(crate) struct Call {
    pub(crate) id: String,
    /// The tool's name in the agent, which is the same whichever provider answers.
    pub(crate) tool: String,
    /// The name that the model called, such as that of one tool of a hosted MCP server.
    pub(crate) name: String,
    pub(crate) action: Option<String>,
    pub(crate) is_hosted: bool,
    pub(crate) is_run_by_client: bool,
    /// The input as it was streamed. Empty if it was not.
    pub(crate) arguments: String,
    pub(crate) input: Option<Json>,
    /// What it waits for now.
    pub(crate) needs: Option<Needs>,
    /// Whether it waits or once waited.
    pub(crate) has_waited: bool,
    pub(crate) approval: Option<Approval>,
    pub(crate) outcome: Option<Outcome>,
}

#[derive(Debug)]
pub(crate) struct Approval {
    pub(crate) approved: bool,
    pub(crate) reason: Option<String>,
}

#[derive(Debug)]
pub(crate) enum Outcome {
    Output(Json),
    Error(String),
    /// Its [`Approval`] was refused.
    Denied,
}

impl Call {
    pub(crate) fn new(id: &str, name: &str) -> Call {
        Call { id: id.to_owned(), tool: name.to_owned(), name: name.to_owned(), ..Call::default() }
    }

    /// Takes the call as the log has it, and says whether what was streamed of its input agrees.
    pub(super) fn describe(&mut self, tool: String, executed_by: Executor, input: &Json) -> bool {
        (self.tool, self.is_hosted) = (tool, executed_by == Executor::Provider);
        self.input = Some(input.clone());
        let agrees = self.arguments.is_empty() || self.arguments.parse().is_ok_and(|streamed: Json| streamed == *input);
        if !agrees {
            self.arguments.clear();
        }
        agrees
    }

    /// Gives a call its outcome when its turn is over, so that no client waits for one or runs the call itself.
    pub(super) fn close(&mut self) {
        self.needs = None;
        // A provider runs an MCP call that was approved under another id.
        let is_passed_on = self.is_hosted && self.approval.is_some();
        self.outcome.get_or_insert_with(|| match is_passed_on {
            true => Outcome::Output(json!("The call was approved.").into()),
            false => Outcome::Error("The turn ended before the call had a result.".into()),
        });
    }

    /// What neither dialect has a field for.
    pub(crate) fn metadata(&self) -> Value {
        let executed_by = match (self.is_hosted, self.is_run_by_client) {
            (true, _) => "provider",
            (_, true) => "client",
            _ => "server",
        };
        json!({"executedBy": executed_by, "name": self.name})
    }
}
