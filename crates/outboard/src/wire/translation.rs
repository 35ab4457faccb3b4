//! Turns an agent's settings into one model's request fields, and says what that model does not support.

use super::{
    output_cap::BodyCaps,
    setting_rules::{Forced, SettingRules, When},
    settings::{Effort, ModelSettings, ToolChoice},
    tool_set::ToolSet,
};
use crate::{
    json::{Json, Node, object},
    text::Fingerprint,
};

/// OpenAI refuses a longer id of the end user.
const MAX_USER_BYTES: usize = 64;

/// Where a model's `body` can choose how much it reasons, as JSON pointers. Bedrock has them under a key of its own.
const EFFORT_FIELDS: &[&str] = &[
    "/thinking/budget_tokens",
    "/output_config/effort",
    "/reasoning/effort",
    "/reasoning/enabled",
    "/reasoning/max_tokens",
    "/reasoning_effort",
    "/reasoningConfig",
    "/enable_thinking",
    "/thinking_budget",
    "/think",
    "/generationConfig/thinkingConfig/thinkingLevel",
    "/generationConfig/thinkingConfig/thinkingBudget",
    "/generation_config/thinking_level",
];

/// An agent's settings as one model takes them. It is made once, when the agent is built.
#[derive(Clone, Default)]
pub(crate) struct Translation {
    /// The request fields for each setting that is sent, by the setting's name.
    fields: Vec<(&'static str, Json)>,
    /// The provider tool that a forced call needs in the request.
    forced_provider_tool: Option<String>,
    /// The output cap to ask for, unless the model's `body` has one.
    pub(crate) max_tokens: Option<u64>,
    /// The tokens to think for that `effort` came to, where the model takes a number.
    pub(crate) caps: BodyCaps,
    pub(crate) forbids_tools: bool,
    /// Each setting that is left out or changed, and why.
    pub(crate) notices: Vec<String>,
    /// The names of the settings that are not sent at all.
    pub(crate) left_out: Vec<String>,
    /// Why the model cannot be asked at all.
    pub(crate) stop_obstacle: Option<String>,
    /// Why the model cannot be asked for a turn's first response.
    pub(crate) forcing_obstacle: Option<String>,
}

/// The model that settings are translated for.
pub(crate) struct Recipient<'a> {
    pub(crate) rules: SettingRules,
    pub(crate) tool_set: &'a ToolSet,
    /// The model's own `body` and `maxTokens`.
    pub(crate) body: Option<&'a Json>,
    pub(crate) max_tokens: Option<u64>,
}

impl Translation {
    /// For an agent with no settings, and a model whose own output cap is `max_tokens`.
    pub(crate) fn none(max_tokens: Option<u64>) -> Self {
        Self { max_tokens, ..Self::default() }
    }

    pub(crate) fn new(settings: &ModelSettings, model: &Recipient<'_>) -> Self {
        let mut translation = Self::none(model.max_tokens);
        translation.add_max_tokens(settings, model);
        let is_forced = translation.add_tool_choice(settings, model);
        let is_reasoning = translation.add_effort(settings, model, is_forced);
        translation.add_sampling(settings, model, is_reasoning);
        translation.add_stop(settings, model);
        translation.add_user(settings, model);
        translation
    }

    /// The fields of the settings that `is_wanted` picks, with the tokens to think for kept under `cap`.
    pub(crate) fn fields(&self, is_wanted: impl Fn(&str) -> bool, cap: Option<u64>) -> Option<Json> {
        let wanted = self.fields.iter().filter(|(name, _)| is_wanted(name)).map(|(_, fields)| Node::from(fields));
        let mut all = wanted.reduce(|mut all, fields| {
            all.merge(fields);
            all
        })?;
        if let Some(cap) = cap {
            self.caps.lower(&mut all, cap);
        }
        Some(all.to_json())
    }

    /// Whether the setting `name` has fields.
    pub(crate) fn has(&self, name: &str) -> bool {
        self.fields.iter().any(|(own, _)| *own == name)
    }

    /// Whether a call is forced in a request with `tool_set`, from which a limit may have taken tools.
    pub(crate) fn forces_call(&self, tool_set: &ToolSet) -> bool {
        let is_declared = |name: &String| tool_set.provider_tools.iter().any(|tool| tool.name == *name);
        self.has("toolChoice") && !tool_set.is_empty() && self.forced_provider_tool.as_ref().is_none_or(is_declared)
    }

    fn add_max_tokens(&mut self, settings: &ModelSettings, model: &Recipient<'_>) {
        let Some(asked) = settings.max_tokens else { return };
        let tokens = asked.min(model.max_tokens.unwrap_or(u64::MAX)).max(model.rules.min_tokens);
        self.max_tokens = Some(tokens);
        if model.body_caps().output.is_some() {
            self.leave_out("maxTokens", BODY_WINS);
        } else if tokens != asked {
            let why = if tokens < asked { "the model's own maxTokens" } else { "the least that the model supports" };
            self.notices.push(format!("maxTokens {asked} is sent as {tokens}, {why}"));
        }
    }

