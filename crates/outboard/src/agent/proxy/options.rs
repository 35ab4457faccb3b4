//! An agent and a client's request make one agent for that request.

use std::sync::Arc;

use crate::{
    agent::{Agent, Parts, Verdict, limits::Limits, toolbox},
    error::{Error, Result},
    json::Json,
    tool::AnyTool,
    wire::ModelSettings,
};

/// What a client's request adds to an agent.
#[derive(Default)]
pub struct ClientOptions {
    /// It follows the agent's own system prompt.
    pub system: String,
    /// They join the agent's own.
    pub tools: Vec<AnyTool>,
    /// Each replaces the agent's own.
    pub settings: ModelSettings,
    /// The schema that the answer must fit.
    pub output: Option<Json>,
}

/// What an agent's models cannot do of what they are asked.
pub struct Support {
    /// The settings, tools and tool options that the first model is not sent.
    pub left_out: Vec<String>,
    /// Some model cannot take the stop sequences.
    pub lacks_stop: bool,
    /// The first model cannot be made to make the call that was chosen.
    pub lacks_forcing: bool,
}

impl Agent {
    #[doc(hidden)]
    pub fn for_client(&self, ClientOptions { system, tools, settings, output }: ClientOptions) -> Result<Self> {
        let own = &*self.0;
        let settings = settings.or(&own.settings);
        settings.check()?;
        let added = toolbox::Toolbox::new(tools, own.config.as_ref())?;
        let mut toolbox = own.toolbox.clone();
        toolbox.provider_tools.extend(added.provider_tools);
        toolbox.functions.extend(added.functions);

        let mut parts = own.rebuilt(own.models(), toolbox, settings)?;
        parts.candidates.iter_mut().zip(&own.candidates).for_each(|(new, old)| new.share_credentials(old));
        let prompts = own.system.iter().cloned().chain([system]).filter(|text| !text.trim().is_empty());
        parts.system = prompts.reduce(|own, clients| format!("{own}\n\n{clients}"));
        parts.limits = Limits { is_per_request: true, ..parts.limits };
        if let Some(schema) = &output {
            let invalid = |why| Error::usage(format!("the answer's schema is not a valid JSON Schema: {why}"));
            parts.output = Some(toolbox::read_schema(schema).map_err(invalid)?);
        }
        #[cfg(feature = "mcp")]
        if let Some(servers) = crate::agent::mcp::Servers::joined(own.servers.as_ref(), &[]) {
            return Ok(Self(Arc::new(Parts { servers: Some(servers), ..parts })));
        }
        parts.toolbox.check_choice(&parts.settings)?;
        Ok(Self(Arc::<Parts>::new(parts)))
    }

    #[doc(hidden)]
    pub fn support(&self) -> Support {
        let (candidates, first) = (&self.0.candidates, &self.0.candidates[0]);
        let mut left_out = first.settings.left_out.clone();
        for tool in &first.tool_support {
            left_out.extend((tool.verdict == Verdict::Refused).then(|| tool.name.clone()));
            left_out.extend(tool.lacking.iter().map(|option| format!("{}.{option}", tool.name)));
        }
        Support {
            left_out,
            lacks_stop: candidates.iter().any(|candidate| candidate.settings.stop_obstacle.is_some()),
            lacks_forcing: first.settings.forcing_obstacle.is_some(),
        }
    }

    #[doc(hidden)]
    pub fn has_tool(&self, name: &str) -> bool {
        self.0.toolbox.is_taken(name)
    }

    #[doc(hidden)]
    pub fn has_typed_answer(&self) -> bool {
        self.0.output.is_some()
    }
}
