//! The settings that each generation of Gemini takes.

use crate::{
    json::{Node, object},
    wire::{
        setting_rules::{EVERY_EFFORT, Forced, LOW_TO_HIGH, SettingRules, When, thinking_tokens, version},
        settings::Effort::{self, High, Low, Medium, Minimal},
    },
};

/// An alias such as `gemini-flash-latest` gets what every Gemini from 3 on takes.
pub(in crate::wire) fn rules(model: &str) -> SettingRules {
    let (version, is_pro) = (version(model, "gemini"), model.contains("-pro"));
    let efforts: &[Effort] = match version {
        // Pro cannot stop thinking.
        Some((2, 5)) if is_pro => &EVERY_EFFORT[1..],
        Some((2, 5)) => EVERY_EFFORT,
        Some((..=2, _)) => &[],
        _ if model.contains("-image") || !model.contains("gemini") => &[],
        Some((3, 0)) if is_pro => &[Low, High],
        Some((3, ..=6)) if !is_pro => &[Minimal, Low, Medium, High],
        _ => LOW_TO_HIGH,
    };
    SettingRules {
        // Later models take the fields and ignore them.
        sampling: if version > Some((3, 5)) { When::Never } else { When::Always },
        temperature_field: "generationConfig.temperature",
        top_p_field: "generationConfig.topP",
        stop_field: "generationConfig.stopSequences",
        max_stops: 5,
        efforts,
        reasons_by_default: !efforts.is_empty(),
        effort_fields: if version == Some((2, 5)) { budget } else { level },
        forcing: When::Always,
        tool_choice_field: "toolConfig.functionCallingConfig",
        tool_choice,
        ..SettingRules::BASIC
    }
}

fn budget(effort: Effort) -> Node<'static> {
    thinking_config(object! {"thinkingBudget": thinking_tokens(effort)})
}

fn level(effort: Effort) -> Node<'static> {
    thinking_config(object! {"thinkingLevel": effort.as_str().to_uppercase()})
}

fn thinking_config(config: Node<'_>) -> Node<'_> {
    object! {"generationConfig": object! {"thinkingConfig": config}}
}

/// The mode governs functions only.
fn tool_choice(forced: Forced<'_>) -> Option<Node<'static>> {
    match forced {
        Forced::AnyTool => Some(object! {"mode": "ANY"}),
        Forced::Function(name) => {
            Some(object! {"mode": "ANY", "allowedFunctionNames": Node::from_iter([name.to_owned()])})
        }
        Forced::AnyProviderTool | Forced::ProviderTool(_) => None,
    }
}
