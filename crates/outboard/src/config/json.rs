//! Reads JSON into a [`Value`].

use std::{borrow::Cow, sync::Arc};

use serde_json::value::RawValue;

use super::value::{Entry, Flaw, Kind, MAX_DEPTH, Read, Value, refuse_repeats};
use crate::json::{Node, mend_surrogates};

pub(super) fn parse(text: &str) -> Read<Value> {
    let text = mend_surrogates(text);
    let root: &RawValue = serde_json::from_str(&text).map_err(|error| syntax(&text, &error))?;
    value(&text, root.get(), 0)
}

/// `raw` is a slice of `document`, which is how its place is known.
fn value(document: &str, raw: &str, depth: usize) -> Read<Value> {
    let at = raw.as_ptr().addr() - document.as_ptr().addr();
    if depth == MAX_DEPTH && raw.starts_with(['{', '[']) {
        return Err(Flaw::too_deep(at));
    }
    let child = |node: &Node<'_>| match node {
        Node::Raw(raw) => value(document, raw, depth + 1),
        _ => unreachable!("a node is opened one level at a time"),
    };
    let mut node = Node::Raw(raw.into());
    let kind = if let Some(fields) = node.fields() {
        let entry = |(key, node): &(Cow<str>, _)| {
            child(node).map(|value| Entry { key: Arc::from(&**key), at: value.at, value })
        };
        let entries = fields.iter().map(entry).collect::<Read<Vec<_>>>()?;
        refuse_repeats(&entries)?;
        Kind::Table(entries.into())
    } else if let Some(items) = node.items() {
        Kind::List(items.iter().map(child).collect::<Read<_>>()?)
    } else if raw.starts_with('"') {
        Kind::Text(serde_json::from_str::<String>(raw).map_err(|error| Flaw::new(at, error.to_string()))?.into())
    } else if raw == "null" {
        Kind::Null
    } else {
        Kind::Literal { json: raw.into(), respelled: false }
    };
    Ok(Value { at, kind })
}

fn syntax(text: &str, error: &serde_json::Error) -> Flaw {
    let line_start: usize = text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause);
    Flaw::new(line_start + error.column().saturating_sub(1), format!("not valid JSON: {cause}"))
}
