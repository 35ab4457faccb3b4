//! Reads token counts. Converse counts no hosted calls: its `serverToolUsage` is empty even after one.

use serde::Deserialize;

use crate::{
    json::Json,
    wire::{Draft, Family, Fault},
};

#[derive(Default)]
pub(super) struct Meter {
    stated: Option<Json>,
    is_grounded: bool,
    has_run_code: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Tokens {
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    cache_write_input_tokens: Option<u64>,
    cache_details: Option<Vec<CacheWrite>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CacheWrite {
    ttl: Option<String>,
    input_tokens: Option<u64>,
}

impl Meter {
    /// Notes that the system tool called `name` ran. Only grounding has a published fee.
    pub(super) fn note(&mut self, family: Family, name: &str, draft: &mut Draft) {
        if family == Family::WEB_SEARCH {
            self.is_grounded = true;
        } else {
            self.has_run_code = true;
            draft.leave_uncounted(&format!("the fee for {name}"));
        }
    }

    pub(super) fn update(&mut self, stated: Json, draft: &mut Draft) -> Result<(), Fault> {
        let tokens: Tokens = stated.decode()?;
        let usage = &mut draft.usage;
        // `inputTokens` leaves out what was read from the cache or written to it.
        let input = [tokens.input_tokens, tokens.cache_read_input_tokens, tokens.cache_write_input_tokens];
        usage.input_tokens = input.into_iter().flatten().reduce(u64::saturating_add);
        usage.output_tokens = tokens.output_tokens;
        usage.cache_read_tokens = tokens.cache_read_input_tokens;
        usage.cache_write_tokens = tokens.cache_write_input_tokens;
        let hour = tokens.cache_details.into_iter().flatten().find(|write| write.ttl.as_deref() == Some("1h"));
        usage.cache_write_1h_tokens = hour.and_then(|write| write.input_tokens).filter(|count| *count > 0);
        self.stated = Some(stated);
        Ok(())
    }

    /// Grounding is billed once for a request, however many searches it makes.
    pub(super) fn end(&self, draft: &mut Draft) {
        draft.bill(Family::WEB_SEARCH, self.is_grounded.into());
        draft.context_tokens = draft.usage.input_tokens.filter(|_| !self.has_run_code);
    }

    pub(super) fn stated(&self) -> Option<&Json> {
        self.stated.as_ref()
    }
}