    /// Returns whether a call is forced.
    fn add_tool_choice(&mut self, settings: &ModelSettings, model: &Recipient<'_>) -> bool {
        let Some(choice) = &settings.tool_choice else { return false };
        if self.gives_way("toolChoice", model.rules.tool_choice_field, model) {
            return false;
        }
        let name = match choice {
            ToolChoice::Auto | ToolChoice::None => {
                self.forbids_tools = *choice == ToolChoice::None;
                return false;
            }
            ToolChoice::Required => None,
            ToolChoice::Tool(name) => Some(&**name),
        };
        match model.forced_call(name) {
            Ok(value) => {
                let is_function = |name: &&str| model.tool_set.has_function(model.tool_set.declared_name(name));
                self.forced_provider_tool = name.filter(|name| !is_function(name)).map(str::to_owned);
                self.add("toolChoice", model.rules.tool_choice_field, value);
            }
            Err(why) => {
                let choice = name.unwrap_or("required");
                self.forcing_obstacle = Some(format!("does not support toolChoice `{choice}`: {why}"));
            }
        }
        self.forcing_obstacle.is_none()
    }

    /// Returns whether the model will reason.
    fn add_effort(&mut self, settings: &ModelSettings, model: &Recipient<'_>, is_forced: bool) -> bool {
        let (rules, asked) = (&model.rules, settings.effort);
        let in_body = model.body_reasoning();
        let is_overruled = in_body.sets_effort || in_body.is_on == Some(true) && asked == Some(Effort::None);
        let by_default = in_body.is_on.unwrap_or(rules.reasons_by_default);
        if is_overruled || rules.efforts.is_empty() {
            match asked {
                Some(_) if is_overruled => self.leave_out("effort", BODY_WINS),
                Some(effort) if effort != Effort::None || by_default => self.leave_out("effort", UNSUPPORTED),
                _ => {}
            }
            return by_default;
        }

        let wants_reasoning = asked.map_or(by_default, |effort| effort != Effort::None);
        let (mut level, mut why) = match asked {
            // Reasoning stays off for the whole turn, since it cannot be switched on between a call and its result.
            _ if wants_reasoning && is_forced && rules.forcing == When::WithoutReasoning => {
                (Effort::None, "the model cannot reason when toolChoice forces a call")
            }
            Some(effort) => (nearest(effort, rules.efforts), "the model does not support that level"),
            None => return by_default,
        };
        let cap = model.body_caps().output.or(self.max_tokens).unwrap_or(u64::MAX);
        let caps = BodyCaps::read(&model.effort_fields(level));
        if caps.thinking.is_some() && cap < caps.lowest_legal() {
            (level, why) = (rules.efforts[0], "maxTokens leaves too little room to reason");
        }
        match asked {
            Some(asked) if asked == level => {}
            Some(asked) => self.notices.push(format!("effort {asked} is sent as {level}, because {why}")),
            None => self.notices.push(format!("reasoning is turned off, because {why}")),
        }
        let fields = model.effort_fields(level);
        self.caps = BodyCaps::read(&fields);
        self.fields.push(("effort", fields));
        level != Effort::None
    }

    fn add_sampling(&mut self, settings: &ModelSettings, model: &Recipient<'_>, is_reasoning: bool) {
        let rules = &model.rules;
        let mut has_one = model.body_has(rules.temperature_field) || model.body_has(rules.top_p_field);
        for (name, field, value, most) in [
            ("temperature", rules.temperature_field, settings.temperature, rules.max_temperature),
            ("topP", rules.top_p_field, settings.top_p, 1.0),
        ] {
            let Some(value) = value.filter(|_| !self.gives_way(name, field, model)) else { continue };
            if rules.sampling == When::Never {
                self.leave_out(name, UNSUPPORTED);
            } else if !rules.sampling.holds(is_reasoning) {
                self.leave_out(name, "the model does not support it while it reasons");
            } else if has_one && !rules.takes_both {
                self.leave_out(name, "the model does not support temperature and topP together");
            } else {
                if value > most {
                    self.notices.push(format!("{name} {value} is sent as {most}, the most that the model supports"));
                }
                self.add(name, field, Node::Raw(value.min(most).to_string().into()));
                has_one = true;
            }
        }
    }

    fn add_stop(&mut self, settings: &ModelSettings, model: &Recipient<'_>) {
        let (rules, sequences) = (&model.rules, settings.stop_sequences());
        if sequences.is_empty() || self.gives_way("stop", rules.stop_field, model) {
            return;
        }
        let what = if rules.max_stops == 0 {
            "`stop`".into()
        } else if sequences.len() > rules.max_stops {
            format!("more than {} texts in `stop`", rules.max_stops)
        } else if !rules.takes_blank_stop && sequences.iter().any(|text| text.trim().is_empty()) {
            "a text in `stop` that is all white space".into()
        } else {
            return self.add("stop", rules.stop_field, sequences.iter().collect());
        };
        self.stop_obstacle = Some(format!("does not support {what}"));
    }

