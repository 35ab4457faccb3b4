//! The Gemini API, and Gemini and Claude on Vertex.

use super::anthropic::ANTHROPIC_PRESETS;
use crate::{
    provider::{Auth, Base, ProviderSpec, Recipe, Slot, endpoint::Vertex},
    wire::{anthropic::Messages, google::GenerateContent, interactions::Interactions},
};

pub(super) const SPECS: &[ProviderSpec] = &[
    ProviderSpec { models: "deep-research", wire: &Interactions::DEEP_RESEARCH, presets: TYPED_PRESETS, ..GOOGLE },
    GOOGLE,
    ProviderSpec { wire: &Interactions::MODEL, presets: TYPED_PRESETS, ..GOOGLE },
    ProviderSpec {
        label: "vertex",
        models: "claude",
        wire: &Messages { vertex: true, files: false, compacts: false, ..Messages::ANTHROPIC },
        serves: "anthropic",
        base: Base::Vertex(&Vertex {
            version: "v1",
            url: "ANTHROPIC_VERTEX_BASE_URL",
            project: &["ANTHROPIC_VERTEX_PROJECT_ID", "GOOGLE_CLOUD_PROJECT"],
            location: &["CLOUD_ML_REGION", "GOOGLE_CLOUD_LOCATION"],
        }),
        keys: &[],
        auth: Auth::GoogleCloud { key_header: None },
        // Of Anthropic's hosted tools, Vertex has only the first, web search.
        presets: ANTHROPIC_PRESETS.split_at(1).0,
    },
    ProviderSpec { models: "deep-research", wire: &Interactions::DEEP_RESEARCH, presets: TYPED_PRESETS, ..VERTEX },
    VERTEX,
    ProviderSpec { wire: &Interactions::MODEL, presets: TYPED_PRESETS, ..VERTEX },
];

const GOOGLE: ProviderSpec = ProviderSpec {
    label: "google",
    models: "",
    wire: &GenerateContent { vertex: false },
    serves: "google",
    base: Base::Gemini,
    keys: &["GOOGLE_API_KEY", "GEMINI_API_KEY"],
    auth: Auth::Header { name: "x-goog-api-key", bearer_variable: "" },
    presets: &[WEB_SEARCH, WEB_FETCH, CODE_EXECUTION],
};

const VERTEX: ProviderSpec = ProviderSpec {
    label: "vertex",
    models: "",
    wire: &GenerateContent { vertex: true },
    serves: "google",
    base: Base::Vertex(&Vertex {
        version: "v1beta1",
        url: "GOOGLE_VERTEX_BASE_URL",
        project: &["GOOGLE_CLOUD_PROJECT"],
        location: &["GOOGLE_CLOUD_LOCATION"],
    }),
    keys: &["GOOGLE_VERTEX_API_KEY"],
    auth: Auth::GoogleCloud { key_header: Some("x-goog-api-key") },
    presets: &[
        Recipe { options: &[("blockedDomains", Slot::Definition("googleSearch.excludeDomains"))], ..WEB_SEARCH },
        WEB_FETCH,
        CODE_EXECUTION,
    ],
};

const WEB_SEARCH: Recipe =
    Recipe { preset: "web_search", definition: Some(r#"{"googleSearch":{}}"#), body: None, options: &[] };
const WEB_FETCH: Recipe = Recipe { preset: "web_fetch", definition: Some(r#"{"urlContext":{}}"#), ..WEB_SEARCH };
const CODE_EXECUTION: Recipe =
    Recipe { preset: "code_execution", definition: Some(r#"{"codeExecution":{}}"#), ..WEB_SEARCH };

/// The same tools, as the Interactions API names them.
const TYPED_PRESETS: &[Recipe] = &[
    Recipe { definition: Some(r#"{"type":"google_search"}"#), ..WEB_SEARCH },
    Recipe { definition: Some(r#"{"type":"url_context"}"#), ..WEB_FETCH },
    Recipe { definition: Some(r#"{"type":"code_execution"}"#), ..CODE_EXECUTION },
];
