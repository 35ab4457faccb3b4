//! Chooses the presets to offer.

use outboard::{Config, ProviderTool, ServedTool, Via};

use crate::{
    exit::{Failure, Outcome},
    flags::ViaFlag,
};

pub(super) const NAMES: [&str; 3] = ["web_search", "web_fetch", "code_execution"];

/// Fails if one of them has no way to be served.
pub(super) fn named(names: &[String], via: &ViaFlag, config: &Config) -> Outcome<Vec<ServedTool>> {
    let names = Vec::from_iter(NAMES.into_iter().filter(|known| names.iter().any(|name| name == known)));
    let mut ways = via.ways_of(&names, config)?;
    names.into_iter().map(|name| Ok(served(name, ways.remove(name), config)?)).collect()
}

/// Each that has a way to be served. Fails if none has.
pub(super) fn all(via: &ViaFlag, config: &Config) -> Outcome<Vec<ServedTool>> {
    let mut ways = via.ways_of(&NAMES, config)?;
    let tools = Vec::from_iter(NAMES.into_iter().filter_map(|name| served(name, ways.remove(name), config).ok()));
    let advice = "name a way such as --via tavily, set `presets` in the configuration, or name an agent with -a FILE";
    if tools.is_empty() { Err(Failure::usage(format!("there is no tool to offer: {advice}"))) } else { Ok(tools) }
}

fn served(name: &str, ways: Option<Vec<Via>>, config: &Config) -> outboard::Result<ServedTool> {
    ServedTool::new(ways.into_iter().flatten().fold(ProviderTool::preset(name), ProviderTool::via), config)
}
