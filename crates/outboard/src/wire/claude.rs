//! The settings that Claude takes, by its version. They are in the form of the Messages API, which other wires adapt.

use super::{
    setting_rules::{EVERY_EFFORT, Forced, SettingRules, When, has_any, thinking_tokens, version},
    settings::Effort::{self, High, Low, Max, Medium, XHigh},
};
use crate::json::{Node, object};

/// For any model behind the Messages API.
pub(super) const MESSAGES: SettingRules = SettingRules {
    max_temperature: 1.0,
    stop_field: "stop_sequences",
    // "each stop sequence must contain non-whitespace"
    takes_blank_stop: false,
    efforts: &[Effort::None, Low, Medium, High, Max],
    effort_fields: adaptive,
    forcing: When::Always,
    tool_choice,
    user_field: Some("metadata.user_id"),
    ..SettingRules::BASIC
};

/// A name with no version counts as the newest model.
pub(super) fn setting_rules(model: &str) -> SettingRules {
    let version = version(model, "claude").unwrap_or((u8::MAX, 0));
    let is_haiku = model.contains("haiku");
    let always_thinks = has_any(model, &["fable", "mythos"]) || version >= (5, 5) && !is_haiku;
    let efforts: &[Effort] = match version {
        _ if always_thinks => &[Low, Medium, High, XHigh, Max],
        _ if version >= (4, 7) => &[Effort::None, Low, Medium, High, XHigh, Max],
        (4, 6) => MESSAGES.efforts,
        _ if version >= (4, 0) => EVERY_EFFORT,
        _ => &[],
    };
    let has_budget = version < (4, 6);
    SettingRules {
        sampling: if version >= (4, 7) { When::Never } else { When::WithoutReasoning },
        // "`temperature` and `top_p` cannot both be specified for this model"
        takes_both: version < (4, 1),
        efforts,
        reasons_by_default: version >= (5, 0),
        effort_fields: if has_budget { budgeted } else { adaptive },
        // "Thinking may not be enabled when tool_choice forces tool use."
        forcing: match version {
            _ if has_budget => When::WithoutReasoning,
            _ if version > (5, 0) && !is_haiku => When::Never,
            _ => When::Always,
        },
        ..MESSAGES
    }
}

fn adaptive(effort: Effort) -> Node<'static> {
    match effort {
        Effort::None => object! {"thinking": object! {"type": "disabled"}},
        _ => object! {"thinking": object! {"type": "adaptive"}, "output_config": object! {"effort": effort.as_str()}},
    }
}

fn budgeted(effort: Effort) -> Node<'static> {
    match effort {
        Effort::None => adaptive(effort),
        _ => object! {"thinking": object! {"type": "enabled", "budget_tokens": thinking_tokens(effort)}},
    }
}

fn tool_choice(forced: Forced<'_>) -> Option<Node<'static>> {
    let name = match forced {
        Forced::AnyTool | Forced::AnyProviderTool => return Some(object! {"type": "any"}),
        Forced::Function(name) => name.to_owned(),
        Forced::ProviderTool(tool) => tool.text("/name")?,
    };
    Some(object! {"type": "tool", "name": name})
}
