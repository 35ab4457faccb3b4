//! The settings that each vendor's models take on Converse.

use crate::{
    json::{Node, object},
    wire::{
        cache::is_claude,
        claude,
        setting_rules::{Forced, LOW_TO_HIGH, SettingRules, When, has_any},
        settings::Effort,
    },
};

pub(super) fn rules(model: &str) -> SettingRules {
    let vendor = if is_claude(model) {
        claude::setting_rules(model)
    } else if model.contains("nova-2") {
        // With `high` it takes no output cap, so neither `maxTokens` nor a budget would hold.
        let efforts = &[Effort::None, Effort::Low, Effort::Medium];
        SettingRules { efforts, effort_fields: nova_effort, forcing: When::Always, ..SettingRules::BASIC }
    } else if model.contains("gpt-oss") {
        let effort_fields = |effort: Effort| object! {"reasoning_effort": effort.as_str()};
        SettingRules { efforts: LOW_TO_HIGH, reasons_by_default: true, effort_fields, ..SettingRules::BASIC }
    } else if has_any(model, &["nova", "mistral-large", "arn:"]) {
        SettingRules { forcing: When::Always, ..SettingRules::BASIC }
    } else {
        // "This model doesn't support the toolConfig.toolChoice.any field."
        SettingRules::BASIC
    };
    SettingRules {
        temperature_field: "inferenceConfig.temperature",
        top_p_field: "inferenceConfig.topP",
        max_temperature: 1.0,
        stop_field: "inferenceConfig.stopSequences",
        effort_parent: Some("additionalModelRequestFields"),
        tool_choice_field: "toolConfig.toolChoice",
        tool_choice,
        user_field: None,
        ..vendor
    }
}

fn nova_effort(effort: Effort) -> Node<'static> {
    let config = match effort {
        Effort::None => object! {"type": "disabled"},
        _ => object! {"type": "enabled", "maxReasoningEffort": effort.as_str()},
    };
    object! {"reasoningConfig": config}
}

fn tool_choice(forced: Forced<'_>) -> Option<Node<'static>> {
    match forced {
        Forced::AnyTool => Some(object! {"any": object! {}}),
        Forced::Function(name) => Some(object! {"tool": object! {"name": name.to_owned()}}),
        Forced::AnyProviderTool | Forced::ProviderTool(_) => None,
    }
}
