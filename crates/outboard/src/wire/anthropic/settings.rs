//! The settings that models take on Messages.

use crate::wire::{cache::is_claude, claude, setting_rules::SettingRules};

/// Another vendor's model, or a deployment with a name of the user's, gets the fields as the API defines them.
pub(super) fn rules(model: &str) -> SettingRules {
    if is_claude(model) { claude::setting_rules(model) } else { claude::MESSAGES }
}
