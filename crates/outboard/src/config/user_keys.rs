//! The keys of the user's configuration, and their checks.

use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, de::IgnoredAny};

use super::{
    aliases::{self, Alias},
    field::{Field, nearest},
    model::{ModelItem, SharedKeys, is_label},
    names::Names,
    reader,
    scalars::{ModelId, ServiceName},
    services::{ServiceTable, Services},
    target::Target,
    value::{Flaw, Kind, Read, Value},
    way::{self, PRESETS, Scope, WayItem},
};
use crate::{model::Model, tool::Via};

/// Each name that is looked up may be tried against all of them.
const MAX_ALIASES: usize = 1_000;

/// The longest name of a model or an alias. Bedrock's ARNs are the longest in use, at about 150.
pub(super) const MAX_NAME_BYTES: usize = 512;

/// The default model, aliases for models, how to serve presets, and how to reach providers and services.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "Outboard configuration")]
pub(crate) struct ConfigKeys {
    /// The model or alias to use when nothing names one.
    model: Option<ModelId>,
    /// Aliases, each for a model or a list to fall back along. A `*` in an alias stands for any text.
    #[serde(default)]
    #[schemars(schema_with = "aliases_schema")]
    models: BTreeMap<String, Option<Vec<ModelItem>>>,
    /// Keys for every model of a provider, by its label. A new label needs `api` and `baseUrl`.
    #[serde(default)]
    #[schemars(extend("propertyNames" = {"pattern": "^[a-z0-9_-]+$"}))]
    providers: BTreeMap<String, Option<ProviderTable>>,
    /// How each preset is served, where the tool itself does not say.
    #[serde(default)]
    #[schemars(extend("propertyNames" = {"enum": PRESETS}))]
    presets: BTreeMap<String, Option<PresetTable>>,
    /// Keys for every use of a search service, by its name.
    #[serde(default)]
    #[schemars(schema_with = "services_schema")]
    services: BTreeMap<String, Option<ServiceTable>>,
    /// Where an editor finds this schema. Outboard ignores it.
    #[serde(rename = "$schema")]
    #[schemars(with = "Option<String>")]
    _schema: Option<IgnoredAny>,
}

/// The keys for every model of one provider. A model's own keys win.
#[derive(Deserialize, JsonSchema)]
#[serde(rename = "providerTable", deny_unknown_fields)]
struct ProviderTable {
    #[serde(rename = "..keys")]
    #[schemars(flatten)]
    keys: SharedKeys,
}

/// The defaults of one preset.
#[derive(Deserialize, JsonSchema)]
#[serde(rename = "presetTable", deny_unknown_fields)]
struct PresetTable {
    /// The ways to serve it. Each model uses the first that can.
    #[schemars(length(min = 1, max = 16))]
    via: Vec<WayItem>,
}

/// What a configuration says, once it has been checked.
#[derive(Default)]
pub(super) struct Contents {
    pub(super) default_model: Option<String>,
    pub(super) names: Names,
    pub(super) services: Services,
}

/// The ways of each preset that has some.
pub(super) type Presets = BTreeMap<String, Vec<Via>>;

fn services_schema(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "object",
        "propertyNames": generator.subschema_for::<ServiceName>(),
        "additionalProperties": generator.subschema_for::<ServiceTable>()
    })
}

fn aliases_schema(generator: &mut SchemaGenerator) -> Schema {
    let model = generator.subschema_for::<ModelItem>();
    json_schema!({
        "type": "object",
        "maxProperties": MAX_ALIASES,
        "additionalProperties": { "anyOf": [model, { "type": "array", "minItems": 1, "items": model }] }
    })
}

