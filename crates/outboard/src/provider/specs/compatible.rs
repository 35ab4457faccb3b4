//! The vendors that copy OpenAI's APIs.

use super::openai::ANY;
use crate::{
    provider::{Base, ProviderSpec, Recipe, Slot},
    wire::{
        Refusals,
        chat::{Chat, Schemas},
        openai::settings,
        responses::{Include, Responses},
    },
};

pub(super) const SPECS: &[ProviderSpec] = &[
    XAI,
    ProviderSpec { wire: &XAI_CHAT, presets: &[], ..XAI },
    PERPLEXITY,
    ProviderSpec {
        wire: &Chat { asks_usage: false, pdf: false, ..Chat::COMPATIBLE },
        base: Base::Url { default: "https://api.perplexity.ai", variable: "PERPLEXITY_BASE_URL" },
        presets: &[],
        ..PERPLEXITY
    },
    GROQ,
    ProviderSpec {
        wire: &Responses { mixes_vendors: true, settings: settings::groq, ..NO_PDF },
        presets: &[bare("web_search", BROWSER_SEARCH)],
        ..GROQ
    },
    DEEPSEEK,
    // This model takes `web_search` and then ignores it.
    ProviderSpec { models: "deepseek-flash", wire: &DEEPSEEK_RESPONSES, ..DEEPSEEK },
    ProviderSpec { wire: &DEEPSEEK_RESPONSES, presets: &[WEB_SEARCH], ..DEEPSEEK },
    MISTRAL,
    QWEN,
    ProviderSpec {
        wire: &Responses { settings: settings::qwen, ..NO_PDF },
        presets: &[WEB_SEARCH, bare("web_fetch", r#"{"type":"web_extractor"}"#), CODE_EXECUTION],
        ..QWEN
    },
    KIMI,
    ProviderSpec {
        wire: &Responses { includes: &[Include::SOURCES], settings: settings::kimi, refusals: KIMI_REFUSALS, ..NO_PDF },
        presets: &[WEB_SEARCH],
        ..KIMI
    },
];

const NO_PDF: Responses = Responses { pdf: false, ..Responses::COMPATIBLE };

/// A preset that takes no options.
const fn bare(preset: &'static str, definition: &'static str) -> Recipe {
    Recipe { preset, definition: Some(definition), body: None, options: &[] }
}

const WEB_SEARCH: Recipe = bare("web_search", r#"{"type":"web_search"}"#);
const CODE_EXECUTION: Recipe = bare("code_execution", r#"{"type":"code_interpreter"}"#);

const XAI: ProviderSpec = ProviderSpec {
    label: "xai",
    wire: &XAI_RESPONSES,
    serves: "xai",
    base: Base::Url { default: "https://api.x.ai/v1", variable: "XAI_BASE_URL" },
    keys: &["XAI_API_KEY"],
    presets: XAI_PRESETS,
    ..ANY
};

pub(super) const XAI_RESPONSES: Responses = Responses {
    includes: &[Include::REASONING, Include::FILE_RESULTS],
    plain_reasoning: false,
    ..Responses::COMPATIBLE
};

pub(super) const XAI_PRESETS: &[Recipe] = &[
    Recipe {
        options: &[
            ("allowedDomains", Slot::Definition("allowed_domains")),
            ("blockedDomains", Slot::Definition("excluded_domains")),
        ],
        ..WEB_SEARCH
    },
    CODE_EXECUTION,
];

const XAI_CHAT: Chat = Chat {
    pdf: false,
    schemas: Schemas::BesideTools,
    refusals: &[("", "xAI's hosted tools do not work on Chat Completions: use `api: responses`")],
    ..Chat::COMPATIBLE
};

const PERPLEXITY: ProviderSpec = ProviderSpec {
    label: "perplexity",
    wire: &Responses {
        replays_items: false,
        mixes_vendors: true,
        response_format: true,
        reserved_names: &["web_search", "fetch_url", "people_search", "finance_search"],
        ..NO_PDF
    },
    serves: "perplexity",
    base: Base::Origin { default: Some("https://api.perplexity.ai"), variable: "PERPLEXITY_BASE_URL", path: "/v1" },
    keys: &["PERPLEXITY_API_KEY"],
    presets: &[
        Recipe {
            options: &[
                ("allowedDomains", Slot::Definition("filters.search_domain_filter")),
                ("userLocation", Slot::Definition("user_location")),
            ],
            ..WEB_SEARCH
        },
        bare("web_fetch", r#"{"type":"fetch_url"}"#),
        bare("code_execution", r#"{"type":"sandbox"}"#),
    ],
    ..ANY
};

const BROWSER_SEARCH: &str = r#"{"type":"browser_search"}"#;

const GROQ: ProviderSpec = ProviderSpec {
    label: "groq",
    wire: &Chat { max_tokens: "max_completion_tokens", pdf: false, settings: settings::groq, ..Chat::COMPATIBLE },
    serves: "groq",
    base: Base::Origin { default: Some("https://api.groq.com"), variable: "GROQ_BASE_URL", path: "/openai/v1" },
    keys: &["GROQ_API_KEY"],
    presets: &[
        Recipe {
            options: &[
                ("allowedDomains", Slot::Body("search_settings.include_domains")),
                ("blockedDomains", Slot::Body("search_settings.exclude_domains")),
            ],
            ..bare("web_search", BROWSER_SEARCH)
        },
        CODE_EXECUTION,
    ],
    ..ANY
};

const DEEPSEEK_RESPONSES: Responses = Responses { settings: settings::deepseek, ..NO_PDF };

const DEEPSEEK: ProviderSpec = ProviderSpec {
    label: "deepseek",
    wire: &Chat {
        needs_reasoning_content: true,
        images: false,
        pdf: false,
        schemas: Schemas::AnyJson,
        settings: settings::deepseek,
        ..Chat::COMPATIBLE
    },
    serves: "deepseek",
    base: Base::Url { default: "https://api.deepseek.com", variable: "DEEPSEEK_BASE_URL" },
    keys: &["DEEPSEEK_API_KEY"],
    presets: &[],
    ..ANY
};

const MISTRAL: ProviderSpec = ProviderSpec {
    label: "mistral",
    wire: &Chat {
        asks_usage: false,
        strict_history: true,
        pdf: false,
        settings: settings::mistral,
        ..Chat::COMPATIBLE
    },
    serves: "mistral",
    base: Base::Origin { default: Some("https://api.mistral.ai"), variable: "MISTRAL_BASE_URL", path: "/v1" },
    keys: &["MISTRAL_API_KEY"],
    presets: &[],
    ..ANY
};

const QWEN: ProviderSpec = ProviderSpec {
    label: "qwen",
    wire: &Chat { pdf: false, schemas: Schemas::AnyJson, settings: settings::qwen, ..Chat::COMPATIBLE },
    serves: "qwen",
    base: Base::Url {
        default: "https://dashscope-intl.aliyuncs.com/compatible-mode/v1",
        variable: "DASHSCOPE_BASE_URL",
    },
    keys: &["DASHSCOPE_API_KEY", "ALIBABA_API_KEY"],
    presets: &[
        Recipe { preset: "web_search", definition: None, body: Some(r#"{"enable_search":true}"#), options: &[] },
        Recipe {
            preset: "code_execution",
            definition: None,
            body: Some(r#"{"enable_code_interpreter":true}"#),
            options: &[],
        },
    ],
    ..ANY
};

const KIMI: ProviderSpec = ProviderSpec {
    label: "kimi",
    wire: &Chat {
        needs_reasoning_content: true,
        pdf: false,
        schemas: Schemas::AnyJson,
        settings: settings::kimi,
        refusals: KIMI_REFUSALS,
        ..Chat::COMPATIBLE
    },
    serves: "kimi",
    base: Base::Url { default: "https://api.moonshot.ai/v1", variable: "MOONSHOT_BASE_URL" },
    keys: &["MOONSHOT_API_KEY"],
    presets: &[],
    ..ANY
};

const KIMI_REFUSALS: Refusals = &[(
    "builtin_function",
    "Kimi retired `$web_search` on 2026-10-20: use the `kimi_search` preset, or `web_search` with `api: responses`",
)];
