//! The settings that models and agents take. A model takes what it takes on `generateContent`, under other names.

use crate::{
    json::{Node, object},
    wire::{
        google,
        setting_rules::{Forced, LOW_TO_HIGH, SettingRules, When, version},
        settings::Effort,
    },
};

/// An agent has no `generation_config`.
pub(super) const AGENT: SettingRules = SettingRules { sampling: When::Never, max_stops: 0, ..SettingRules::BASIC };

pub(super) fn rules(model: &str) -> SettingRules {
    let usual = google::settings::rules(model);
    SettingRules {
        temperature_field: "generation_config.temperature",
        top_p_field: "generation_config.top_p",
        stop_field: "generation_config.stop_sequences",
        // There is no field for a number of tokens to think for, so Gemini 2.5 takes levels too.
        efforts: if version(model, "gemini") == Some((2, 5)) { LOW_TO_HIGH } else { usual.efforts },
        effort_fields: level,
        tool_choice_field: "generation_config.tool_choice",
        tool_choice,
        ..usual
    }
}

fn level(effort: Effort) -> Node<'static> {
    object! {"generation_config": object! {"thinking_level": effort.as_str()}}
}

/// The choice governs functions only.
fn tool_choice(forced: Forced<'_>) -> Option<Node<'static>> {
    match forced {
        Forced::AnyTool => Some("any".into()),
        Forced::Function(name) => {
            Some(object! {"allowed_tools": object! {"mode": "any", "tools": Node::from_iter([name.to_owned()])}})
        }
        Forced::AnyProviderTool | Forced::ProviderTool(_) => None,
    }
}
