//! `--via`, which says how presets are served.

use std::collections::BTreeMap;

use clap::Args;
use outboard::{Config, Via};

use crate::exit::{Failure, Outcome};

const NATIVE: &str = "native";

#[derive(Args, Clone, Default)]
pub(crate) struct ViaFlag {
    /// The ways to serve the presets, in order: native, brave, exa, tavily, kimi, searxng, local or another model
    #[arg(long = "via", value_name = "WAY", value_delimiter = ',')]
    names: Vec<String>,
}

impl ViaFlag {
    /// The ways for each of `presets` that the flag is about. Fails if a way is unknown, or serves none of them.
    pub(crate) fn ways_of(&self, presets: &[&str], config: &Config) -> Outcome<BTreeMap<String, Vec<Via>>> {
        let mut all = Vec::new();
        for name in &self.names {
            let ways = config.resolve_way(name.trim()).map_err(|error| Failure::from(error).context("--via"))?;
            if !ways.iter().any(|way| presets.iter().any(|preset| way.serves(preset))) {
                let advice = "add web_search, web_fetch or code_execution with -T, or name another way";
                return Err(Failure::usage(format!("--via {name} serves none of the tools: {advice}")));
            }
            all.extend(ways);
        }
        // `--via native,brave` says nothing of `web_fetch`, which Brave does not serve.
        let has_others = |ways: &[Via]| ways.iter().any(|way| way.to_string() != NATIVE);
        let ways_of = |preset: &&str| {
            let ways = Vec::from_iter(all.iter().filter(|way| way.serves(preset)).cloned());
            (!ways.is_empty() && has_others(&ways) == has_others(&all)).then(|| (preset.to_string(), ways))
        };
        Ok(presets.iter().filter_map(ways_of).collect())
    }

    /// The ways as one word, if there are any.
    pub(crate) fn value(&self) -> Option<String> {
        (!self.names.is_empty()).then(|| self.names.join(","))
    }

    /// This flag if it was given, else one with an earlier [`value`](Self::value).
    pub(crate) fn or(self, earlier: Option<&String>) -> Self {
        match earlier {
            Some(value) if self.names.is_empty() => Self { names: value.split(',').map(Into::into).collect() },
            _ => self,
        }
    }
}
