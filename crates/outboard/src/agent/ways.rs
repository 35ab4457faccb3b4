//! The ways that a preset names, checked and ready to serve its calls.

use std::{ops::Range, sync::Arc};

use super::Agent;
use crate::{
    config::Config,
    cost::Usd,
    error::{Error, ErrorKind, Result},
    json::Json,
    tool::{
        self, Preset, ProviderTool, Via, portable,
        search::{Domains, Service},
    },
    wire::Function,
};

/// Those of one tool, in order. At least one of them is not native.
pub(super) struct Ways {
    /// What events and bills call the tool.
    pub(super) name: String,
    pub(super) preset: Preset,
    /// Each with its `via`.
    list: Vec<(String, Way)>,
    pub(super) domains: Domains,
    pub(super) country: Option<String>,
    pub(super) max_uses: Option<u64>,
    pub(super) secret_variables: Vec<String>,
}

pub(super) enum Way {
    Native,
    Service(Arc<dyn Service>),
    /// An agent whose one model has the preset as its one tool.
    Borrowed(Agent),
    /// It can never serve this tool, for this reason.
    Unfit(String),
}

/// The ways that serve the calls of one model.
#[derive(Clone)]
pub(super) struct Serving {
    pub(super) ways: Arc<Ways>,
    places: Range<usize>,
}

impl Ways {
    /// `None` if neither `tool` nor `config` names a way but the native one.
    pub(super) fn of(tool: &ProviderTool, name: &str, config: Option<&Config>) -> Result<Option<Arc<Self>>> {
        let Some(preset) = Preset::of(tool) else {
            let misplaced = format!("`{name}` takes no `via`: only web_search, web_fetch and code_execution do");
            return if tool.ways.is_empty() { Ok(None) } else { Err(Error::usage(misplaced)) };
        };
        let configured = config.filter(|_| tool.ways.is_empty()).map(|config| config.ways(preset.name()));
        let named = configured.as_ref().unwrap_or(&tool.ways);
        if named.iter().all(|via| matches!(via.0, tool::Way::Native)) {
            return Ok(None);
        }
        let invalid = |error: Error| Error::usage(format!("{name}: {error:#}"));
        let domain_list = |key| option::<Vec<String>>(tool, key).map(Option::unwrap_or_default).map_err(invalid);
        let domains = Domains::new(domain_list("allowedDomains")?, domain_list("blockedDomains")?);
        domains.check().map_err(invalid)?;
        let location = option::<Json>(tool, "userLocation").map_err(invalid)?;
        let list = named.iter().map(|via| Ok((via.to_string(), Way::new(via, tool, name, preset)?)));
        Ok(Some(Arc::new(Self {
            name: name.into(),
            preset,
            list: list.collect::<Result<_>>().map_err(invalid)?,
            domains,
            country: location.and_then(|location| location.text_at("/country").map(Into::into)),
            max_uses: option(tool, "maxUses").map_err(invalid)?,
            secret_variables: named.iter().flat_map(Via::secret_variables).collect(),
        })))
    }

    /// The place of the native way, unless it is before `first`.
    pub(super) fn native_from(&self, first: usize) -> Option<usize> {
        self.list.iter().skip(first).position(|(_, way)| matches!(way, Way::Native)).map(|at| first + at)
    }

    /// `None` if none of the ways from `first` up to `end` is fit to serve.
    pub(super) fn serving(self: &Arc<Self>, first: usize, end: Option<usize>) -> Option<Serving> {
        let serving = Serving { ways: self.clone(), places: first..end.unwrap_or(self.list.len()) };
        let is_fit = serving.iter().next().is_some();
        is_fit.then_some(serving)
    }

    /// Why each way that can never serve cannot.
    pub(super) fn unfit(&self) -> impl Iterator<Item = &str> {
        self.list.iter().filter_map(|(_, way)| if let Way::Unfit(reason) = way { Some(&**reason) } else { None })
    }

    pub(super) fn borrowed(&self) -> impl Iterator<Item = &Agent> {
        self.list.iter().filter_map(|(_, way)| if let Way::Borrowed(agent) = way { Some(agent) } else { None })
    }

    /// The function that stands for the tool. With `numbers`, the model is told to cite results by number.
    pub(super) fn function(&self, numbers: bool) -> Function {
        let (description, input) = (self.preset.description(numbers), self.preset.input_schema());
        Function { name: self.name.clone(), description, input, body: None }
    }
}

fn option<T: serde::de::DeserializeOwned>(tool: &ProviderTool, key: &str) -> Result<Option<T>> {
    let value = tool.options.iter().rfind(|(name, _)| name == key).map(|(_, value)| value.decode());
    value.transpose().map_err(|error| Error::usage(format!("`{key}` is not valid: {error}")))
}

impl Way {
    fn new(via: &Via, tool: &ProviderTool, name: &str, preset: Preset) -> Result<Self> {
        Ok(match &via.0 {
            tool::Way::Native => Self::Native,
            _ if portable(name) != name => {
                Self::Unfit(format!("{via} needs a function, which cannot be named {name:?}"))
            }
            tool::Way::Service(service) if service.serves(preset.name()) => Self::Service(service.clone()),
            tool::Way::Service(_) => Self::Unfit(format!("{via} does not serve {}", preset.name())),
            tool::Way::Model(model) => {
                let mut own = ProviderTool::preset(preset.name()).name(name);
                own.options = tool.options.iter().filter(|(option, _)| option != "maxUses").cloned().collect();
                // Only a sandbox's conversation goes on, and so gains from a cache.
                let model = model.clone().cache(model.cache.unwrap_or(preset == Preset::Code));
                let agent = Agent::builder().model(model).tool(own).build()?;
                let obstacle = agent.0.candidates[0].obstacles().next().map(|support| support.reason.clone());
                obstacle.map_or(Self::Borrowed(agent), |reason| Self::Unfit(format!("{via} cannot serve: {reason}")))
            }
        })
    }

    /// Fails if it lacks something, such as a key. It does not use the network.
    pub(super) fn check(&self) -> Result<()> {
        match self {
            Self::Native => Ok(()),
            Self::Service(service) => service.check(),
            Self::Borrowed(agent) => agent.0.candidates[0].connect().map(drop),
            Self::Unfit(reason) => Err(Error::new(ErrorKind::Unsupported, reason)),
        }
    }

    /// What one use may take of the money that is `left`.
    pub(super) fn share_of(&self, left: Usd, preset: Preset) -> Usd {
        match self {
            Self::Service(service) => service.price(preset.name()).unwrap_or_default(),
            // The other half is for the model that asked, which has yet to read the result and answer.
            _ => left.share(2),
        }
    }
}

impl Serving {
    /// The services and borrowed models in order, each with its `via`.
    pub(super) fn iter(&self) -> impl Iterator<Item = (&str, &Way)> {
        let ways = self.ways.list.get(self.places.clone()).unwrap_or_default().iter();
        ways.filter(|(_, way)| matches!(way, Way::Service(_) | Way::Borrowed(_))).map(|(via, way)| (&**via, way))
    }

    pub(super) fn first_via(&self) -> Option<String> {
        self.iter().next().map(|(via, _)| via.into())
    }

    /// Fails with what each way lacks if all lack something.
    pub(super) fn check(&self) -> Result<()> {
        let mut reasons = Vec::new();
        for (_, way) in self.iter() {
            let Err(error) = way.check() else { return Ok(()) };
            reasons.push(format!("{error:#}"));
        }
        Err(Error::new(ErrorKind::Credentials, format!("{} cannot be served: {}", self.ways.name, reasons.join("; "))))
    }
}
