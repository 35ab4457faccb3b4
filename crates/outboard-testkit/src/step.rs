//! What a response is made of, in terms common to all wires. A reply plans the steps, and a wire renders them.

use serde_json::Value;

use crate::file::File;
use crate::ledger::Ledger;
use crate::request::Request;
use crate::usage::Usage;

/// Why a response ends, other than by finishing or by calling a function.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stop {
    /// The output limit was reached.
    MaxTokens,
    /// The model or a safety filter declined.
    Refusal,
    /// Anthropic's `pause_turn`, and `requires_continuation` on Interactions. Other wires, and replies that call a
    /// function, end as usual.
    Pause,
}

#[derive(Debug, Clone)]
pub(crate) enum Step {
    Text {
        text: String,
        source: Option<Source>,
    },
    Thinking(String),
    Search {
        query: String,
        results: Vec<Source>,
    },
    /// Becomes up to this many searches when the reply is planned.
    SearchAsAllowed(u64),
    OpenSearch(String),
    Fetch {
        url: String,
        text: String,
    },
    Code {
        code: String,
        stdout: String,
        files: Vec<File>,
    },
    Call {
        name: String,
        input: Value,
        from_code: bool,
    },
    McpApproval {
        server: String,
        tool: String,
        arguments: Value,
    },
    Block(Value),
}

#[derive(Debug, Clone)]
pub(crate) struct Source {
    pub(crate) url: String,
    pub(crate) title: String,
}

/// What a wire needs to render a response, apart from the steps.
pub(crate) struct Turn<'a> {
    pub(crate) request: &'a Request,
    pub(crate) ledger: &'a mut Ledger,
    pub(crate) stop: Option<Stop>,
    pub(crate) usage: Option<Usage>,
}

/// All the text of a response.
pub(crate) fn text_of(steps: &[Step]) -> String {
    steps.iter().filter_map(|step| if let Step::Text { text, .. } = step { Some(&**text) } else { None }).collect()
}

impl Turn<'_> {
    pub(crate) fn id(&mut self, prefix: &str) -> String {
        self.ledger.id(prefix, self.request.raw())
    }

    /// Passes a scripted block through, remembering it as the provider's own.
    pub(crate) fn verbatim(&mut self, block: &Value) -> Value {
        self.ledger.remember_verbatim(&block.to_string());
        block.clone()
    }
}
