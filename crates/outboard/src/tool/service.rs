//! The presets that no model has itself. A service does the work, and the model is given a function that calls it.

use super::{Form, ProviderTool, Settings, Tool, kimi};
use crate::{
    error::{Error, Result},
    json::Json,
};

/// One way to serve a preset.
pub(crate) struct Service {
    preset: &'static str,
    /// Who does the work, as messages name it.
    pub(crate) label: &'static str,
    /// Makes the function from the preset's options. Fails if the service does not take them.
    function: fn(&[(String, Json)]) -> Result<Tool>,
}

const SERVICES: &[Service] = &[
    Service { preset: "kimi_search", label: "Kimi's search API", function: kimi::search_preset },
    Service { preset: "kimi_fetch", label: "Kimi's fetch API", function: kimi::fetch_preset },
];

impl Service {
    /// The service that serves `tool`, if one does.
    pub(crate) fn of(tool: &ProviderTool) -> Option<&'static Self> {
        SERVICES.iter().find(|service| matches!(&tool.form, Form::Preset(preset) if preset == service.preset))
    }

    /// The function that stands for `tool`, with its name and settings.
    pub(crate) fn function(&self, tool: &ProviderTool) -> Result<Tool> {
        let Self { preset, label, .. } = self;
        if !tool.betas.is_empty() || tool.settings.is_answered() {
            return Err(Error::usage(format!("{preset} is served by {label}, so it takes no `betas` or handler")));
        }
        let function = (self.function)(&tool.options)?;
        let settings = Settings { handler: function.settings.handler, ..tool.settings.clone() };
        Ok(Tool { name: tool.name.clone().unwrap_or(function.name), body: tool.body.clone(), settings, ..function })
    }
}