/// Reads a configuration. An empty document sets nothing.
pub(super) fn read(root: &Value) -> Read<(Contents, Presets)> {
    let root = Field::new(root, "");
    let keys: ConfigKeys = match root.value.kind {
        Kind::Null => ConfigKeys::default(),
        Kind::Table(_) if root.get("model").is_some_and(|model| !model.children().is_empty()) => {
            return Err(root.at("model").flaw("must be one name: put a list or a table under `models`, and name that"));
        }
        Kind::Table(_) => reader::read(root.clone())?,
        _ => return Err(Flaw::new(root.value.at, "the configuration must be a table of keys and values")),
    };
    let aliases = keys.aliases(&root)?;
    let mut names = Names::new(aliases.iter().map(|alias| alias.name.into()).collect(), keys.providers(&root)?);
    names.targets = aliases::write_out(&aliases, &names)?;

    let default = keys.model.as_ref().map(|id| id.0.clone());
    if let Some(name) = &default {
        let field = root.at("model");
        check_name(name, &field)?;
        for target in names.expand(&ModelItem::Id(ModelId(name.clone())), &field)? {
            check_model(&target.to_model(), &field)?;
        }
    }
    let services = keys.services(&root)?;
    let presets = keys.presets(&root, Scope { names: &names, services: &services, to_model: &Target::to_model })?;
    Ok((Contents { default_model: default, names, services }, presets))
}

impl ConfigKeys {
    fn aliases<'a>(&'a self, root: &Field<'a>) -> Read<Vec<Alias<'a>>> {
        let mut aliases = Vec::new();
        for (name, field) in entries(root, "models")? {
            let Some(Some(items)) = self.models.get(name) else { continue };
            check_name(name, &field)?;
            if aliases.len() == MAX_ALIASES {
                return Err(field.flaw(format_args!("is one alias more than the limit of {MAX_ALIASES}")));
            }
            aliases.push(Alias { name, items, field });
        }
        Ok(aliases)
    }

    fn providers(&self, root: &Field<'_>) -> Read<BTreeMap<String, SharedKeys>> {
        let mut providers = BTreeMap::new();
        for (label, field) in entries(root, "providers")? {
            let Some(Some(ProviderTable { keys })) = self.providers.get(label) else { continue };
            if label.is_empty() || !is_label(label) {
                return Err(field.flaw("must have a label of lower-case letters, digits, `-` and `_`, such as local"));
            }
            check_model(&keys.apply(Model::of(label, "*")), &field)?;
            providers.insert(label.to_owned(), keys.clone());
        }
        Ok(providers)
    }

    fn services(&self, root: &Field<'_>) -> Read<Services> {
        let mut services = Services::default();
        for (name, field) in entries(root, "services")? {
            let Some(Some(ServiceTable { keys })) = self.services.get(name) else { continue };
            services.add(name, keys, &field)?;
        }
        Ok(services)
    }

    fn presets(&self, root: &Field<'_>, scope: Scope<'_>) -> Read<Presets> {
        let mut presets = Presets::new();
        for (name, field) in entries(root, "presets")? {
            let Some(Some(PresetTable { via })) = self.presets.get(name) else { continue };
            if !PRESETS.contains(&name) {
                return Err(match nearest(name, &PRESETS) {
                    Some(preset) => field.flaw(format_args!("is not a preset: did you mean `{preset}`?")),
                    None => field.flaw(format_args!("must be one of the presets {}", PRESETS.join(", "))),
                });
            }
            presets.insert(name.into(), way::to_ways(via, name, &field, Some(scope))?);
        }
        Ok(presets)
    }
}

/// The entries of the table under `key`, in the file's order.
fn entries<'a>(root: &Field<'a>, key: &str) -> Read<Vec<(&'a str, Field<'a>)>> {
    root.get(key).map_or(Ok(Vec::new()), |table| table.entries())
}

/// Whether `name` is fit to be looked up. It may end in a log, a URL or a database.
pub(super) fn is_name(name: &str) -> bool {
    (1..=MAX_NAME_BYTES).contains(&name.len()) && !name.contains(char::is_control) && name.trim() == name
}

fn check_name(name: &str, field: &Field<'_>) -> Read<()> {
    if is_name(name) {
        return Ok(());
    }
    Err(field.flaw(format_args!("needs a name of 1 to {MAX_NAME_BYTES} bytes on one line, with no space at its ends")))
}

fn check_model(model: &Model, field: &Field<'_>) -> Read<()> {
    model.spec().map(drop).map_err(|error| field.flaw(format_args!("cannot be used: {error}")))
}
