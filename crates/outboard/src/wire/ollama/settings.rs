//! The settings that Ollama takes. It has no tool choice and no user.

use crate::{
    json::object,
    wire::{
        setting_rules::{LOW_TO_HIGH, OFF_OR_ON, SettingRules, has_any},
        settings::Effort,
    },
};

/// These answer `think: true` with "does not support thinking".
const WITHOUT_THINKING: &[&str] = &["llama", "gemma2", "gemma3", "mistral", "qwen2", "phi3", "llava"];

pub(super) fn rules(model: &str) -> SettingRules {
    let rules = SettingRules {
        temperature_field: "options.temperature",
        top_p_field: "options.top_p",
        stop_field: "options.stop",
        ..SettingRules::BASIC
    };
    if model.contains("gpt-oss") {
        SettingRules { efforts: LOW_TO_HIGH, effort_fields: |effort| object! {"think": effort.as_str()}, ..rules }
    } else if has_any(model, WITHOUT_THINKING) {
        rules
    } else {
        SettingRules { efforts: OFF_OR_ON, effort_fields: |effort| object! {"think": effort != Effort::None}, ..rules }
    }
}
