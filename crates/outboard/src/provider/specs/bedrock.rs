//! Amazon Bedrock. Its system tools belong to Amazon's own Nova models.

use crate::{
    provider::{Auth, Base, ProviderSpec, Recipe},
    wire::bedrock::Converse,
};

pub(super) const SPECS: &[ProviderSpec] = &[ProviderSpec {
    label: "bedrock",
    models: "",
    wire: &Converse,
    serves: "bedrock",
    base: Base::Bedrock,
    keys: &["AWS_BEARER_TOKEN_BEDROCK"],
    auth: Auth::Aws,
    presets: &[
        Recipe {
            preset: "web_search",
            definition: Some(r#"{"systemTool":{"name":"nova_grounding"}}"#),
            body: None,
            options: &[],
        },
        Recipe {
            preset: "code_execution",
            definition: Some(r#"{"systemTool":{"name":"nova_code_interpreter"}}"#),
            body: None,
            options: &[],
        },
    ],
}];
