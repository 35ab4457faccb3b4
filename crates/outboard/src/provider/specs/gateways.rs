//! Vercel's AI Gateway and OpenRouter. A model gets the wire that has a place for its vendor's tools.
//!
//! Each gateway ends with a spec for any model on each wire. The first, Chat Completions, is the default.

use super::{
    anthropic::ANTHROPIC_PRESETS,
    compatible::{XAI_PRESETS, XAI_RESPONSES},
    openai,
};
use crate::{
    provider::{Auth, Base, ProviderSpec, Recipe, Slot},
    wire::{
        Refusals,
        anthropic::Messages,
        chat::Chat,
        openai::settings,
        responses::{Include, Responses},
    },
};

pub(super) const SPECS: &[ProviderSpec] = &[
    ProviderSpec { models: "anthropic/", serves: "anthropic", presets: ANTHROPIC_PRESETS, ..VERCEL_MESSAGES },
    ProviderSpec { models: "openai/", wire: &VERCEL_OPENAI, serves: "openai", presets: OPENAI_PRESETS, ..VERCEL },
    ProviderSpec { models: "spacexai/", ..VERCEL_XAI },
    ProviderSpec { models: "xai/", ..VERCEL_XAI },
    VERCEL,
    ProviderSpec { wire: &Responses { refusals: VERCEL_TOOLS, ..ANY_MODEL }, presets: &[], ..VERCEL },
    VERCEL_MESSAGES,
    ProviderSpec { models: "anthropic/", serves: "anthropic", ..OPENROUTER_MESSAGES },
    ProviderSpec {
        models: "openai/",
        wire: &Responses { most_calls: MOST_CALLS, refusals: &[BASH], ..OPENAI_MODEL },
        serves: "openai",
        presets: &[SEARCH, FETCH, openai::CODE_EXECUTION],
        ..OPENROUTER
    },
    OPENROUTER,
    ProviderSpec { wire: &Responses { most_calls: MOST_CALLS, refusals: &[BASH], ..ANY_MODEL }, ..OPENROUTER },
    OPENROUTER_MESSAGES,
];

/// Neither gateway passes on the Files API.
const OPENAI_MODEL: Responses = Responses { files: false, compacts: false, background: false, ..Responses::OPENAI };
const ANY_MODEL: Responses =
    Responses { includes: &[Include::REASONING], mixes_vendors: true, ..Responses::COMPATIBLE };
const OPENAI_PRESETS: &[Recipe] = &[openai::WEB_SEARCH, openai::CODE_EXECUTION];

const VERCEL: ProviderSpec = ProviderSpec {
    label: "gateway",
    models: "",
    wire: &Chat {
        refusals: &[
            ("web_search_2", ONLY_ON_MESSAGES),
            ("web_fetch_2", ONLY_ON_MESSAGES),
            ("code_execution_2", ONLY_ON_MESSAGES),
            ("tool_search_tool_", ONLY_ON_MESSAGES),
            ("advisor_2", ONLY_ON_MESSAGES),
            ("bash_2", ONLY_ON_MESSAGES),
            ("text_editor_2", ONLY_ON_MESSAGES),
            ("memory_2", ONLY_ON_MESSAGES),
            ("computer_2", ONLY_ON_MESSAGES),
        ],
        marks_messages: true,
        settings: settings::gateway,
        ..Chat::COMPATIBLE
    },
    serves: "gateway",
    base: Base::Origin { default: Some("https://ai-gateway.vercel.sh"), variable: "AI_GATEWAY_BASE_URL", path: "/v1" },
    keys: &["AI_GATEWAY_API_KEY", "VERCEL_AI_GATEWAY_API_KEY", "VERCEL_OIDC_TOKEN"],
    auth: Auth::Bearer,
    presets: &[Recipe {
        preset: "web_search",
        definition: Some(r#"{"type":"vercel:perplexity_search"}"#),
        body: None,
        options: &[("allowedDomains", Slot::Definition("config.search_domain_filter"))],
    }],
};

const ONLY_ON_MESSAGES: &str =
    "Anthropic's tools need an `anthropic/` model on `api: messages`, with no `vercel:` tool beside them";
const VERCEL_TOOLS: Refusals = &[("vercel:", "the gateway's own tools work only on Chat Completions: use `api: chat`")];
const VERCEL_OPENAI: Responses = Responses { refusals: VERCEL_TOOLS, ..OPENAI_MODEL };
const VERCEL_XAI: ProviderSpec = ProviderSpec {
    wire: &Responses { refusals: VERCEL_TOOLS, ..XAI_RESPONSES },
    serves: "xai",
    presets: XAI_PRESETS,
    ..VERCEL
};

const VERCEL_MESSAGES: ProviderSpec = ProviderSpec {
    wire: &Messages {
        files: false,
        caches_request: false,
        compacts: false,
        refusals: VERCEL_TOOLS,
        ..Messages::ANTHROPIC
    },
    base: Base::Url { default: "https://ai-gateway.vercel.sh", variable: "AI_GATEWAY_BASE_URL" },
    presets: &[],
    ..VERCEL
};

const OPENROUTER: ProviderSpec = ProviderSpec {
    label: "openrouter",
    models: "",
    wire: &Chat {
        most_calls: MOST_CALLS,
        refusals: &[("openrouter:shell", NOT_ON_CHAT), APPLY_PATCH, ("openrouter:tool_search", NOT_ON_CHAT), BASH],
        settings: settings::gateway,
        ..Chat::COMPATIBLE
    },
    serves: "openrouter",
    base: Base::Origin { default: Some("https://openrouter.ai/api"), variable: "OPENROUTER_BASE_URL", path: "/v1" },
    keys: &["OPENROUTER_API_KEY"],
    auth: Auth::Bearer,
    presets: &[SEARCH, FETCH],
};

const MOST_CALLS: Option<u64> = Some(30);

const BASH: (&str, &str) = ("openrouter:bash", "OpenRouter has this tool only on Messages: use `api: messages`");
const APPLY_PATCH: (&str, &str) =
    ("openrouter:apply_patch", "OpenRouter has this tool only on Responses: use `api: responses`");
const NOT_ON_CHAT: &str = "OpenRouter does not have this tool on Chat Completions: use `api: responses`";

const OPENROUTER_MESSAGES: ProviderSpec = ProviderSpec {
    wire: &Messages {
        files: false,
        beta_headers: &["anthropic-beta", "x-anthropic-beta"],
        caches_request: false,
        compacts: false,
        refusals: &[APPLY_PATCH],
        ..Messages::ANTHROPIC
    },
    base: Base::Url { default: "https://openrouter.ai/api", variable: "OPENROUTER_BASE_URL" },
    ..OPENROUTER
};

/// A vendor's own search may ignore limits and filters without saying so, so the preset names an engine that keeps them.
const SEARCH: Recipe = Recipe {
    preset: "web_search",
    definition: Some(r#"{"type":"openrouter:web_search","parameters":{"engine":"exa"}}"#),
    body: None,
    options: &[
        ("maxUses", Slot::Definition("parameters.max_uses")),
        ("allowedDomains", Slot::Definition("parameters.allowed_domains")),
        ("blockedDomains", Slot::Definition("parameters.excluded_domains")),
    ],
};

const FETCH: Recipe = Recipe {
    preset: "web_fetch",
    definition: Some(r#"{"type":"openrouter:web_fetch"}"#),
    body: None,
    options: &[
        ("maxUses", Slot::Definition("parameters.max_uses")),
        ("allowedDomains", Slot::Definition("parameters.allowed_domains")),
        ("blockedDomains", Slot::Definition("parameters.blocked_domains")),
    ],
};
