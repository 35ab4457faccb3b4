//! Reads a body one level at a time, so that an error can name its field and an old message is never parsed.

use std::collections::BTreeMap;
use std::fmt;

use outboard::Json;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

/// The most items in any list of a request that is read, such as `messages`.
const MAX_LIST_ITEMS: usize = 100_000;
const MAX_ID_BYTES: usize = 256;

/// Why a body is refused. Its text names the field.
#[derive(Debug)]
pub struct Invalid {
    message: String,
    is_too_large: bool,
}

impl Invalid {
    /// Whether the status is 413 and not 400.
    pub fn is_too_large(&self) -> bool {
        self.is_too_large
    }

    fn new(path: &str, why: impl fmt::Display) -> Invalid {
        let message = if path.is_empty() { format!("the body {why}") } else { format!("`{path}` {why}") };
        Invalid { message, is_too_large: false }
    }
}

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Invalid {}

/// A value, and where it is in the body.
pub(crate) struct Field<'a> {
    path: String,
    raw: &'a RawValue,
}

impl<'a> Field<'a> {
    pub(crate) fn body(body: &'a [u8]) -> Result<Field<'a>, Invalid> {
        let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
        let raw = serde_json::from_slice(body).map_err(|why| Invalid::new("", format!("is not valid JSON: {why}")))?;
        Ok(Field { path: String::new(), raw })
    }

    pub(crate) fn invalid(&self, why: impl fmt::Display) -> Invalid {
        Invalid::new(&self.path, why)
    }

    pub(crate) fn too_large(&self, why: impl fmt::Display) -> Invalid {
        Invalid { is_too_large: true, ..self.invalid(why) }
    }

    pub(crate) fn json(&self) -> Json {
        self.raw.into()
    }

    pub(crate) fn is_string(&self) -> bool {
        self.raw.get().starts_with('"')
    }

    pub(crate) fn string(&self) -> Result<String, Invalid> {
        // JavaScript writes half of a surrogate pair if a text was cut there. `Json` mends that.
        self.read("a string").or_else(|invalid| self.json().decode().map_err(|_| invalid))
    }

    /// A string that is fit to name a session or a message.
    pub(crate) fn id(&self) -> Result<String, Invalid> {
        let id = self.string()?;
        if !(1..=MAX_ID_BYTES).contains(&id.len()) || id.contains(char::is_control) || matches!(&*id, "." | "..") {
            let rule = format!("must be 1 to {MAX_ID_BYTES} bytes with no control characters, and not `.` or `..`");
            return Err(self.invalid(rule));
        }
        Ok(id)
    }

    pub(crate) fn one_of(&self, words: &[&'static str]) -> Result<&'static str, Invalid> {
        let given = self.string()?;
        let word = words.iter().find(|word| **word == given);
        word.copied().ok_or_else(|| self.invalid(format!("must be one of: {}", words.join(", "))))
    }

    pub(crate) fn boolean(&self) -> Result<bool, Invalid> {
        self.read("true or false")
    }

    pub(crate) fn object(&self) -> Result<Object<'a>, Invalid> {
        Ok(Object { path: self.path.clone(), fields: self.read("an object")? })
    }

    pub(crate) fn list(&self) -> Result<Vec<Field<'a>>, Invalid> {
        if self.read::<Vec<IgnoredAny>>("a list")?.len() > MAX_LIST_ITEMS {
            return Err(self.too_large(format!("has more than {MAX_LIST_ITEMS} items")));
        }
        let items = self.read::<Vec<&RawValue>>("a list")?.into_iter().enumerate();
        Ok(items.map(|(index, raw)| Field { path: format!("{}[{index}]", self.path), raw }).collect())
    }

    fn read<T: Deserialize<'a>>(&self, wanted: &str) -> Result<T, Invalid> {
        serde_json::from_str(self.raw.get()).map_err(|_| self.invalid(format!("must be {wanted}")))
    }
}

/// An object. A field that is null counts as absent, and one that nobody asks for is ignored.
pub(crate) struct Object<'a> {
    path: String,
    fields: BTreeMap<String, &'a RawValue>,
}

impl<'a> Object<'a> {
    pub(crate) fn get(&self, name: &str) -> Option<Field<'a>> {
        let raw = *self.fields.get(name).filter(|raw| raw.get() != "null")?;
        Some(Field { path: self.path_of(name), raw })
    }

    pub(crate) fn require(&self, name: &str) -> Result<Field<'a>, Invalid> {
        self.get(name).ok_or_else(|| Invalid::new(&self.path_of(name), "is missing"))
    }

    pub(crate) fn optional_string(&self, name: &str) -> Result<Option<String>, Invalid> {
        self.get(name).map(|field| field.string()).transpose()
    }

    /// The objects in a list that may be absent.
    pub(crate) fn objects(&self, name: &str) -> Result<Vec<Object<'a>>, Invalid> {
        self.get(name).map_or(Ok(Vec::new()), |list| list.list()?.iter().map(Field::object).collect())
    }

    fn path_of(&self, name: &str) -> String {
        if self.path.is_empty() { name.to_owned() } else { format!("{}.{name}", self.path) }
    }
}
