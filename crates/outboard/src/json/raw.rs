//! JSON kept as text, so that key order and every digit survive.

use std::{borrow::Cow, fmt, str::FromStr, sync::Arc};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_json::{Value, value::RawValue};

use super::scan;
use crate::error::{Error, Result};

/// One JSON value, exactly as it was written, on one line. Cheap to clone.
///
/// A trip through [`serde_json::Value`] sorts keys and rounds long numbers, which changes a provider's prompt cache
/// key. `Json` does neither. It serialises and deserialises with `serde_json` only.
///
/// ```
/// let json: outboard::Json = r#"{"z": 1.10, "a": 18446744073709551617}"#.parse()?;
/// assert_eq!(json.get(), r#"{"z":1.10,"a":18446744073709551617}"#);
/// # Ok::<(), outboard::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Json(Arc<str>);

impl Json {
    /// Serialises `value`. Fails if JSON cannot hold it, as with a map whose keys are not strings.
    pub fn of<T: Serialize + ?Sized>(value: &T) -> Result<Self> {
        let text = serde_json::to_string(value).map_err(|e| Error::usage("the value is not JSON").caused_by(e))?;
        // Raw JSON inside `value` is written unchecked.
        Ok(Self::compact(&mend_surrogates(&text)))
    }

    /// The JSON text.
    pub fn get(&self) -> &str {
        &self.0
    }

    /// Reads the value as a `T`. Fails if it has another shape.
    pub fn decode<'a, T: Deserialize<'a>>(&'a self) -> serde_json::Result<T> {
        serde_json::from_str(&self.0)
    }

    /// The value as a tree. One nested more than 128 deep reads as null.
    pub fn to_value(&self) -> Value {
        self.decode().unwrap_or_default()
    }

    /// The content of a string, or the JSON text of any other value.
    pub fn to_text(&self) -> Cow<'_, str> {
        scan::text(&self.0).unwrap_or(Cow::Borrowed(&self.0))
    }

    /// The keys and values, if this is an object.
    pub(crate) fn fields(&self) -> Option<impl Iterator<Item = (Cow<'_, str>, Self)>> {
        Some(scan::fields(&self.0)?.map(|(key, value)| (key, Self(value.into()))))
    }

    /// The value under `key`, unless it is null.
    #[cfg(feature = "mcp")]
    pub(crate) fn field(&self, key: &str) -> Option<Self> {
        let (_, value) = scan::fields(&self.0)?.find(|(name, _)| name == key)?;
        Some(Self(value.into())).filter(|value| !value.is_null())
    }

    #[cfg(feature = "mcp")]
    pub(crate) fn is_null(&self) -> bool {
        self.get() == "null"
    }

    /// The same value, with a string in place of each key, string or number whose text `edit` changes.
    #[cfg(feature = "mcp")]
    pub(crate) fn map_text(&self, edit: impl Fn(&str) -> String) -> Self {
        let (mut mapped, mut rest) = (String::with_capacity(self.0.len()), self.get());
        while let Some(start) = rest.find(|first: char| matches!(first, '"' | '-' | '0'..='9')) {
            let end = match rest.as_bytes()[start] {
                b'"' => scan::end_of_string(rest.as_bytes(), start + 1),
                _ => rest[start..].find([',', ']', '}']).map_or(rest.len(), |length| start + length),
            };
            let token = &rest[start..end];
            let text = scan::text(token).unwrap_or(token.into());
            let edited = Some(edit(&text)).filter(|edited| *edited != text).map(|edited| Self::string(&edited));
            mapped.push_str(&rest[..start]);
            mapped.push_str(edited.as_ref().map_or(token, Self::get));
            rest = &rest[end..];
        }
        Self((mapped + rest).into())
    }

    /// The string at a path of keys such as `/container/type`.
    pub(crate) fn text_at(&self, path: &str) -> Option<Cow<'_, str>> {
        let field = |object, key| Some(scan::fields(object)?.find(|(name, _)| name == key)?.1);
        scan::text(path.split('/').skip(1).try_fold(self.get(), field)?)
    }

    pub(crate) fn string(text: &str) -> Self {
        super::Node::from(text).to_json()
    }

    pub(crate) fn null() -> Self {
        Self("null".into())
    }

    pub(crate) fn empty_object() -> Self {
        Self("{}".into())
    }

    pub(crate) fn is_string(&self) -> bool {
        self.0.starts_with('"')
    }

    /// Whether this string holds only white space. It rarely reads further than the first other character.
    pub(crate) fn is_blank(&self) -> bool {
        let mut rest = self.0[1..].trim_start();
        while let Some(after) = [r"\n", r"\r", r"\t"].iter().find_map(|escape| rest.strip_prefix(escape)) {
            rest = after.trim_start();
        }
        rest == "\"" || rest.starts_with('\\') && self.to_text().trim().is_empty()
    }

    pub(crate) fn is_object(&self) -> bool {
        self.0.starts_with('{')
    }

    /// Takes valid JSON and removes the white space between its tokens.
    pub(super) fn compact(text: &str) -> Self {
        let bytes = text.as_bytes();
        let (mut compacted, mut copied, mut at) = (String::new(), 0, 0);
        while let Some(&byte) = bytes.get(at) {
            at += 1;
            if byte == b'"' {
                at = scan::end_of_string(bytes, at);
            } else if byte.is_ascii_whitespace() {
                compacted.push_str(&text[copied..at - 1]);
                copied = at;
            }
        }
        Self(if copied == 0 { text.into() } else { (compacted + &text[copied..]).into() })
    }
}

