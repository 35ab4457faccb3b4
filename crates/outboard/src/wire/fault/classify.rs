//! Finds an error's [`Cause`]: by its codes first, and by its status second.
//!
//! The tables serve every wire, since a gateway passes on any vendor's error. Words decide only where a vendor gives
//! no code of its own. Codes that are numbers are Z.ai's: <https://docs.z.ai/api-reference/api-code>.

use super::{ApiError, Cause};

const POLICY_CODES: &[&str] = &[
    "*_policy",
    "*_policy_violation",
    "content_filter",
    "moderation_blocked",
    "refusal",
    "data_inspection_failed",
    "1301",
];

/// Anthropic's output filter, OpenAI's and OpenRouter's moderation, xAI's and DeepSeek's.
const POLICY_PHRASES: &[&str] = &["content filtering", "was flagged", "usage guidelines", "exists risk"];

const KEY_CODES: &[&str] = &[
    "authentication*",
    "*_authentication_error",
    "unauthenticated",
    "invalid_api_key",
    "incorrect_api_key*",
    "API_KEY_*",
    "UnrecognizedClientException",
    "ExpiredToken*",
    "InvalidSignatureException",
    "IncompleteSignature*",
];

/// Many come with the status 429, as if waiting would help, or 400, as if the request were wrong.
const ACCOUNT_CODES: &[&str] = &[
    "insufficient_quota",
    "insufficient_balance*",
    "insufficient_funds*",
    "exceeded_current_quota_error",
    "credit_balance_exhausted",
    "*spend_limit*",
    "*usage_limit*",
    "billing_*",
    "payment_required",
    "budget_exceeded",
    "blocked_api_access",
    "organization_restricted",
    "access_terminated",
    "account_deactivated",
    "Arrearage",
    "ServiceQuotaExceededException",
    "data_residency_mismatch",
    "unsupported_country_region_territory",
    "access_policy_denied",
    // Gemini's for a country or a project that needs billing.
    "FAILED_PRECONDITION",
    "1110",
    "1111",
    "1112",
    "1113",
    "1121",
    "1304",
    "1308",
    "1309",
    "1310",
    "1311",
    "1313",
];

/// Anthropic's, Ollama's, xAI's and Gemini's.
const ACCOUNT_PHRASES: &[&str] =
    &["credit balance", "usage limit", "spending limit", "spending cap", "incorrect api key"];

const MODEL_CODES: &[&str] = &[
    "model_not_found",
    "model_not_supported",
    "model_decommissioned",
    "model_deprecated",
    "model_terms_required",
    "invalid_model",
    "unknown_model",
    "DeploymentNotFound",
    "1211",
];

/// What xAI, DeepSeek, OpenRouter and Bedrock say with a 400.
const MODEL_PHRASES: &[&str] = &["model not found", "model not exist", "valid model id", "model identifier"];

/// These pass whatever is said beside them. The first is a 402 of OpenRouter's. The others are for a call or JSON that
/// the model got wrong, and quote it.
const RETRY_CODES: &[&str] = &["*in_flight_budget*", "tool_use_failed", "json_validate_failed", "output_parse_failed"];

const BUSY_CODES: &[&str] = &[
    "rate_limit*",
    "too_many_requests*",
    "slow_down",
    "Throttling*",
    "limit_requests",
    "limit_burst_rate",
    "RESOURCE_EXHAUSTED",
    "*overloaded*",
    "*capacity_exceeded",
    "ModelErrorException",
    "ModelStreamErrorException",
    "ModelNotReadyException",
    "1120",
    "1234",
    "1302",
    "1303",
    "1305",
    "1312",
];

/// The codes that say which part of a request was refused.
const REFUSAL_CODES: &[(Cause, &[&str])] = &[
    (Cause::Overflow, &["context_length_exceeded", "request_json_values_limit_exceeded", "1261"]),
    (Cause::Overflow, &["string_too_long", "string_above_max_length"]),
    (Cause::Media, &["invalid_image*", "invalid_base64_image", "unsupported_image_*", "*image_file*", "image_too_*"]),
    (Cause::Media, &["image_parse_error", "image_not_found", "image_download_failed", "failed_to_download_image"]),
    (Cause::Media, &["document_text_limit_exceeded"]),
    (Cause::DeadContainer, &["container_expired"]),
    (Cause::Opaque, &["invalid_encrypted_content"]),
];

/// Types that are another name for a status.
const EXACT_TYPES: &[(u16, &[&str])] = &[
    (403, &["permission_error", "permission_denied*", "forbidden", "AccessDenied*"]),
    (404, &["not_found", "not_found_error", "resource_not_found_error", "ResourceNotFoundException"]),
    (413, &["request_too_large", "payload_too_large"]),
];

/// Types that stand for a status only where there is none. OpenAI calls a 401 an `invalid_request_error` too.
const BROAD_TYPES: &[(u16, &[&str])] = &[
    (400, &["invalid_*", "unknown_parameter", "unsupported_*", "bad_request*", "unprocessable", "ValidationException"]),
    (409, &["conflict_error", "ABORTED"]),
    (500, &["api_error", "server", "server_error", "internal*", "*unavailable*", "*timeout*", "DEADLINE_EXCEEDED"]),
];

/// Local servers say these with a 500, or in a stream.
const CONTEXT_PHRASES: &[&str] = &["context length", "context window", "context size", "is too long"];

