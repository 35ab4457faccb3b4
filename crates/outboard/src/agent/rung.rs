//! One model of the ladder, and the tools that it is offered.

use std::sync::{Arc, Once, OnceLock};

use jiff::Timestamp;

use super::{
    Verdict,
    toolbox::{Entry, Toolbox},
};
use crate::{
    Error, Json, Model, Result,
    conversation::{Node, Origin},
    cost::Tariff,
    model::{self, Link},
    provider::{self, Row},
    tool::{Form, kind_of},
    wire::{Declared, Family, Offer},
};

/// Preset options that restrict what the tool may do, so it must not run without them.
const RESTRICTIONS: [&str; 2] = ["allowedDomains", "blockedDomains"];

pub(super) struct Rung {
    pub(super) model: Model,
    pub(super) row: &'static Row,
    /// One for each of the agent's entries, in order.
    pub(super) cells: Vec<Cell>,
    /// The entries that are sent, with their secrets still unfilled.
    pub(super) offer: Offer,
    tariff: Tariff,
    connection: OnceLock<Arc<Connection>>,
    skips: Once,
}

/// What becomes of one entry on this rung.
pub(super) struct Cell {
    pub(super) name: String,
    pub(super) verdict: Verdict,
    pub(super) reason: String,
    pub(super) required: bool,
    /// It is sent, but without an option that the provider lacks.
    pub(super) is_reduced: bool,
}

/// A rung with its secrets looked up.
pub(super) struct Connection {
    pub(super) link: Link,
    pub(super) offer: Arc<Offer>,
}

impl Rung {
    pub(super) fn new(model: Model, toolbox: &Toolbox) -> Result<Self> {
        let row = choose_row(&model, toolbox)?;
        let functions = toolbox.functions.iter().map(|(function, _)| function.clone()).collect();
        let mut offer = Offer { functions, ..Offer::default() };
        let mut cells = Vec::new();
        for entry in &toolbox.entries {
            let (cell, declared) = declare(entry, &model, row);
            for body in declared.iter().flat_map(|declared| &declared.body) {
                model::check_body(body, row).map_err(|error| Error::usage(format!("{}: {error}", entry.name)))?;
            }
            offer.entries.extend(declared);
            cells.push(cell);
        }

        let refusals = offer.entries.iter().map(|entry| row.wire.refuses(model.name(), entry, &offer));
        let refusals: Vec<_> = refusals.collect();
        let mut is_kept = refusals.iter().map(Option::is_none);
        offer.entries.retain(|_| is_kept.next().unwrap_or(true));
        for (cell, refusal) in cells.iter_mut().filter(|cell| cell.verdict == Verdict::Sent).zip(refusals) {
            if let Some(reason) = refusal {
                (cell.verdict, cell.reason, cell.is_reduced) = (Verdict::Refused, reason, false);
            }
        }

        offer.adapt_functions(row.wire, model.name());

        let sent = toolbox.entries.iter().zip(&cells).filter(|(_, cell)| cell.verdict == Verdict::Sent);
        for beta in model.betas.iter().chain(sent.flat_map(|(entry, _)| &entry.tool.betas)) {
            if !offer.betas.contains(beta) {
                offer.betas.push(beta.clone());
            }
        }
        let base_url = row.base.resolve(model.base_url.as_deref(), &model.variables).ok();
        let deployment = crate::cost::Deployment {
            provider: model.provider(),
            model: model.name(),
            overrides: &model.prices,
            base_url: base_url.as_deref(),
            body: model.body.as_ref(),
            variables: &model.variables,
        };
        let tariff = Tariff::of(&deployment, Timestamp::now())?;
        Ok(Self { model, row, cells, offer, tariff, connection: OnceLock::new(), skips: Once::new() })
    }

    /// The required entries that it cannot carry, for which it is passed over.
    pub(super) fn obstacles(&self) -> impl Iterator<Item = &Cell> {
        self.cells.iter().filter(|cell| cell.verdict == Verdict::Refused && cell.required)
    }

    /// Whether this is the model of `origin`, by its name alone.
    pub(super) fn wrote(&self, origin: &Origin) -> bool {
        origin.provider == self.model.provider() && origin.model == self.model.name()
    }

    pub(super) fn tariff(&self) -> Tariff {
        self.tariff.at(Timestamp::now())
    }

    /// How many tokens the model is taken to read.
    pub(super) fn context_window(&self) -> Option<u64> {
        self.model.context_window.or_else(|| self.tariff.context_window())
    }