/// Replaces each escape of half a surrogate pair with U+FFFD. Providers write them, yet refuse them in requests.
pub(crate) fn mend_surrogates(json: &str) -> Cow<'_, str> {
    let unit = |at: usize| u16::from_str_radix(json.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let (mut mended, mut at) = (Cow::Borrowed(json), 0);
    while let Some(found) = json.as_bytes().get(at..).and_then(|rest| memchr::memchr(b'\\', rest)) {
        at += found;
        at += match unit(at) {
            Some(0xD800..=0xDBFF) if matches!(unit(at + 6), Some(0xDC00..=0xDFFF)) => 12,
            Some(0xD800..=0xDFFF) => {
                mended.to_mut().replace_range(at..at + 6, "\\ufffd");
                6
            }
            _ => 2,
        };
    }
    mended
}

impl FromStr for Json {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        serde_json::from_str(text).map_err(|error| Error::usage(format!("not valid JSON: {error}")))
    }
}

impl From<&RawValue> for Json {
    fn from(raw: &RawValue) -> Self {
        Self::compact(&mend_surrogates(raw.get()))
    }
}

impl From<Value> for Json {
    fn from(value: Value) -> Self {
        Self(value.to_string().into())
    }
}

impl schemars::JsonSchema for Json {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Json".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"description": "Any JSON value."})
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.decode::<&RawValue>().map_err(ser::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw: Box<RawValue> = de::Deserialize::deserialize(deserializer)?;
        Ok(Self::from(&*raw))
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn white_space_goes_but_not_inside_strings() {
        let json: Json = "{\n \"a b\\\" \\\\\" : [ 1 ,\t\"é \" ]\r\n}".parse().unwrap();
        assert_eq!(json.get(), r#"{"a b\" \\":[1,"é "]}"#);
    }

    #[test]
    fn white_space_is_blank_however_it_is_escaped() {
        let is_blank = |text: &str| Json::string(text).is_blank();
        assert!(["", " \n\t\r", "\u{a0}\u{b}\u{c}"].into_iter().all(is_blank));
        assert!(!["\n.", "\"", "\\n", "\0"].into_iter().any(is_blank));
    }

    #[cfg(feature = "mcp")]
    #[test]
    fn mapping_text_reaches_keys_escapes_and_numbers_and_leaves_the_rest_as_written() {
        let json: Json = r#"{"k77":["\u00377!",-1770,1.10,true,"\u00e9"],"n":null}"#.parse().unwrap();
        let mapped = json.map_text(|text| text.replace("77", "*"));
        assert_eq!(mapped.get(), r#"{"k*":["*!","-1*0",1.10,true,"\u00e9"],"n":null}"#);
    }

    #[test]
    fn only_lone_surrogates_are_replaced() {
        let json: Json = r#""\ud83d \ud83d\ude00 \ude00 \\ud83d \u0000""#.parse().unwrap();
        assert_eq!(json.to_text(), "\u{fffd} 😀 \u{fffd} \\ud83d \0");
    }
}