    fn add_user(&mut self, settings: &ModelSettings, model: &Recipient<'_>) {
        let Some(id) = &settings.user else { return };
        let Some(field) = model.rules.user_field else { return self.leave_out("user", UNSUPPORTED) };
        if !self.gives_way("user", field, model) {
            // A hash tells users apart as well as the id does.
            let id = if id.len() > MAX_USER_BYTES { format!("{:016x}", Fingerprint::of(id).0) } else { id.clone() };
            self.add("user", field, id.into());
        }
    }

    fn add(&mut self, name: &'static str, field: &'static str, value: Node<'_>) {
        let mut fields = object! {};
        *fields.at(field) = value;
        self.fields.push((name, fields.to_json()));
    }

    /// Whether the model's `body` has the field. Merging the two would mix their lists and objects.
    fn gives_way(&mut self, name: &str, field: &str, model: &Recipient<'_>) -> bool {
        let is_taken = model.body_has(field);
        if is_taken {
            self.leave_out(name, BODY_WINS);
        }
        is_taken
    }

    fn leave_out(&mut self, name: &str, why: &str) {
        self.notices.push(format!("{name} is left out, because {why}"));
        self.left_out.push(name.into());
    }
}

const BODY_WINS: &str = "the model's `body` sets it";
const UNSUPPORTED: &str = "the model does not support it";

/// What a model's `body` says about reasoning.
#[derive(Default)]
struct BodyReasoning {
    /// `None` if it leaves that to the model.
    is_on: Option<bool>,
    sets_effort: bool,
}

impl Recipient<'_> {
    fn body_has(&self, field: &str) -> bool {
        self.body.is_some_and(|body| Node::from(body).remove(field))
    }

    fn body_caps(&self) -> BodyCaps {
        self.body.map(BodyCaps::read).unwrap_or_default()
    }

    fn body_reasoning(&self) -> BodyReasoning {
        let Some(body) = self.body.map(Json::to_value) else { return BodyReasoning::default() };
        let body = self.rules.effort_parent.map_or(&body, |parent| &body[parent]);
        let effort = EFFORT_FIELDS.iter().find_map(|field| body.pointer(field));
        let is_off = |value: &serde_json::Value| {
            *value == false || *value == 0 || *value == "none" || *value == "disabled" || value["type"] == "disabled"
        };
        // `thinking: {type: adaptive}` turns reasoning on, and leaves its amount to `effort`.
        let is_on = body.pointer("/thinking/type").or(effort).map(|value| !is_off(value));
        BodyReasoning { is_on, sets_effort: effort.is_some() || is_on == Some(false) }
    }

    fn effort_fields(&self, level: Effort) -> Json {
        let mut fields = object! {};
        let parent = self.rules.effort_parent.into_iter().fold(&mut fields, Node::entry);
        parent.merge((self.rules.effort_fields)(level));
        fields.to_json()
    }

    /// The tool choice that forces a call of the tool `name`, or of any. Fails with the reason if there is none.
    fn forced_call(&self, name: Option<&str>) -> Result<Node<'static>, &'static str> {
        let (rules, tool_set) = (&self.rules, self.tool_set);
        // Any Claude refuses a forced call beside a number of tokens to think for.
        let has_budget = self.body_has("thinking.budget_tokens")
            || self.body_has("additionalModelRequestFields.thinking.budget_tokens");
        if rules.forcing == When::Never {
            return Err("it cannot be made to call a tool");
        } else if has_budget || !rules.forcing.holds(self.body_reasoning().is_on == Some(true)) {
            return Err("it cannot be made to call a tool while its `body` turns reasoning on");
        }

        // A feature that is switched on in the body has no definition, and is no tool to the API.
        let provider_tools: Vec<_> =
            tool_set.provider_tools.iter().filter(|tool| tool.definition.is_object()).collect();
        let has_functions = !tool_set.functions.is_empty();
        let value = match name {
            None if has_functions => (rules.tool_choice)(Forced::AnyTool),
            None if provider_tools.is_empty() => return Err("it is sent no tool that can be forced"),
            None => (rules.tool_choice)(Forced::AnyProviderTool),
            Some(name) if tool_set.has_function(tool_set.declared_name(name)) => {
                (rules.tool_choice)(Forced::Function(tool_set.declared_name(name)))
            }
            Some(name) => {
                let tool = provider_tools.iter().find(|tool| tool.name == name).ok_or("it is not sent that tool")?;
                let is_alone = !has_functions && provider_tools.len() == 1;
                let as_any = || is_alone.then_some(Forced::AnyProviderTool).and_then(rules.tool_choice);
                (rules.tool_choice)(Forced::ProviderTool(tool)).or_else(as_any)
            }
        };
        value.ok_or("its API cannot force that provider tool")
    }
}

/// The one of `levels` that is closest to `effort`, and the higher of two. Some reasoning never becomes none.
fn nearest(effort: Effort, levels: &[Effort]) -> Effort {
    let fitting = levels.iter().rev().filter(|level| **level != Effort::None || effort == Effort::None);
    fitting.min_by_key(|level| (**level as u8).abs_diff(effort as u8)).copied().unwrap_or(Effort::None)
}
