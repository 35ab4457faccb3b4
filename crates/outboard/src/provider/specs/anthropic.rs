//! Anthropic, and any other server that speaks its API.

use super::GENERIC;
use crate::{
    provider::{Auth, Base, ProviderSpec, Recipe, Slot},
    wire::anthropic::Messages,
};

pub(super) const SPECS: &[ProviderSpec] =
    &[ANTHROPIC, ProviderSpec { label: GENERIC, base: Base::Given, keys: &[], presets: &[], ..ANTHROPIC }];

pub(super) const ANTHROPIC: ProviderSpec = ProviderSpec {
    label: "anthropic",
    models: "",
    wire: &Messages::ANTHROPIC,
    serves: "anthropic",
    base: Base::Url { default: "https://api.anthropic.com", variable: "ANTHROPIC_BASE_URL" },
    keys: &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
    auth: Auth::Header { name: "x-api-key", bearer_variable: "ANTHROPIC_AUTH_TOKEN" },
    presets: ANTHROPIC_PRESETS,
};

pub(super) const ANTHROPIC_PRESETS: &[Recipe] = &[
    Recipe {
        preset: "web_search",
        definition: Some(r#"{"type":"web_search_20250305","name":"web_search"}"#),
        body: None,
        options: &[
            ("maxUses", Slot::Definition("max_uses")),
            ("allowedDomains", Slot::Definition("allowed_domains")),
            ("blockedDomains", Slot::Definition("blocked_domains")),
            ("userLocation", Slot::Location("user_location")),
        ],
    },
    Recipe {
        preset: "web_fetch",
        definition: Some(r#"{"type":"web_fetch_20250910","name":"web_fetch","citations":{"enabled":true}}"#),
        body: None,
        options: &[
            ("maxUses", Slot::Definition("max_uses")),
            ("allowedDomains", Slot::Definition("allowed_domains")),
            ("blockedDomains", Slot::Definition("blocked_domains")),
        ],
    },
    Recipe {
        preset: "code_execution",
        definition: Some(r#"{"type":"code_execution_20250825","name":"code_execution"}"#),
        body: None,
        options: &[],
    },
];
