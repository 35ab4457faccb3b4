//! The keys of `via`: the ways to serve a preset.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    field::Field,
    model::ModelItem,
    names::Names,
    scalars::{NATIVE, ServiceName, WayName},
    services::{self, ServiceKeys, Services},
    target::Target,
    value::Read,
};
use crate::{
    model::Model,
    tool::{Via, search::Builtin},
};

/// The presets that take `via`.
pub(super) const PRESETS: [&str; 3] = ["web_search", "web_fetch", "code_execution"];

/// The most ways in one `via`. A failing call may try each of them.
const MAX_WAYS: usize = 16;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "way", untagged)]
pub(super) enum WayItem {
    #[serde(rename = "(text)")]
    Name(WayName),
    Model(ModelWay),
    #[serde(rename = "(table)")]
    Service(ServiceWay),
}

/// Another model, whose own hosted tool does the work.
#[derive(Deserialize, JsonSchema)]
#[serde(rename = "modelWay", deny_unknown_fields)]
pub(super) struct ModelWay {
    /// A name or a table. An alias for a list gives one way for each of its models.
    pub(super) model: ModelItem,
}

/// A service, and how to reach it.
#[derive(Deserialize, JsonSchema)]
#[serde(rename = "serviceWay", deny_unknown_fields)]
pub(super) struct ServiceWay {
    pub(super) service: ServiceName,
    #[serde(rename = "..keys")]
    #[schemars(flatten)]
    pub(super) keys: ServiceKeys,
}

/// What the names in a `via` stand for.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub(super) names: &'a Names,
    pub(super) services: &'a Services,
    pub(super) to_model: &'a dyn Fn(&Target) -> Model,
}

/// Reads the `via` of the table `field` for `preset`.
///
/// With no `scope` it only checks them, as far as that can be done before the configuration is known.
pub(super) fn to_ways(items: &[WayItem], preset: &str, field: &Field<'_>, scope: Option<Scope<'_>>) -> Read<Vec<Via>> {
    let via = field.at("via");
    if !PRESETS.contains(&preset) {
        return Err(via.flaw(format_args!("only applies to the presets {}", PRESETS.join(", "))));
    }
    if !(1..=MAX_WAYS).contains(&items.len()) {
        return Err(via.flaw(format_args!("needs 1 to {MAX_WAYS} ways")));
    }
    let none = Services::default();
    let services = scope.map_or(&none, |scope| scope.services);
    let mut ways = Vec::new();
    for (item, field) in field.each("via", items) {
        match item {
            WayItem::Name(WayName(name)) if name == NATIVE => ways.push(Via::native()),
            WayItem::Name(WayName(name)) => {
                let service = services.get(name, &ServiceKeys::default()).ok_or_else(|| {
                    let advice = services::advice(name, &[NATIVE]);
                    field.flaw(format_args!("is not a way: {advice} (a model is written {{ model: NAME }})"))
                })?;
                ways.push(serving(service, preset, &field)?);
            }
            WayItem::Service(ServiceWay { service: ServiceName(name), keys }) => {
                let service = services.get(name, keys).ok_or_else(|| {
                    field.at("service").flaw(format_args!("is not a service: {}", services::advice(name, &[])))
                })?;
                keys.check(name, &field)?;
                ways.push(serving(service, preset, &field)?);
            }
            WayItem::Model(ModelWay { model }) => {
                let Some(scope) = scope else { continue };
                ways.extend(borrowed(model, &field.at("model"), scope)?);
            }
        }
    }
    Ok(ways)
}

fn serving(service: Builtin, preset: &str, field: &Field<'_>) -> Read<Via> {
    let way = Via::from(service);
    if way.serves(preset) {
        return Ok(way);
    }
    let able = Builtin::names().filter(|name| Builtin::new(name).is_ok_and(|other| Via::from(other).serves(preset)));
    let able = Vec::from_iter([NATIVE].into_iter().chain(able)).join(", ");
    Err(field.flaw(format_args!("is `{way}`, which cannot serve {preset}: use {able} or {{ model: NAME }}")))
}

fn borrowed(item: &ModelItem, field: &Field<'_>, scope: Scope<'_>) -> Read<Vec<Via>> {
    let to_way = |target: &Target| {
        let model = (scope.to_model)(target);
        model.spec().map_err(|error| field.flaw(format_args!("cannot be used: {error}")))?;
        Ok(Via::model(model))
    };
    scope.names.expand(item, field)?.iter().map(to_way).collect()
}
