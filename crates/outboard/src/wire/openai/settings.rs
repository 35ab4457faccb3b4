//! The settings that models take at each host of OpenAI's two APIs. A provider's spec names one of these functions.
//!
//! The rules are in the form of Chat Completions, and [`on_responses`] gives their form on Responses.

use crate::{
    json::{Node, object},
    wire::{
        cache::is_claude,
        claude,
        setting_rules::{
            EVERY_EFFORT, Forced, LOW_TO_HIGH, NONE_TO_HIGH, OFF_OR_ON, SettingRules, When, has_any, thinking_tokens,
            version,
        },
        settings::Effort::{self, High, Low, Max, Medium, Minimal, XHigh},
    },
};

/// Responses refuses a lower `max_output_tokens`.
pub(in crate::wire) const FEWEST_OUTPUT_TOKENS: u64 = 16;

/// What can be assumed of a model that we do not know.
const CHAT: SettingRules = SettingRules {
    efforts: NONE_TO_HIGH,
    effort_fields: |effort| object! {"reasoning_effort": effort.as_str()},
    forcing: When::Always,
    tool_choice: chat_choice,
    user_field: Some("user"),
    ..SettingRules::BASIC
};

/// A host with no rules of its own: the model's name decides.
pub(crate) fn compatible(model: &str) -> SettingRules {
    let model = model.rsplit('/').next().unwrap_or_default().trim_start_matches("ft:").to_ascii_lowercase();
    if is_claude(&model) {
        let SettingRules { stop_field, effort_fields, tool_choice, user_field, .. } = CHAT;
        SettingRules { stop_field, effort_fields, tool_choice, user_field, ..claude::setting_rules(&model) }
    } else if model.contains("gpt-oss") {
        SettingRules { efforts: LOW_TO_HIGH, reasons_by_default: true, ..CHAT }
    } else if model.contains("gpt-") || matches!(model.split('-').next(), Some("o1" | "o3" | "o4")) {
        gpt(&model)
    } else if model.contains("grok") {
        grok(&model)
    } else {
        CHAT
    }
}

pub(crate) fn openai(model: &str) -> SettingRules {
    let rules = compatible(model);
    SettingRules { max_stops: rules.max_stops.min(4), user_field: Some("safety_identifier"), ..rules }
}

/// A gateway turns one form of effort into each vendor's.
pub(crate) fn gateway(model: &str) -> SettingRules {
    SettingRules { effort_fields: nested_effort, ..compatible(model) }
}

pub(crate) fn groq(model: &str) -> SettingRules {
    let efforts = if model.contains("gpt-oss") { LOW_TO_HIGH } else { &[] };
    let rules = SettingRules { efforts, max_stops: 4, ..CHAT };
    if !model.contains("qwen3") {
        return rules;
    }
    let effort_fields = |effort| object! {"reasoning_effort": if effort == Effort::None { "none" } else { "default" }};
    SettingRules { efforts: OFF_OR_ON, effort_fields, ..rules }
}

pub(crate) fn deepseek(_model: &str) -> SettingRules {
    SettingRules {
        sampling: When::WithoutReasoning,
        efforts: &[Effort::None, Low, High, Max],
        reasons_by_default: true,
        effort_fields: |effort| {
            let mut fields = thinking_switch(effort);
            fields.set("reasoning_effort", (effort != Effort::None).then(|| effort.as_str()));
            fields
        },
        // "Thinking mode does not support this tool_choice"
        forcing: When::WithoutReasoning,
        ..CHAT
    }
}

/// Each of its models has a fixed temperature.
pub(crate) fn kimi(model: &str) -> SettingRules {
    let rules = SettingRules { sampling: When::Never, max_stops: 5, reasons_by_default: true, ..CHAT };
    if has_any(model, &["k2.5", "k2.6"]) {
        SettingRules { efforts: OFF_OR_ON, effort_fields: thinking_switch, forcing: When::WithoutReasoning, ..rules }
    } else if has_any(model, &["k2", "moonshot"]) {
        SettingRules { efforts: &[], forcing: When::Never, ..rules }
    } else {
        SettingRules { efforts: &[Low, High, Max], ..rules }
    }
}

pub(crate) fn qwen(model: &str) -> SettingRules {
    SettingRules {
        efforts: EVERY_EFFORT,
        reasons_by_default: model.contains("thinking") || version(model, "qwen") >= Some((3, 5)),
        effort_fields: |effort| {
            let is_on = effort != Effort::None;
            object! {"enable_thinking": is_on, "thinking_budget": is_on.then(|| thinking_tokens(effort))}
        },
        forcing: When::WithoutReasoning,
        ..CHAT
    }
}

