//! Hosted-tool fees that the catalog lacks, or has only for the models that it knows.

use jiff::Timestamp;

use super::Usd;

/// 2026-09-21, when xAI began to bill X search by what it fetches.
const X_SEARCH_BY_RESULT: Timestamp = Timestamp::constant(1_789_948_800, 0);

/// The list price of one billed request, before any free allowance. Prices are those of August to November 2026.
///
/// A wire counts billed requests under the provider tool's name, and gives each provider tool one of these kinds:
///
/// | Kind | One request is | Priced on |
/// |---|---|---|
/// | `web_search` | A search. Gemini 3: a query. Gemini 2, Nova: a grounded response | Most, but not Azure |
/// | `web_search_preview` | A search by OpenAI's older tool | OpenAI |
/// | `web_fetch` | A page: also URL context, `browser.open`, `fetch_url` | Anthropic, Gemini (free); Groq, Perplexity |
/// | `file_search` | A call: also xAI's collections search | OpenAI, xAI; Gemini (free) |
/// | `code_execution` | A call | xAI; Gemini (free) |
/// | `maps` | Gemini 3: a query. Gemini 2: a grounded response | Gemini |
/// | `x_search` | A call | xAI, until 2026-09-21 |
/// | `x_query` | An X search whose posts and profiles are counted | xAI (free) |
/// | `x_posts`, `x_users` | A post or profile that X search fetched | xAI |
/// | `tool_search`, `mcp` | A call | Anthropic, OpenAI (free) |
/// | `image_generation` | An image | None: see [`BillDetails::tools`](super::BillDetails::tools) |
/// | `kimi_search`, `kimi_search_pro`, `kimi_fetch` | A call that returned something | Kimi |
/// | `perplexity_search`, `exa_search`, `parallel_search`, `tako_search` | A call at default settings | The gateway |
///
/// Any other kind has no price unless the user gives one. Sandboxes that are billed by time (Anthropic, OpenAI, Groq,
/// Perplexity) have no count either: the wire names "container time" in [`Bill::missing`](super::Bill::missing).
pub(super) fn fee(provider: &str, model: &str, kind: &str, at: Timestamp) -> Option<Usd> {
    let cents_per_thousand = match provider {
        "anthropic" => anthropic(kind),
        "vertex" if model.contains("claude") => anthropic(kind),
        "google" | "vertex" => gemini(model, kind),
        "openai" => openai(model, kind),
        "bedrock" => bedrock(model, kind),
        "xai" => xai(kind, at),
        "groq" => groq(kind),
        "perplexity" => perplexity(kind),
        "kimi" => kimi(kind),
        "gateway" => gateway(kind),
        _ => None,
    };
    cents_per_thousand.map(|cents| Usd::scaled(cents, 5))
}

/// Cents per thousand requests, which reads as vendors print it: `2_50` is $2.50 per 1,000.
type Fee = Option<u64>;

/// <https://platform.claude.com/docs/en/agents-and-tools/tool-use/web-search-tool> and the pages beside it.
fn anthropic(kind: &str) -> Fee {
    match kind {
        "web_search" => Some(10_00),
        "web_fetch" | "tool_search" | "mcp" => Some(0),
        _ => None,
    }
}

/// <https://ai.google.dev/gemini-api/docs/pricing>
fn gemini(model: &str, kind: &str) -> Fee {
    let version = model.split_once("gemini-").and_then(|(_, rest)| rest.split(['.', '-']).next()?.parse::<u32>().ok());
    // An alias such as `gemini-flash-latest` stands for a current model, and the Deep Research agents run on one.
    match (kind, version.or((model.ends_with("-latest") || model.starts_with("deep-research")).then_some(3))) {
        ("web_search" | "maps", Some(3..)) => Some(14_00),
        ("web_search", Some(_)) => Some(35_00),
        ("maps", Some(_)) => Some(25_00),
        ("code_execution" | "web_fetch" | "file_search", _) => Some(0),
        _ => None,
    }
}

/// <https://developers.openai.com/api/docs/pricing>
fn openai(model: &str, kind: &str) -> Fee {
    let reasons = !model.starts_with("gpt-4") && !model.contains("-chat");
    match kind {
        "web_search_preview" if !reasons => Some(25_00),
        "web_search" | "web_search_preview" => Some(10_00),
        "file_search" => Some(2_50),
        "tool_search" | "mcp" => Some(0),
        _ => None,
    }
}

/// Item `USE1-Nova2.0Lite-nova-grounding` of the AWS price list.
fn bedrock(model: &str, kind: &str) -> Fee {
    (kind == "web_search" && model.contains("nova")).then_some(30_00)
}

/// <https://docs.x.ai/developers/pricing>
fn xai(kind: &str, at: Timestamp) -> Fee {
    match kind {
        "x_search" if at < X_SEARCH_BY_RESULT => Some(5_00),
        "web_search" | "code_execution" | "x_posts" => Some(5_00),
        "x_users" => Some(10_00),
        "x_query" => Some(0),
        "file_search" => Some(2_50),
        _ => None,
    }
}

/// <https://groq.com/pricing>
fn groq(kind: &str) -> Fee {
    match kind {
        "web_search" => Some(5_00),
        "web_fetch" => Some(1_00),
        _ => None,
    }
}

/// <https://docs.perplexity.ai/docs/agent-api/tools/web-search> and <https://docs.perplexity.ai/guides/pricing>
fn perplexity(kind: &str) -> Fee {
    match kind {
        "web_search" => Some(2_50),
        "web_fetch" => Some(50),
        _ => None,
    }
}

/// From <https://platform.kimi.ai/docs>, before tax.
fn kimi(kind: &str) -> Fee {
    match kind {
        "web_search" => Some(5_00),
        "kimi_search" | "kimi_fetch" => Some(2_00),
        "kimi_search_pro" => Some(3_00),
        _ => None,
    }
}

/// The search tools of Vercel's AI Gateway, with up to ten results a call.
fn gateway(kind: &str) -> Fee {
    match kind {
        "perplexity_search" | "parallel_search" => Some(5_00),
        "exa_search" | "tako_search" => Some(7_00),
        _ => None,
    }
}
