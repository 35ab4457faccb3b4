//! Ollama. A local server needs no key; ollama.com does.

use crate::{
    provider::{Auth, Base, ProviderSpec},
    wire::ollama::Ollama,
};

pub(super) const SPECS: &[ProviderSpec] = &[ProviderSpec {
    label: "ollama",
    models: "",
    wire: &Ollama,
    serves: "ollama",
    base: Base::Ollama,
    keys: &["OLLAMA_API_KEY"],
    auth: Auth::Optional,
    presets: &[],
}];