/// It refuses a field that it does not know, such as `user`.
pub(crate) fn mistral(model: &str) -> SettingRules {
    let efforts = if has_any(model, &["mistral-small", "mistral-medium"]) { OFF_OR_ON } else { &[] };
    SettingRules { max_temperature: 1.5, efforts, user_field: None, ..CHAT }
}

/// `rules` in the form of Responses, which has no stop sequences.
pub(in crate::wire) fn on_responses(rules: SettingRules) -> SettingRules {
    let (effort_fields, tool_choice) = (nested_effort, responses_choice);
    SettingRules { min_tokens: FEWEST_OUTPUT_TOKENS, max_stops: 0, effort_fields, tool_choice, ..rules }
}

fn gpt(model: &str) -> SettingRules {
    // A name with no version is `gpt-4o` or one of the o series.
    let version = version(model, "gpt").filter(|_| !model.contains("gpt-4") && !model.contains("gpt-3"));
    let efforts: &[Effort] = match version {
        None if model.starts_with('o') && !model.contains("gpt") => LOW_TO_HIGH,
        None => &[],
        Some((5, 0)) if model.contains("-chat") => &[],
        Some(_) if model.contains("-chat") => &[Medium],
        Some((5, 0)) if model.contains("-pro") => &[High],
        Some(_) if model.contains("-pro") => &[Medium, High, XHigh],
        Some((5, ..=1)) if model.contains("-codex") => LOW_TO_HIGH,
        Some(_) if model.contains("-codex") => &[Low, Medium, High, XHigh],
        Some((5, 0)) => &[Minimal, Low, Medium, High],
        Some((5, 1)) => NONE_TO_HIGH,
        Some((5, ..=5)) => &[Effort::None, Low, Medium, High, XHigh],
        Some((major, _)) if major == 5 || has_any(model, &["gpt-6-sol", "luna", "terra"]) => {
            &[Effort::None, Low, Medium, High, XHigh, Max]
        }
        Some(_) => &[Low, Medium, High, XHigh, Max],
    };
    let Some(&lowest) = efforts.first() else { return SettingRules { efforts, ..CHAT } };
    SettingRules {
        // "Unsupported parameter: 'temperature' is not supported with this model.", and the same of `stop`.
        sampling: if lowest == Effort::None { When::WithoutReasoning } else { When::Never },
        max_stops: 0,
        efforts,
        reasons_by_default: lowest != Effort::None || version >= Some((5, 5)),
        ..CHAT
    }
}

fn grok(model: &str) -> SettingRules {
    let efforts: &[Effort] = match version(model, "grok") {
        _ if model.contains("non-reasoning") => return SettingRules { efforts: &[], ..CHAT },
        Some((3, _)) if model.contains("mini") => &[Low, High],
        Some((4, 3)) => NONE_TO_HIGH,
        Some((4, 5..=19) | (5.., _)) => LOW_TO_HIGH,
        _ => &[],
    };
    SettingRules { efforts, reasons_by_default: true, max_stops: 0, ..CHAT }
}

fn nested_effort(effort: Effort) -> Node<'static> {
    object! {"reasoning": object! {"effort": effort.as_str()}}
}

fn thinking_switch(effort: Effort) -> Node<'static> {
    object! {"thinking": object! {"type": if effort == Effort::None { "disabled" } else { "enabled" }}}
}

fn chat_choice(forced: Forced<'_>) -> Option<Node<'static>> {
    match forced {
        Forced::AnyTool | Forced::AnyProviderTool => Some("required".into()),
        Forced::Function(name) => Some(object! {"type": "function", "function": object! {"name": name.to_owned()}}),
        Forced::ProviderTool(_) => None,
    }
}

fn responses_choice(forced: Forced<'_>) -> Option<Node<'static>> {
    match forced {
        Forced::AnyTool | Forced::AnyProviderTool => Some("required".into()),
        Forced::Function(name) => Some(object! {"type": "function", "name": name.to_owned()}),
        // A gateway's own tool has no form as a choice.
        Forced::ProviderTool(tool) if tool.kind.contains(':') => None,
        Forced::ProviderTool(tool) => Some(object! {
            "type": tool.kind.clone(),
            "name": tool.text("/name"),
            "server_label": tool.text("/server_label"),
        }),
    }
}
