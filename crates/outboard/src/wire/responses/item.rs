//! An output item. There are dozens of types, which give the same names to fields of different shapes.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::{json::Json, wire::Fault};

pub(super) struct Item {
    pub(super) raw: Json,
    pub(super) kind: String,
    fields: BTreeMap<String, Json>,
}

impl Item {
    pub(super) fn read(raw: Json) -> Result<Self, Fault> {
        let fields = raw.fields().ok_or_else(|| Fault::Broken("an item of the response is not an object".into()))?;
        let fields = fields.map(|(key, value)| (key.into(), value)).collect();
        let mut item = Self { fields, raw, kind: String::new() };
        item.kind = item.text("type").unwrap_or_default();
        Ok(item)
    }

    /// The fields that are not null.
    pub(super) fn fields(&self) -> impl Iterator<Item = (&str, &Json)> {
        self.fields.iter().map(|(key, value)| (&**key, value)).filter(|(_, value)| value.get() != "null")
    }

    /// Whether the field is there, even as null.
    pub(super) fn has(&self, key: &str) -> bool {
        self.fields.contains_key(key)
    }

    pub(super) fn get(&self, key: &str) -> Option<&Json> {
        self.fields.get(key).filter(|value| value.get() != "null")
    }

    /// The field, unless it is an empty string or list.
    pub(super) fn filled(&self, key: &str) -> Option<&Json> {
        self.get(key).filter(|value| !matches!(value.get(), r#""""# | "[]"))
    }

    pub(super) fn text(&self, key: &str) -> Option<String> {
        self.filled(key)?.text_at("").map(Into::into)
    }

    /// A string in the object under `key`.
    pub(super) fn inner(&self, key: &str, inner: &str) -> Option<String> {
        self.get(key)?.text_at(&format!("/{inner}")).map(Into::into)
    }

    /// The list under `key`, or an empty one if there is none. Fails if it has another shape.
    pub(super) fn list<'a, T: Deserialize<'a>>(&'a self, key: &str) -> Result<Vec<T>, Fault> {
        Ok(self.get(key).map(Json::decode).transpose()?.unwrap_or_default())
    }

    /// Whether the two have one type and one id.
    pub(super) fn is_copy_of(&self, other: &Self) -> bool {
        let id = |item: &Self| item.text("id").or_else(|| item.text("call_id"));
        self.kind == other.kind && id(self).is_some_and(|own| Some(own) == id(other))
    }

    /// What a call is named. One of a provider tool, such as a local shell, may go by its type.
    pub(super) fn call_name(&self) -> String {
        self.text("name").unwrap_or_else(|| self.kind.clone())
    }

    pub(super) fn container(&self) -> Option<String> {
        self.text("container_id").or_else(|| self.inner("environment", "container_id"))
    }
}
