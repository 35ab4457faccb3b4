//! `outboard models`.

use clap::Args;
use outboard::{
    Config, Usd,
    listing::{self, ModelListing, ProviderListing},
};
use serde_json::json;

use crate::{
    exit::{Exit, Outcome},
    flags::ConfigFlag,
    terminal::{self, Line, Table},
    view::figures::count,
};

#[derive(Args)]
pub(crate) struct Models {
    /// Only models whose names have this text, from any provider
    text: Option<String>,
    /// Also list the models of providers whose key is not set
    #[arg(long)]
    all: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    config: ConfigFlag,
}

impl Models {
    pub(crate) fn run(self) -> Outcome {
        let config = self.config.load()?;
        let (providers, text) = (listing::providers(&config), self.text.as_deref().unwrap_or_default().to_lowercase());
        let shown = providers.iter().filter(|provider| provider.has_key || self.all || self.text.is_some());
        let ids = shown.flat_map(|provider| listing::model_ids(provider.label)).filter(|id| id.contains(&text));
        // A pattern in the configuration can give a name to another model.
        let own = |id: String| config.resolve(&id).ok()?.into_iter().find(|model| model.to_string() == id);
        let models = ids.filter_map(own).map(|model| listing::describe(&model)).collect::<Result<Vec<_>, _>>()?;
        let aliases = aliases(&config, &providers);
        if self.json {
            let aliases = serde_json::Map::from_iter(aliases.into_iter().map(|(name, ids)| (name, json!(ids))));
            let default = config.default_model();
            terminal::print_json(
                &json!({"models": models, "aliases": aliases, "default": default, "providers": providers}),
            )?;
            return Ok(Exit::Done);
        }

        let mut blocks = vec![model_table(&models)];
        if self.text.is_none() {
            let alias = |(name, ids): &(String, Vec<String>)| Line::new().bold(name).dim(" → ").plain(ids.join(", "));
            let default = config.default_model().map(|name| Line::new().dim("The default model is ").bold(name));
            blocks.extend([aliases.iter().map(alias).chain(default).collect(), key_table(&providers)]);
        }
        blocks.retain(|block| !block.is_empty());
        blocks.join(&Line::new()).iter().try_for_each(terminal::print)?;
        if models.is_empty() {
            terminal::tell(&Line::new().dim(match self.text {
                Some(_) => "The price table has no such model. A provider may have it all the same.",
                None => "Set a provider's key to see its models, or add --all.",
            }));
        }
        Ok(Exit::Done)
    }
}

/// Each alias of the configuration, with the models that it stands for.
fn aliases(config: &Config, providers: &[ProviderListing]) -> Vec<(String, Vec<String>)> {
    let is_plain =
        |name: &String| providers.iter().any(|it| name.strip_prefix(it.label).is_some_and(|it| it.starts_with('/')));
    let with_models = |name: String| {
        let ids = config.resolve(&name).ok()?.iter().map(ToString::to_string).collect();
        Some((name, ids))
    };
    config.model_names().into_iter().filter(|name| !is_plain(name)).filter_map(with_models).collect()
}

fn model_table(models: &[ModelListing]) -> Vec<Line> {
    if models.is_empty() {
        return Vec::new();
    }
    let price = |usd: Option<Usd>| match usd {
        None => "-".to_owned(),
        // Cents, unless that would round it.
        Some(usd) => [format!("${usd}"), format!("${usd:.2}")].into_iter().max_by_key(String::len).unwrap_or_default(),
    };
    let mut table = Table::new(&["MODEL", ">CONTEXT", ">INPUT", ">OUTPUT", "HOSTED TOOLS"]);
    for model in models {
        let figures = [model.context_window.map_or("-".into(), count), price(model.input_usd), price(model.output_usd)];
        let cells = figures.into_iter().chain([model.hosted_tools.join(", ")]).map(Line::from);
        table.row([Line::new().bold(&model.id)].into_iter().chain(cells));
    }
    table.lines().into_iter().chain([Line::new().dim("Prices are for a million tokens.")]).collect()
}

fn key_table(providers: &[ProviderListing]) -> Vec<Line> {
    let mut table = Table::new(&["PROVIDER", "KEY", "VARIABLE"]);
    for provider in providers {
        let state = if provider.has_key { Line::new().green("set") } else { Line::new().dim("not set") };
        table.row([provider.label.into(), state, provider.variable.as_deref().unwrap_or_default().into()]);
    }
    table.lines()
}
