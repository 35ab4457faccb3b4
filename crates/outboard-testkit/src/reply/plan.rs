//! Fits a reply to a request: which steps happen, and what they use.

use super::Reply;
use crate::ledger::Ledger;
use crate::protocol::Wire;
use crate::request::Request;
use crate::step::{Source, Step, Turn};
use crate::usage::{Usage, tokens};

/// How many more hosted calls a request allows.
struct Allowance {
    searches: u64,
    fetches: u64,
    runs: u64,
    total: u64,
}

impl Allowance {
    fn new(request: &Request, enabled: bool) -> Self {
        let (hosted, late) = (&request.summary().hosted, request.summary().late_searches);
        let cap = |declared: bool, cap: Option<u64>| if declared { cap.unwrap_or(u64::MAX) } else { 0 };
        Self {
            searches: cap(hosted.search, hosted.max_searches).saturating_sub(late),
            fetches: cap(hosted.fetch && request.wire() != Wire::Bedrock, hosted.max_fetches),
            runs: cap(hosted.code, None),
            total: cap(enabled, hosted.max_calls),
        }
    }
}

/// Spends one call of a tool and one of the total, if both have any left.
fn spend(tool: &mut u64, total: &mut u64) -> bool {
    let allowed = *tool > 0 && *total > 0;
    if allowed {
        *tool -= 1;
        *total -= 1;
    }
    allowed
}

impl Reply {
    pub(super) fn plan<'a>(&self, request: &'a Request, ledger: &'a mut Ledger) -> (Vec<Step>, Turn<'a>) {
        let steps = self.allowed_steps(request, ledger);
        let reported = !self.no_usage && !request.summary().omits_usage;
        let usage = reported.then(|| self.usage_of(&steps, request));
        (steps, Turn { request, ledger, stop: self.stop, usage })
    }

    fn allowed_steps(&self, request: &Request, ledger: &mut Ledger) -> Vec<Step> {
        let (wire, hosted) = (request.wire(), &request.summary().hosted);
        let is_allowed = matches!(wire, Wire::Google | Wire::Interactions) || !request.tools_disabled();
        let enabled = wire != Wire::Ollama && is_allowed && !request.is_compaction();
        let mut left = Allowance::new(request, enabled);
        let mut steps = Vec::new();
        for step in &self.steps {
            let happens = match step {
                Step::Search { .. } => spend(&mut left.searches, &mut left.total),
                Step::OpenSearch(_) => wire == Wire::Anthropic && spend(&mut left.searches, &mut left.total),
                Step::Fetch { .. } => spend(&mut left.fetches, &mut left.total),
                Step::Code { .. } => spend(&mut left.runs, &mut left.total),
                Step::McpApproval { .. } => enabled && hosted.mcp,
                Step::SearchAsAllowed(times) => {
                    let allowed = (0..*times).take_while(|_| spend(&mut left.searches, &mut left.total));
                    steps.extend(allowed.map(|_| numbered_search(ledger)));
                    false
                }
                Step::Call { name, input, from_code } => {
                    let from_code = *from_code && enabled && hosted.programs;
                    steps.push(Step::Call { name: name.clone(), input: input.clone(), from_code });
                    false
                }
                Step::Text { .. } | Step::Thinking(_) | Step::Block(_) => true,
            };
            if happens {
                steps.push(step.clone());
            }
        }
        steps
    }

    fn usage_of(&self, steps: &[Step], request: &Request) -> Usage {
        let (cache_read, cache_write) = self.cache;
        let mut usage =
            Usage { cache_read, cache_write, searches: request.summary().late_searches, ..Usage::default() };
        let mut written = 0;
        for step in steps {
            match step {
                Step::Text { text, .. } | Step::Thinking(text) => written += text.len(),
                Step::Search { .. } => usage.searches += 1,
                Step::Fetch { .. } => usage.fetches += 1,
                _ => {}
            }
        }
        (usage.input, usage.output) = self.tokens.unwrap_or((tokens(request.raw().len()), tokens(written).max(1)));
        usage
    }
}

/// A search unlike any before it, since Gemini bills only distinct queries.
fn numbered_search(ledger: &mut Ledger) -> Step {
    let query = ledger.id("query-", "");
    let result = Source { url: format!("https://example.com/{query}"), title: format!("Result of {query}") };
    Step::Search { query, results: vec![result] }
}
