//! A JSON tree for building requests: ordered, and able to hold stored JSON without parsing it.

mod list;

use std::borrow::Cow;

use serde_json::value::RawValue;

pub(crate) use self::list::List;
use super::{Json, RequestBody, request_body, scan};

/// Builds a [`Node::Object`]. A value of `None` leaves its key out.
macro_rules! object {
    ($($key:literal: $value:expr),* $(,)?) => {
        $crate::json::Node::Object(vec![$(($key.into(), $crate::json::Node::from($value))),*])
    };
}
pub(crate) use object;

type Fields<'a> = Vec<(Cow<'a, str>, Node<'a>)>;

/// Editing a [`Raw`](Node::Raw) node parses only the levels that the edit passes through.
#[derive(Clone, Debug, Default)]
pub enum Node<'a> {
    /// Left out of the object or array that holds it.
    #[default]
    Absent,
    /// JSON text, written as it is.
    Raw(Cow<'a, str>),
    /// The same, where a request body would rather point at it than copy it.
    Long(&'a Json),
    /// Text, which is quoted when it is written.
    String(Cow<'a, str>),
    /// An array.
    Array(Vec<Node<'a>>),
    /// An array that cannot be edited.
    List(Box<List<'a>>),
    /// An object, with its keys in order.
    Object(Fields<'a>),
}

impl Json {
    pub(crate) fn string(text: &str) -> Self {
        Node::from(text).to_json()
    }
}

impl<'a> Node<'a> {
    /// The fields, if this is an object.
    pub fn fields(&mut self) -> Option<&mut Fields<'a>> {
        self.open();
        if let Self::Object(fields) = self { Some(fields) } else { None }
    }

    /// The items, if this is an array.
    pub fn items(&mut self) -> Option<&mut Vec<Node<'a>>> {
        self.open();
        if let Self::Array(items) = self { Some(items) } else { None }
    }

    /// The value under `key`.
    pub fn get(&mut self, key: &str) -> Option<&mut Node<'a>> {
        let field = self.fields()?.iter_mut().find(|(name, value)| name == key && !matches!(value, Self::Absent));
        field.map(|(_, value)| value)
    }

    /// Takes the value under `key` out.
    pub fn take(&mut self, key: &str) -> Option<Node<'a>> {
        self.get(key).map(std::mem::take)
    }

    /// The value under `key`, added last if it is new. A node that is no object becomes one.
    pub fn entry(&mut self, key: impl Into<Cow<'a, str>>) -> &mut Node<'a> {
        if self.fields().is_none() {
            *self = Self::Object(Vec::new());
        }
        let Self::Object(fields) = self else { unreachable!("it was just made an object") };
        let key = key.into();
        let at = fields.iter().position(|(name, _)| *name == key).unwrap_or_else(|| {
            fields.push((key, Self::Absent));
            fields.len() - 1
        });
        &mut fields[at].1
    }

    /// Puts `value` under `key`.
    pub fn set(&mut self, key: &'a str, value: impl Into<Node<'a>>) {
        *self.entry(key) = value.into();
    }

    /// The value at a dotted path such as `filters.allowed_domains`, made if it is missing.
    pub fn at(&mut self, path: &'a str) -> &mut Node<'a> {
        path.split('.').fold(self, |node, key| node.entry(key))
    }

    /// Removes the field at a dotted path, from every item of each array on the way. Says whether there was one.
    pub fn remove(&mut self, path: &str) -> bool {
        if let Some(items) = self.items() {
            return items.iter_mut().fold(false, |removed, item| item.remove(path) | removed);
        }
        match path.split_once('.') {
            Some((key, rest)) => self.get(key).is_some_and(|value| value.remove(rest)),
            None => self.take(path).is_some(),
        }
    }

    /// Objects merge by key and arrays gain the items that they lack. Anything else is replaced.
    pub fn merge(&mut self, mut other: Node<'a>) {
        if let (true, Some(fields)) = (self.fields().is_some(), other.fields()) {
            let present = fields.drain(..).filter(|(_, value)| !matches!(value, Self::Absent));
            present.for_each(|(key, value)| self.entry(key).merge(value));
        } else if let (Some(ours), Some(theirs)) = (self.items(), other.items()) {
            let known: Vec<_> = ours.iter().map(Node::to_json).collect();
            ours.extend(theirs.drain(..).filter(|item| !known.contains(&item.to_json())));
        } else {
            *self = other;
        }
    }

    /// The JSON that it stands for.
    pub fn to_json(&self) -> Json {
        Json::compact(&String::from_utf8(self.to_bytes()).expect("a node is written from UTF-8 text"))
    }

    /// The same, as bytes.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut out = Vec::with_capacity(self.size());
        self.write_to(&mut out);
        out
    }

    /// Adds the JSON text to `out`.
    pub fn write_to(&self, out: &mut Vec<u8>) {
        self.write(out, &mut |json, out| out.extend_from_slice(json.get().as_bytes()));
    }

    pub(crate) fn to_request_body(&self) -> RequestBody {
        let (mut out, mut splices) = (Vec::with_capacity(request_body::LONG), Vec::new());
        self.write(&mut out, &mut |json, out| splices.push((out.len(), json.clone())));
        RequestBody::new(out, splices)
    }

    /// About how many bytes [`write`](Self::write) gives, so that the buffer seldom has to grow.
    fn size(&self) -> usize {
        match self {
            Self::Absent | Self::List(_) => 4,
            Self::Raw(text) => text.len(),
            Self::Long(json) => json.get().len(),
            Self::String(text) => text.len() + text.len() / 8 + 2,
            Self::Array(items) => items.iter().map(|item| item.size() + 1).sum::<usize>() + 2,
            Self::Object(fields) => fields.iter().map(|(key, value)| key.len() + value.size() + 4).sum::<usize>() + 2,
        }
    }

    fn write(&self, out: &mut Vec<u8>, long: &mut impl FnMut(&'a Json, &mut Vec<u8>)) {
        let separate = |index: usize, out: &mut Vec<u8>| {
            if index > 0 {
                out.push(b',');
            }
        };
        match self {
            Self::Absent => out.extend_from_slice(b"null"),
            Self::Raw(text) => out.extend_from_slice(text.as_bytes()),
            Self::Long(json) => long(json, out),
            Self::String(text) => quote(text, out),
            Self::Array(items) => {
                out.push(b'[');
                for (index, item) in items.iter().filter(|item| !matches!(item, Self::Absent)).enumerate() {
                    separate(index, out);
                    item.write(out, long);
                }
                out.push(b']');
            }
            Self::List(list) => list.write(out, long),
            Self::Object(fields) => {
                out.push(b'{');
                for (index, (key, value)) in fields.iter().filter(|(_, v)| !matches!(v, Self::Absent)).enumerate() {
                    separate(index, out);
                    quote(key, out);
                    out.push(b':');
                    value.write(out, long);
                }
                out.push(b'}');
            }
        }
    }

    /// Parses the top level of a raw object or array.
    fn open(&mut self) {
        let opened = match self {
            Self::Long(json) => level(json.get()),
            Self::Raw(Cow::Borrowed(text)) => level(text),
            Self::Raw(Cow::Owned(text)) => level(text).map(Node::into_owned),
            _ => None,
        };
        if let Some(opened) = opened {
            *self = opened;
        }
    }

    /// A copy that borrows nothing.
    pub fn into_owned(self) -> Node<'static> {
        let own = |text: Cow<'a, str>| Cow::Owned(text.into_owned());
        match self {
            Self::Absent => Node::Absent,
            Self::Raw(text) => Node::Raw(own(text)),
            Self::Long(_) | Self::List(_) => self.to_json().into(),
            Self::String(text) => Node::String(own(text)),
            Self::Array(items) => items.into_iter().map(Self::into_owned).collect(),
            Self::Object(fields) => Node::Object(fields.into_iter().map(|(k, v)| (own(k), v.into_owned())).collect()),
        }
    }
}

/// Adds `text` as a JSON string. Most are short words with nothing to escape.
fn quote(text: &str, out: &mut Vec<u8>) {
    if text.len() < 32 && text.bytes().all(|byte| byte >= b' ' && byte != b'"' && byte != b'\\') {
        out.push(b'"');
        out.extend_from_slice(text.as_bytes());
        out.push(b'"');
    } else {
        serde_json::to_writer(out, text).expect("a Vec takes any write");
    }
}

/// An object or array whose children stay raw.
fn level(json: &str) -> Option<Node<'_>> {
    let raw = |json| Node::Raw(Cow::Borrowed(json));
    let object = scan::fields(json).map(|fields| Node::Object(fields.map(|(key, value)| (key, raw(value))).collect()));
    object.or_else(|| Some(scan::items(json)?.map(raw).collect()))
}

macro_rules! conversions {
    ($($source:ty => |$value:ident| $node:expr;)*) => {
        $(impl<'a> From<$source> for Node<'a> {
            fn from($value: $source) -> Self {
                $node
            }
        })*
    };
}

conversions! {
    &'a str => |text| Node::String(text.into());
    &'a String => |text| Node::String(text.into());
    String => |text| Node::String(text.into());
    Cow<'a, str> => |text| Node::String(text);
    &'a Json => |json| if json.get().len() < request_body::LONG { Node::Raw(json.get().into()) } else { Node::Long(json) };
    Json => |json| Node::Raw(json.get().to_owned().into());
    &'a RawValue => |raw| Node::Raw(raw.get().into());
    bool => |flag| Node::Raw(if flag { "true" } else { "false" }.into());
    u64 => |number| Node::Raw(number.to_string().into());
    Vec<Node<'a>> => |items| Node::Array(items);
    List<'a> => |list| Node::List(list.into());
}

impl<'a, T: Into<Node<'a>>> From<Option<T>> for Node<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Absent, Into::into)
    }
}

impl<'a, T: Into<Node<'a>>> FromIterator<T> for Node<'a> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::Array(items.into_iter().map(Into::into).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn raw(text: &str) -> Node<'_> {
        Node::Raw(text.into())
    }

    #[test]
    fn edits_keep_order_and_digits() {
        let mut node = raw(r#"{"z":1.10,"list":[{"drop":1,"keep":2},3],"a":null}"#);
        assert!(node.remove("list.drop"));
        assert!(!node.remove("missing.key"));
        *node.at("new.flag") = true.into();
        assert_eq!(node.to_json().get(), r#"{"z":1.10,"list":[{"keep":2},3],"a":null,"new":{"flag":true}}"#);
    }

    #[test]
    fn merging_is_deep_and_unites_arrays() {
        let mut node =
            object! {"include": Node::from_iter(["a"]), "text": object! {"x": 1}, "none": None::<u64>, "n": 1};
        node.merge(raw(r#"{"include":["b","a"],"text":{"y":2},"n":"two"}"#));
        assert_eq!(node.to_json().get(), r#"{"include":["a","b"],"text":{"x":1,"y":2},"n":"two"}"#);
    }
}
