//! OpenAI, Azure, and any other server that speaks one of their two APIs.

use super::GENERIC;
use crate::{
    provider::{Auth, Base, ProviderSpec, Recipe, Slot},
    wire::{
        chat::{Chat, Schemas},
        openai::settings,
        responses::Responses,
    },
};

pub(super) const SPECS: &[ProviderSpec] = &[
    OPENAI,
    ProviderSpec { wire: &CHAT, presets: &[], ..OPENAI },
    AZURE,
    ProviderSpec { wire: &CHAT, presets: &[], ..AZURE },
    // It may be a proxy for OpenAI, and a server that is not ignores `include`.
    ProviderSpec {
        wire: &Responses {
            includes: Responses::OPENAI.includes,
            mixes_vendors: true,
            background: true,
            ..Responses::COMPATIBLE
        },
        ..ANY
    },
    ProviderSpec { wire: &Chat::COMPATIBLE, ..ANY },
];

const OPENAI: ProviderSpec = ProviderSpec {
    label: "openai",
    models: "",
    wire: &Responses::OPENAI,
    serves: "openai",
    base: Base::Url { default: "https://api.openai.com/v1", variable: "OPENAI_BASE_URL" },
    keys: &["OPENAI_API_KEY"],
    auth: Auth::Scoped(&[("openai-organization", "OPENAI_ORG_ID"), ("openai-project", "OPENAI_PROJECT_ID")]),
    presets: &[WEB_SEARCH, CODE_EXECUTION],
};

const AZURE: ProviderSpec = ProviderSpec {
    label: "azure",
    wire: &Responses { has_deployments: true, compacts: false, ..Responses::OPENAI },
    base: Base::Origin { default: None, variable: "AZURE_OPENAI_ENDPOINT", path: "/openai/v1" },
    keys: &["AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"],
    auth: Auth::Header { name: "api-key", bearer_variable: "AZURE_OPENAI_AD_TOKEN" },
    ..OPENAI
};

pub(super) const ANY: ProviderSpec = ProviderSpec {
    label: GENERIC,
    serves: GENERIC,
    base: Base::Given,
    keys: &[],
    auth: Auth::Bearer,
    presets: &[],
    ..OPENAI
};

const CHAT: Chat = Chat {
    max_tokens: "max_completion_tokens",
    schemas: Schemas::BesideTools,
    settings: settings::openai,
    refusals: &[("", "OpenAI's hosted tools do not work on Chat Completions: use `api: responses`")],
    ..Chat::COMPATIBLE
};

pub(super) const WEB_SEARCH: Recipe = Recipe {
    preset: "web_search",
    definition: Some(r#"{"type":"web_search"}"#),
    body: None,
    options: &[
        ("maxUses", Slot::Body("max_tool_calls")),
        ("allowedDomains", Slot::Definition("filters.allowed_domains")),
        ("blockedDomains", Slot::Definition("filters.blocked_domains")),
        ("userLocation", Slot::Location("user_location")),
    ],
};

pub(super) const CODE_EXECUTION: Recipe = Recipe {
    preset: "code_execution",
    definition: Some(r#"{"type":"code_interpreter","container":{"type":"auto"}}"#),
    body: None,
    options: &[],
};