/// These and the words for media only choose which change is tried first: a session recovers without them.
const REFUSAL_PHRASES: &[(Cause, &[&str])] = &[
    (Cause::Overflow, CONTEXT_PHRASES),
    (Cause::Overflow, &["input token", "input length", "prompt length", "token limit"]),
    (Cause::DeadContainer, &["container"]),
    (Cause::Unanswered, &["without a corresponding"]),
    (Cause::Opaque, &["signature", "encrypted", "thinking` block", "'reasoning'", "reasoning content", "item with id"]),
];

const MEDIA_WORDS: &[&str] = &["image", "image_url", "pdf"];

/// What a history can point at, besides media.
const STORED_WORDS: &[&str] = &["container", "file", "files", "item"];

impl ApiError {
    /// What it leads to on any wire.
    pub(crate) fn cause(&self) -> Cause {
        if self.has_code(RETRY_CODES) {
            Cause::Transient
        } else if self.is_about_policy() {
            Cause::Policy
        } else if [KEY_CODES, ACCOUNT_CODES, MODEL_CODES].iter().any(|codes| self.has_code(codes))
            || self.mentions(ACCOUNT_PHRASES)
        {
            Cause::CannotServe
        } else if self.has_code(BUSY_CODES) {
            Cause::Transient
        } else {
            self.by_code(REFUSAL_CODES).unwrap_or_else(|| self.cause_by_status())
        }
    }

    /// Whether the key was refused, given that this account or model cannot serve.
    pub(crate) fn is_about_the_key(&self) -> bool {
        self.status == Some(401) || self.has_code(KEY_CODES) || self.mentions(&["api key", "security token"])
    }

    /// Whether an error that is no refusal by its status may be one in truth.
    ///
    /// A dead container can give a bare 500, a firewall answers 403 to text that it dislikes, and a gateway 404 to a
    /// request that none of its hosts takes.
    pub(crate) fn may_hide_refusal(&self) -> bool {
        let known = [KEY_CODES, ACCOUNT_CODES, MODEL_CODES, BUSY_CODES];
        let is_explained = known.iter().any(|codes| self.has_code(codes)) || self.mentions(ACCOUNT_PHRASES);
        match self.implied_status() {
            _ if is_explained => false,
            Some(403 | 404) => !self.is_about_the_key() && !self.mentions(&["model"]),
            // 529 says overload and nothing else.
            Some(status) => status >= 500 && status != 529,
            None => false,
        }
    }

    fn is_about_policy(&self) -> bool {
        // OpenRouter's moderation and its guardrails say what they found.
        let has_findings =
            ["reasons", "flagged_input", "patterns"].iter().any(|key| self.metadata().get(key).is_some());
        // At OpenAI this code is for a flagged prompt, and at OpenRouter for a malformed one.
        let is_flagged = self.has_code(&["invalid_prompt"]) && !self.is_from_router();
        self.has_code(POLICY_CODES) || has_findings || is_flagged || self.mentions(POLICY_PHRASES)
    }

    fn cause_by_status(&self) -> Cause {
        match self.implied_status() {
            Some(408 | 409 | 429 | 498 | 499) => Cause::Transient,
            None | Some(500..) if self.mentions(CONTEXT_PHRASES) => Cause::Overflow,
            Some(500..) => Cause::Transient,
            _ if self.mentions(MODEL_PHRASES) => Cause::CannotServe,
            None if self.wait().is_some() => Cause::Transient,
            None => Cause::Unrecognized,
            Some(403 | 404 | 410) if self.is_about_the_history() => self.refusal().unwrap_or(Cause::Rejected),
            // With no code at all, it is the URL that was not found.
            Some(404 | 410) if !self.codes.is_empty() && !self.mentions(&["model", "endpoint"]) => Cause::Unrecognized,
            Some(300..=399 | 401..=405 | 407 | 410 | 451) => Cause::CannotServe,
            Some(413) => self.refusal().unwrap_or(Cause::Overflow),
            Some(_) => self.refusal().unwrap_or(Cause::Rejected),
        }
    }

    /// The status that the vendor would give this error outside a stream, and with no gateway between.
    fn implied_status(&self) -> Option<u16> {
        let stated = match (self.status, &self.upstream) {
            (None | Some(500..), Some(upstream)) => upstream.implied_status().or(self.status),
            (status, _) => status,
        };
        self.by_code(EXACT_TYPES).or(stated).or_else(|| self.by_code(BROAD_TYPES))
    }

    fn by_code<T: Clone>(&self, table: &[(T, &[&str])]) -> Option<T> {
        table.iter().find(|(_, codes)| self.has_code(codes)).map(|(found, _)| found.clone())
    }

    /// A proxy's page of HTML speaks of files too.
    fn is_about_the_history(&self) -> bool {
        !self.body.is_null() && (self.has_word(STORED_WORDS) || self.has_word(MEDIA_WORDS))
    }

    /// The part of the history that a refusal's words point at.
    fn refusal(&self) -> Option<Cause> {
        // A refused tool can speak of containers, and a refused `include` of encrypted content.
        let place = self.param.as_deref().unwrap_or(&self.prose);
        if place.starts_with("tools") || place == "include" {
            return None;
        }
        let by_phrase = REFUSAL_PHRASES.iter().find(|(_, phrases)| self.mentions(phrases));
        by_phrase.map(|(cause, _)| cause.clone()).or_else(|| self.has_word(MEDIA_WORDS).then_some(Cause::Media))
    }
}
