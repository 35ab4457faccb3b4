//! Synthetic errors in each vendor's envelope, and what they lead to.

use std::time::Duration;

use http::HeaderMap;
use serde_json::{Value, json};

use super::Failure;
use crate::{
    error::ErrorKind,
    provider,
    wire::{
        ApiError,
        Cause::{self, *},
    },
};

/// A provider on each wire.
/// A provider on each wire, with the `api` after a space where that is not its default.
const WIRES: [&str; 7] = ["anthropic", "openai", "groq", "google", "google interactions", "bedrock", "ollama"];

fn judge_with(label: &str, status: Option<u16>, body: &str, headers: &[(&'static str, &str)]) -> Failure {
    let headers: HeaderMap = headers.iter().map(|(name, it)| (name.parse().unwrap(), it.parse().unwrap())).collect();
    let (label, api) = label.split_once(' ').map_or((label, None), |(label, api)| (label, Some(api)));
    Failure::said(ApiError::read(status, body), &headers, provider::spec(label, "small", api).unwrap().wire)
}

fn judge(label: &str, status: impl Into<Option<u16>>, body: &Value) -> Failure {
    judge_with(label, status.into(), &body.to_string(), &[])
}

/// Checks an error that has a code or a type: with its status, and inside a stream, where it has none.
#[track_caller]
fn check(label: &str, status: u16, body: &Value, cause: &Cause) {
    for status in [Some(status), None] {
        assert_eq!(judge(label, status, body).cause, *cause, "{label} {status:?} {body}");
    }
}

fn openai(code: &str, message: &str) -> Value {
    json!({"error": {"type": "invalid_request_error", "code": code, "message": message}})
}

fn typed(kind: &str, message: &str) -> Value {
    json!({"type": "error", "error": {"type": kind, "message": message}})
}

fn failed_response(code: &str, message: &str) -> Value {
    json!({"type": "response.failed", "response": {"status": "failed", "error": {"code": code, "message": message}}})
}

#[test]
fn a_code_decides_on_every_wire_whatever_the_status_and_the_words() {
    let table: [(Cause, &[&str]); 7] = [
        (Transient, &["rate_limit_exceeded", "slow_down", "server_is_overloaded", "RateLimitReached", "rate_limited"]),
        (
            Transient,
            &["capacity_exceeded", "tool_use_failed", "engine_overloaded_error", "Throttling.RateQuota", "1302"],
        ),
        (
            CannotServe,
            &["insufficient_quota", "project_spend_limit_exceeded", "blocked_api_access", "Arrearage", "1113"],
        ),
        (CannotServe, &["model_not_found", "model_decommissioned", "invalid_model", "data_residency_mismatch", "1211"]),
        (Policy, &["cyber_policy", "misalignment_policy_violation", "invalid_prompt", "content_filter", "1301"]),
        (Media, &["invalid_image", "image_too_large", "empty_image_file", "document_text_limit_exceeded"]),
        (Overflow, &["context_length_exceeded", "request_json_values_limit_exceeded", "1261"]),
    ];
    for (cause, code) in table.iter().flat_map(|(cause, codes)| codes.iter().map(move |code| (cause, code))) {
        for label in WIRES {
            for status in [400, 403, 413, 429, 500] {
                check(label, status, &openai(code, "No."), cause);
            }
            assert_eq!(judge(label, None, &failed_response(code, "No.")).cause, *cause, "{code}");
        }
    }
}

#[test]
fn the_status_decides_where_no_code_does() {
    let table: [(Cause, &[u16]); 4] = [
        (Transient, &[408, 409, 429, 498, 499, 500, 502, 503, 529]),
        (CannotServe, &[307, 401, 402, 403, 404, 405, 410]),
        (Overflow, &[413]),
        (Rejected, &[400, 415, 422, 424]),
    ];
    for (cause, status) in table.iter().flat_map(|(cause, all)| all.iter().map(move |status| (cause, *status))) {
        for body in ["", "{}", "<p>Ask for another file</p>"] {
            assert_eq!(judge_with("groq", Some(status), body, &[]).cause, *cause, "{status} {body}");
        }
    }
    for code in [json!(502), json!("502")] {
        assert_eq!(judge("openrouter", None, &json!({"error": {"code": code, "message": "No."}})).cause, Transient);
    }
    assert_eq!(judge("deepseek", 402, &openai("invalid_request_error", "No funds.")).cause, CannotServe);
}

#[test]
fn an_error_in_a_stream_that_says_nothing_known_is_unrecognized() {
    for body in [failed_response("novel", "It stopped."), json!({"error": "the image runner took too long"})] {
        assert_eq!(judge("openai", None, &body).cause, Unrecognized, "{body}");
    }
    assert_eq!(judge("openai", None, &failed_response("server_error", "It stopped.")).cause, Transient);
    assert_eq!(judge("openai", None, &failed_response("novel", "Try again in 2s.")).cause, Transient);
}

#[test]
fn anthropics_errors() {
    const INVALID: &str = "invalid_request_error";
    for (status, kind, message, cause) in [
        (400, INVALID, "Unknown tool.", Rejected),
        (400, INVALID, "Your credit balance is too low.", CannotServe),
        (400, INVALID, "You have reached your specified workspace API usage limits.", CannotServe),
        (400, INVALID, "Output blocked by content filtering policy", Policy),
        (400, INVALID, "prompt is too long: 9 tokens > 8 maximum", Overflow),
        (400, INVALID, "input length and `max_tokens` exceed context limit: 7 + 2 > 8", Overflow),
        (400, INVALID, "messages.0.content.1.image.source.base64: image exceeds 5 MB maximum", Media),
        (400, INVALID, "messages.1.content.0: Invalid `signature` in `thinking` block", Opaque),
        (400, INVALID, "`web_fetch` tool use was found without a corresponding result", Unanswered),
        (400, INVALID, "tools.0.name: it is too long", Rejected),
        (401, "authentication_error", "invalid x-api-key", CannotServe),
        (402, "billing_error", "No.", CannotServe),
        (403, "permission_error", "No.", CannotServe),
        (404, "not_found_error", "model: claude-1", CannotServe),
        (404, "not_found_error", "Container not found: container_1", DeadContainer),
        (404, "not_found_error", "File not found: file_1", Rejected),
        (404, "not_found_error", "The sandbox has gone.", Unrecognized),
        (413, "request_too_large", "No.", Overflow),
        (429, "rate_limit_error", "Over 100 input tokens per minute. Reduce the prompt length.", Transient),
        (500, "api_error", "No.", Transient),
        (504, "timeout_error", "No.", Transient),
        (529, "overloaded_error", "No.", Transient),
    ] {
        check("anthropic", status, &typed(kind, message), &cause);
    }
    for (status, kind, code, cause) in [
        (429, "rate_limit_error", "enforced_spend_limit_reached", CannotServe),
        (400, INVALID, "document_text_limit_exceeded", Media),
        (413, "request_too_large", "request_json_values_limit_exceeded", Overflow),
    ] {
        check("anthropic", status, &json!({"error": {"type": kind, "details": {"error_code": code}}}), &cause);
    }
}

#[test]
fn the_errors_of_openai_and_of_the_hosts_that_copy_it() {
    let at = |param: &str, message: &str| json!({"error": {"type": "invalid_request_error", "param": param, "message": message}});
    let xai = |code: &str, message: &str| json!({"code": code, "error": message});
    let filtered = json!({"error": {"message": "No.", "innererror": {"code": "ResponsibleAIPolicyViolation"}}});
    for (label, status, body, cause) in [
        ("openai", 400, at("input", "Container is expired."), DeadContainer),
        ("openai", 404, at("input", "Item with id 'rs_1' not found."), Opaque),
        ("openai", 400, at("input", "Item 'rs_1' of type 'reasoning' was provided alone."), Opaque),
        ("openai", 400, at("include", "Encrypted content is not supported with this model."), Rejected),
        ("openai", 400, at("tools[0].container", "Missing: 'tools[0].container'."), Rejected),
        ("openai", 400, openai("", "The tool image_generation is not supported."), Rejected),
        ("openai", 400, openai("image_content_policy_violation", "No."), Policy),
        ("azure", 400, filtered, Policy),
        ("azure", 404, openai("DeploymentNotFound", "No."), CannotServe),
        ("xai", 400, xai("invalid-argument", "Incorrect API key provided."), CannotServe),
        ("xai", 400, xai("invalid-argument", "Model not found: grok-1"), CannotServe),
        ("xai", 400, xai("invalid-argument", "This model's maximum prompt length is 8."), Overflow),
        ("xai", 403, xai("permission-denied", "Your team has no credits."), CannotServe),
        ("xai", 429, xai("resource-exhausted", "Your team reached its monthly spending limit."), CannotServe),
        ("xai", 403, xai("permission-denied", "Content violates usage guidelines. API key ID: 1"), Policy),
        ("groq", 400, openai("", "image_url is only supported by certain models."), Media),
        ("groq", 400, openai("", "'messages.1': property 'reasoning_content' is unsupported"), Opaque),
        ("groq", 400, openai("tool_use_failed", "Bad call: the post was flagged"), Transient),
        ("deepseek", 400, openai("", "Content Exists Risk"), Policy),
        ("deepseek", 400, openai("", "Model Not Exist"), CannotServe),
        ("mistral", 400, json!({"type": "invalid_model", "code": "1500", "message": "No."}), CannotServe),
        ("mistral", 429, json!({"type": "rate_limited", "code": "1300", "message": "No."}), Transient),
        ("qwen", 400, openai("data_inspection_failed", "No."), Policy),
        ("qwen", 400, openai("invalid_parameter_error", "Range of input length should be [1, 8]"), Overflow),
        ("qwen", 429, openai("insufficient_quota", "See https://example.com/error-code#token-limit"), Transient),
        ("kimi", 429, typed("exceeded_current_quota_error", "No."), CannotServe),
        ("kimi", 429, typed("rate_limit_reached_error", "No."), Transient),
        ("kimi", 400, typed("invalid_request_error", "Your request exceeded model token limit: 8"), Overflow),
        ("kimi", 404, typed("resource_not_found_error", "Not found the model k1"), CannotServe),
        ("anthropic", 400, json!({"error": {"code": 1261, "message": "No."}}), Overflow),
    ] {
        check(label, status, &body, &cause);
    }
    assert_eq!(judge("openai", 400, &at("model", "It is only for another API.")).cause, CannotServe);
    assert_eq!(judge("openai", 404, &at("tools", "Files [file-1] were not found")).cause, Rejected);
}

#[test]
fn the_users_own_words_in_an_error_decide_nothing() {
    let echo = json!({"detail": [{"msg": "Bad role", "input": "My post was flagged over a usage limit."}]});
    assert_eq!(judge("mistral", 422, &echo).cause, Rejected);
    assert_eq!(judge("openai", 400, &openai("", r#"Bad part: {"type":"refusal"}"#)).cause, Rejected);
}

#[test]
fn googles_errors() {
    let quota = |id: &str| json!([{"violations": [{"quotaId": id}]}]);
    for (status, kind, message, details, cause) in [
        (400, "INVALID_ARGUMENT", "No.", json!([{"reason": "API_KEY_INVALID"}]), CannotServe),
        (400, "FAILED_PRECONDITION", "User location is not supported.", json!([]), CannotServe),
        (400, "INVALID_ARGUMENT", "The input token count (9) exceeds the maximum (8).", json!([]), Overflow),
        (400, "INVALID_ARGUMENT", "Function call is missing a thought_signature.", json!([]), Opaque),
        (400, "INVALID_ARGUMENT", "Unable to process input image.", json!([]), Media),
        (403, "PERMISSION_DENIED", "You may not access the File f1 or it may not exist.", json!([]), Rejected),
        (404, "NOT_FOUND", "models/gemini-1-image is not found.", json!([]), CannotServe),
        (429, "RESOURCE_EXHAUSTED", "Over quota.", quota("InputTokensPerMinute"), Transient),
        (429, "RESOURCE_EXHAUSTED", "Over quota.", quota("RequestsPerDay"), CannotServe),
        (429, "RESOURCE_EXHAUSTED", "Over quota, limit: 0, model: pro", json!([]), CannotServe),
        (429, "RESOURCE_EXHAUSTED", "The project is over its spending cap.", json!([]), CannotServe),
        (503, "UNAVAILABLE", "No.", json!([]), Transient),
    ] {
        let body = json!({"error": {"code": status, "status": kind, "message": message, "details": details}});
        check("google", status, &body, &cause);
        check("vertex", status, &json!([body]), &cause);
    }
}

#[test]
fn bedrocks_errors_have_their_type_in_a_header_or_in_the_frame() {
    for (status, kind, message, cause) in [
        (400, "ValidationException", "No.", Rejected),
        (400, "ValidationException", "The provided model identifier is invalid.", CannotServe),
        (400, "ValidationException", "Invocation with on-demand throughput isn't supported.", CannotServe),
        (400, "ValidationException", "Input is too long for requested model.", Overflow),
        (400, "ValidationException", "Output blocked by content filtering policy", Policy),
        (400, "ServiceQuotaExceededException", "No.", CannotServe),
        (403, "AccessDeniedException", "No access to this inference profile.", CannotServe),
        (404, "ResourceNotFoundException", "This model has reached the end of its life.", CannotServe),
        (408, "ModelTimeoutException", "No.", Transient),
        (424, "ModelErrorException", "No.", Transient),
        (424, "ModelStreamErrorException", "No.", Transient),
        (429, "ThrottlingException", "Too many tokens.", Transient),
        (429, "ThrottlingException", "Too many tokens per day.", CannotServe),
        (500, "InternalServerException", "No.", Transient),
        (503, "ServiceUnavailableException", "No.", Transient),
    ] {
        let (body, header) = (json!({"message": message}).to_string(), format!("{kind}:http://example.com/"));
        for status in [Some(status), None] {
            assert_eq!(judge_with("bedrock", status, &body, &[("x-amzn-errortype", &header)]).cause, cause, "{kind}");
        }
    }
}

#[test]
fn ollamas_errors() {
    for (status, message, cause) in [
        (404, "model 'absent' not found", CannotServe),
        (429, "you have reached your weekly usage limit", CannotServe),
        (500, "model requires more system memory", CannotServe),
        (500, "the input exceeds the context length", Overflow),
        (500, "context deadline exceeded", Transient),
    ] {
        assert_eq!(judge("ollama", status, &json!({"error": message})).cause, cause, "{message}");
    }
}

#[test]
fn openrouters_errors() {
    let in_flight = json!({"error_type": "payment_required", "limit_source": "openrouter_in_flight_budget"});
    for (status, message, metadata, cause) in [
        (402, "No.", json!({"error_type": "payment_required"}), CannotServe),
        (402, "No.", in_flight, Transient),
        (403, "No.", json!({"limit_source": "openrouter_key_limit"}), CannotServe),
        (403, "No.", json!({"reasons": ["violence"]}), Policy),
        (403, "No.", json!({"error_type": "permission_denied", "patterns": ["ignore all"]}), Policy),
        (400, "No.", json!({"error_type": "invalid_prompt"}), Rejected),
        (400, "a/b is not a valid model ID", json!({}), CannotServe),
        (404, "No endpoints found for a/b-image.", json!({"error_type": "not_found"}), CannotServe),
        (404, "No endpoints found that support image input", json!({}), Media),
        (502, "No.", json!({"error_type": "provider_unavailable"}), Transient),
    ] {
        let body = json!({"error": {"code": status, "message": message, "metadata": metadata}});
        WIRES.into_iter().for_each(|label| check(label, status, &body, &cause));
    }
    for (kind, cause) in [("authentication", CannotServe), ("refusal", Policy), ("invalid_request", Rejected)] {
        let mut body = failed_response("server_error", "No.");
        body["response"]["error_type"] = kind.into();
        assert_eq!(judge("openai", None, &body).cause, cause, "{kind}");
    }
}

#[test]
fn a_vendors_error_is_found_inside_a_gateways() {
    for (inner, cause) in [
        (openai("cyber_policy", "No."), Policy),
        (openai("insufficient_quota", "No."), CannotServe),
        (typed("overloaded_error", "No."), Transient),
        (typed("invalid_request_error", "No."), Rejected),
        (typed("invalid_request_error", "Invalid `signature` in `thinking` block"), Opaque),
    ] {
        let beside = |raw: Value| json!({"error": {"message": "Provider returned error", "metadata": {"raw": raw}}});
        let quoted = json!({"error": {"message": format!("VendorException - {inner}. Model group: a")}});
        for outer in [beside(inner.to_string().into()), beside(inner.clone()), quoted] {
            for (label, status) in WIRES.into_iter().flat_map(|label| [(label, 400), (label, 502)]) {
                check(label, status, &outer, &cause);
            }
        }
    }
}

#[test]
fn the_kind_says_what_the_caller_can_do() {
    let bad_key = json!({"error": {"message": "No.", "details": [{"reason": "API_KEY_INVALID"}]}});
    for (status, body, kind) in [
        (Some(401), json!({}), ErrorKind::Credentials),
        (Some(400), bad_key, ErrorKind::Credentials),
        (Some(400), json!({"error": "Incorrect API key provided."}), ErrorKind::Credentials),
        (Some(403), json!({"message": "The security token is invalid."}), ErrorKind::Credentials),
        (None, typed("authentication_error", "No."), ErrorKind::Credentials),
        (Some(402), json!({}), ErrorKind::Unavailable),
        (Some(503), json!({}), ErrorKind::Unavailable),
        (None, failed_response("novel", "No."), ErrorKind::Unavailable),
        (Some(403), json!({"error": "Content violates usage guidelines. API key ID: 1"}), ErrorKind::Rejected),
        (Some(413), json!({}), ErrorKind::Rejected),
    ] {
        assert_eq!(judge("openai", status, &body).kind, kind, "{status:?} {body}");
    }
}

#[test]
fn a_wait_is_read_from_the_message_unless_a_header_gives_one() {
    for (message, millis) in [
        ("Please try again in 1.2s. Visit our site.", Some(1_200)),
        ("Please try again in 6m0s.", Some(360_000)),
        ("Try again in 1h2m3.5s", Some(3_723_500)),
        ("Try again in 350ms.", Some(350)),
        ("Please retry after 20 seconds. To raise the limit, ask.", Some(20_000)),
        ("Please retry in 48.250000000s.", Some(48_250)),
        ("please try again after 1 seconds", Some(1_000)),
        ("Please wait 1 minute 30 seconds before retrying.", Some(90_000)),
        ("Wait a little, and try again in 2 minutes.", Some(120_000)),
        ("It timed out after 30 seconds. Try again in a while.", None),
        ("Try again in -5s, or retry in 99999999999999999999999s.", None),
    ] {
        let wait = judge("openai", None, &failed_response("rate_limit_exceeded", message)).wait;
        assert_eq!(wait, millis.map(Duration::from_millis), "{message}");
    }
    let body = openai("rate_limit_exceeded", "Try again in 2s.");
    let wrapped = json!({"error": {"message": "No.", "metadata": {"raw": body.to_string()}}});
    assert_eq!(judge("openrouter", 429, &wrapped).wait, Some(Duration::from_secs(2)));
    let with_header = judge_with("openai", Some(429), &body.to_string(), &[("retry-after", "7")]);
    assert_eq!(with_header.wait, Some(Duration::from_secs(7)));
}
