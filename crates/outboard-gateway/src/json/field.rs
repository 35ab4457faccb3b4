//! A value in a request's body. An error about one names its path, such as `messages[2].content`.

use std::{borrow::Cow, fmt::Display};

use outboard::{
    Json,
    proxy::{Node, scan},
};
use serde::de::DeserializeOwned;

use crate::problem::{Problem, Result};

#[derive(Clone, Copy)]
pub(crate) struct Field<'a> {
    body: &'a str,
    /// A slice of `body`.
    text: &'a str,
}

/// A [`Field`] that is an object. A key whose value is null counts as absent.
#[derive(Clone)]
pub(crate) struct Object<'a> {
    pub(crate) field: Field<'a>,
    fields: Vec<(Cow<'a, str>, &'a str)>,
}

impl<'a> Field<'a> {
    pub(crate) fn root(body: &'a Json) -> Self {
        Self { body: body.get(), text: body.get() }
    }

    /// The JSON text.
    pub(crate) fn raw(self) -> &'a str {
        self.text
    }

    pub(crate) fn to_json(self) -> Json {
        Node::from(self).to_json()
    }

    pub(crate) fn is_string(self) -> bool {
        self.text.starts_with('"')
    }

    pub(crate) fn is_list(self) -> bool {
        self.text.starts_with('[')
    }

    pub(crate) fn string(self) -> Result<Cow<'a, str>> {
        scan::text(self.text).ok_or_else(|| self.invalid("must be a string"))
    }

    pub(crate) fn list(self) -> Result<impl Iterator<Item = Field<'a>>> {
        let items = scan::items(self.text).ok_or_else(|| self.invalid("must be a list"))?;
        Ok(items.map(move |text| Self { text, ..self }))
    }

    pub(crate) fn object(self) -> Result<Object<'a>> {
        let fields = scan::fields(self.text).ok_or_else(|| self.invalid("must be an object"))?;
        Ok(Object { field: self, fields: fields.collect() })
    }

    fn parse<T: DeserializeOwned>(self, what: &str) -> Result<T> {
        serde_json::from_str(self.text).map_err(|_| self.invalid(format_args!("must be {what}")))
    }

    /// The error that this value is wrong. `why` follows its path.
    pub(crate) fn invalid(self, why: impl Display) -> Problem {
        Problem::about(self.path(), why)
    }

    /// Found from the value's place in the body, so that no path is built unless something is wrong.
    fn path(self) -> String {
        let holds = |text: &str| text.as_bytes().as_ptr_range().contains(&self.text.as_ptr());
        let (mut path, mut outer) = (String::new(), self.body);
        while outer.as_ptr() != self.text.as_ptr() {
            let by_key = scan::fields(outer).and_then(|mut fields| fields.find(|(_, value)| holds(value)));
            let by_index = || scan::items(outer)?.enumerate().find(|(_, item)| holds(item));
            let step = by_key.map(|(key, value)| (format!(".{key}"), value));
            let Some((step, inner)) = step.or_else(|| by_index().map(|(index, item)| (format!("[{index}]"), item)))
            else {
                break;
            };
            (path, outer) = (path + &step, inner);
        }
        path.trim_start_matches('.').into()
    }
}

impl<'a> Object<'a> {
    pub(crate) fn fields(&self) -> impl Iterator<Item = (&Cow<'a, str>, Field<'a>)> {
        let present = self.fields.iter().filter(|(_, text)| *text != "null");
        present.map(|(key, text)| (key, Field { text, ..self.field }))
    }

    /// Parsers differ in which of two values under one key they take, so we and a provider could read different ones.
    pub(crate) fn refuse_repeated_keys(&self) -> Result<()> {
        let mut keys = std::collections::HashSet::new();
        match self.fields.iter().find(|(key, _)| !keys.insert(key)) {
            Some((_, text)) => Err(Field { text, ..self.field }.invalid("is given twice")),
            None => Ok(()),
        }
    }

    pub(crate) fn get(&self, key: &str) -> Option<Field<'a>> {
        self.fields().find(|(name, _)| *name == key).map(|(_, value)| value)
    }

    pub(crate) fn require(&self, key: &str) -> Result<Field<'a>> {
        let path = || format!("{}.{key}", self.field.path()).trim_start_matches('.').to_owned();
        self.get(key).ok_or_else(|| Problem::about(path(), "is required"))
    }

    /// A string that is required.
    pub(crate) fn text(&self, key: &str) -> Result<Cow<'a, str>> {
        self.require(key)?.string()
    }

    pub(crate) fn string(&self, key: &str) -> Result<Option<Cow<'a, str>>> {
        self.get(key).map(Field::string).transpose()
    }

    pub(crate) fn object(&self, key: &str) -> Result<Option<Self>> {
        self.get(key).map(Field::object).transpose()
    }

    /// An absent list is empty.
    pub(crate) fn list(&self, key: &str) -> Result<Vec<Field<'a>>> {
        self.get(key).map_or(Ok(Vec::new()), |list| Ok(list.list()?.collect()))
    }

    pub(crate) fn flag(&self, key: &str) -> Result<Option<bool>> {
        self.get(key).map(|value| value.parse("true or false")).transpose()
    }

    pub(crate) fn count(&self, key: &str) -> Result<Option<u64>> {
        self.get(key).map(|value| value.parse("a whole number that is not negative")).transpose()
    }

    pub(crate) fn number(&self, key: &str) -> Result<Option<f64>> {
        self.get(key).map(|value| value.parse("a number")).transpose()
    }

    /// Whether the string under `key` is `word`.
    pub(crate) fn is(&self, key: &str, word: &str) -> bool {
        self.string(key).ok().flatten().is_some_and(|text| text == word)
    }
}

impl<'a> From<Field<'a>> for Node<'a> {
    fn from(field: Field<'a>) -> Self {
        Node::Raw(field.text.into())
    }
}
