//! Reads a usage object. The two wires spell the token counts differently, and each host adds counters of its own.

use serde_json::Value;

use crate::{
    cost::{ByMedium, MediaTokens},
    message::Usage,
    wire::{Draft, Family, camel_case, charge},
};

/// Objects whose every number counts something that a hosted tool did.
const COUNTERS: &[&str] = &["server_side_tool_usage_details", "server_tool_use_details", "server_tool_use"];

/// Where hosts state the uses that they bill.
const BILLED: &[(Family, &str)] = &[
    // xAI
    (Family::WEB_SEARCH, "/server_side_tool_usage_details/web_search_calls"),
    (Family::X_SEARCH, "/server_side_tool_usage_details/x_search_calls"),
    (Family::CODE, "/server_side_tool_usage_details/code_interpreter_calls"),
    (Family::FILE_SEARCH, "/server_side_tool_usage_details/file_search_calls"),
    (Family::IMAGE, "/server_side_tool_usage_details/image_generation_calls"),
    // OpenRouter
    (Family::WEB_SEARCH, "/server_tool_use_details/web_search_requests"),
    (Family::WEB_SEARCH, "/server_tool_use/web_search_requests"),
    // DeepSeek
    (Family::WEB_SEARCH, "/server_tool_use/tool_search"),
    (Family::WEB_FETCH, "/server_tool_use/tool_fetch"),
    // Qwen
    (Family::WEB_SEARCH, "/x_tools/web_search/count"),
    (Family::WEB_FETCH, "/x_tools/web_extractor/count"),
    (Family::CODE, "/x_tools/code_interpreter/count"),
    // Perplexity
    (Family::WEB_SEARCH, "/tool_calls_details/web_search/invocation"),
    (Family::WEB_SEARCH, "/tool_calls_details/search_web/invocation"),
    (Family::WEB_SEARCH, "/num_search_queries"),
    (Family::WEB_FETCH, "/tool_calls_details/fetch_url/invocation"),
    // Xiaomi
    (Family::WEB_SEARCH, "/web_search_usage/tool_usage"),
];

/// Takes in the tokens, the counters and the cost that `usage` states.
pub(in crate::wire) fn read(usage: &Value, draft: &mut Draft) {
    read_tokens(usage, &mut draft.usage);
    draft.bill_details.media = media_tokens(usage);
    draft.bill_details.service.note(usage);
    draft.stated_cost = charge::stated(usage).or(draft.stated_cost);
    for (counter, count) in COUNTERS.iter().filter_map(|key| usage[key].as_object()).flatten() {
        count.as_u64().into_iter().for_each(|count| draft.count(&camel_case(counter), count));
    }
    for (family, _) in BILLED {
        billed(usage, *family).into_iter().for_each(|count| draft.bill(*family, count));
    }
}

/// How many uses of `family` the host says that it bills.
pub(in crate::wire) fn billed(usage: &Value, family: Family) -> Option<u64> {
    BILLED.iter().filter(|(billed, _)| *billed == family).find_map(|(_, at)| find(usage, at)?.as_u64())
}

pub(in crate::wire) fn media_tokens(usage: &Value) -> MediaTokens {
    let details = |keys: [&str; 2]| keys.into_iter().find_map(|key| usage.get(key)).unwrap_or(&Value::Null);
    let by_medium = |details: &Value| {
        let count = |key: &str| details[key].as_u64().unwrap_or(0);
        ByMedium { audio: count("audio_tokens"), image: count("image_tokens"), video: count("video_tokens") }
    };
    let input = details(["input_tokens_details", "prompt_tokens_details"]);
    MediaTokens {
        input: by_medium(input),
        cache_read: by_medium(&input["cached_tokens_details"]),
        output: by_medium(details(["output_tokens_details", "completion_tokens_details"])),
    }
}

pub(in crate::wire) fn read_tokens(stated: &Value, usage: &mut Usage) {
    let count = |places: &[&str]| places.iter().find_map(|at| find(stated, at)?.as_u64());
    let input = count(&["/input_tokens", "/prompt_tokens"]);
    let mut output = count(&["/output_tokens", "/completion_tokens"]);
    let mut reasoning =
        count(&["/output_tokens_details/reasoning_tokens", "/completion_tokens_details/reasoning_tokens"]);

    // xAI and Gemini leave reasoning out of the output count but not out of the total.
    if let (Some(input), Some(written), Some(total)) = (input, output, count(&["/total_tokens"])) {
        let gap = total.saturating_sub(input).saturating_sub(written);
        if gap > 0 && reasoning.is_none_or(|reasoning| reasoning == gap) {
            (output, reasoning) = (Some(written + gap), Some(gap));
        }
    }
    let cache_read = count(&[
        "/input_tokens_details/cached_tokens",
        "/input_tokens_details/cache_read_input_tokens",
        "/prompt_tokens_details/cached_tokens",
        "/prompt_cache_hit_tokens",
        "/cached_tokens",
    ]);
    let cache_write = count(&[
        "/input_tokens_details/cache_write_tokens",
        "/input_tokens_details/cache_creation_input_tokens",
        "/prompt_tokens_details/cache_write_tokens",
        "/cache_creation_input_tokens",
    ]);
    usage.input_tokens = input.or(usage.input_tokens);
    usage.output_tokens = output.or(usage.output_tokens);
    usage.reasoning_tokens = reasoning.or(usage.reasoning_tokens);
    usage.cache_read_tokens = cache_read.or(usage.cache_read_tokens);
    usage.cache_write_tokens = cache_write.or(usage.cache_write_tokens);
}

/// [`Value::pointer`] for paths with no escapes, which spares it two copies of each key.
fn find<'a>(usage: &'a Value, path: &str) -> Option<&'a Value> {
    path.split('/').skip(1).try_fold(usage, Value::get)
}