    /// Fails, naming the variable, if a secret is not set.
    pub(super) fn connect(&self) -> Result<Arc<Connection>> {
        if let Some(connection) = self.connection.get() {
            return Ok(connection.clone());
        }
        let mut link = Link::new(&self.model, self.row)?;
        let mut offer = self.offer.clone();
        let entries = offer.entries.iter_mut().flat_map(|entry| entry.body.iter_mut().chain([&mut entry.definition]));
        for json in entries.chain(offer.functions.iter_mut().flat_map(|function| &mut function.body)) {
            *json = link.fill(json)?;
        }
        Ok(self.connection.get_or_init(|| Arc::new(Connection { link, offer: Arc::new(offer) })).clone())
    }

    /// Logs the entries that are pinned elsewhere, the first time that this rung is used.
    pub(super) fn warn_of_skips(&self) {
        self.skips.call_once(|| {
            for Cell { name, reason, .. } in self.cells.iter().filter(|cell| cell.verdict == Verdict::Skipped) {
                tracing::warn!(target: "outboard", "providerTool.skipped: {name} is not sent to {}: {reason}", self.model);
            }
        });
    }
}

/// A gateway has its own tools only on some wires, so they choose one unless the user has.
fn choose_row(model: &Model, toolbox: &Toolbox) -> Result<&'static Row> {
    let usual = model.row()?;
    let carries = |row: &&Row| {
        let declared = toolbox.entries.iter().filter_map(|entry| declare(entry, model, row).1);
        let mut own = declared.filter(|entry| entry.kind.contains(':'));
        own.all(|entry| row.wire.refuses(model.name(), &entry, &Offer::default()).is_none())
    };
    match provider::alternatives(usual, model.name()).find(carries) {
        Some(other) if model.api.is_none() && !carries(&usual) => model.clone().api(other.wire.traits().name).row(),
        _ => Ok(usual),
    }
}

fn declare(entry: &Entry, model: &Model, row: &Row) -> (Cell, Option<Declared>) {
    let (tool, label) = (&entry.tool, model.provider());
    let cell = |verdict, reason| Cell {
        name: entry.name.clone(),
        verdict,
        reason,
        required: tool.required,
        is_reduced: false,
    };
    let send = |sent: Cell, definition: &Json, kind: String, family, body| match provider::with_one_list(definition) {
        Ok(definition) => (sent, Some(Declared { name: entry.name.clone(), kind, family, definition, body })),
        Err(reason) => (cell(Verdict::Refused, reason), None),
    };
    if !entry.is_for(label, row) {
        let pin = tool.provider.as_deref().unwrap_or_default();
        return (cell(Verdict::Skipped, format!("it is pinned to {pin}")), None);
    }
    let preset = match &tool.form {
        Form::Preset(preset) => preset,
        Form::Definition(definition) => {
            let kind = kind_of(definition).unwrap_or_default();
            // A keyed form such as Bedrock's `systemTool` has its real name inside.
            let inner = definition.to_value()[&kind]["name"].as_str().map(Family::of);
            let family = Some(Family::of(&kind)).filter(|family| *family != Family::OTHER).or(inner);
            let sent = cell(Verdict::Sent, "as written".into());
            return send(sent, definition, kind, family.unwrap_or(Family::OTHER), tool.body.clone());
        }
    };

    let api = row.wire.traits().name;
    let Some(recipe) = row.presets.iter().find(|recipe| recipe.preset == preset) else {
        return (cell(Verdict::Refused, format!("{label} has no {preset} on its {api} API")), None);
    };
    let expanded = recipe.expand(&tool.options);
    if let Some(option) = expanded.lacking.iter().find(|option| RESTRICTIONS.contains(&option.as_str())) {
        return (cell(Verdict::Refused, format!("{label}'s {preset} cannot honour {option}")), None);
    }
    let kind = expanded.definition.as_ref().and_then(kind_of).unwrap_or_else(|| preset.clone());
    let sent = match expanded.lacking.join(" and ") {
        lacking if lacking.is_empty() => cell(Verdict::Sent, format!("as {kind}")),
        lacking => Cell {
            is_reduced: true,
            ..cell(Verdict::Sent, format!("as {kind}, without {lacking}, which {label} lacks"))
        },
    };
    let body = expanded.body.into_iter().chain(tool.body.clone()).reduce(|ours, theirs| {
        let mut body = Node::from(&ours);
        body.merge((&theirs).into());
        body.to_json()
    });
    send(sent, &expanded.definition.unwrap_or_else(Json::null), kind, Family::of(preset), body)
}
