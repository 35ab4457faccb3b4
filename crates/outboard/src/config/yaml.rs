//! Reads YAML into a [`Value`].
//!
//! It works from the parser's events, because Serde's data model would turn `1.10` into a float and lose its digits.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use serde_saphyr::granit_parser::{Event, Marker, Parser, ScalarStyle, StrInput, Tag};

use super::value::{Entry, Flaw, Kind, MAX_BYTES, MAX_DEPTH, Read, Value, refuse_repeats, too_large};

pub(super) fn parse(text: &str) -> Read<Value> {
    let mut reader = Reader { parser: Parser::new_from_str(text), anchors: HashMap::new(), size: 0, deepest: 0 };
    let mut root = Value { at: 0, kind: Kind::Null };
    while let Some((event, at)) = reader.next()? {
        let document = reader.value(event, at, 0)?;
        match (&root.kind, &document.kind) {
            (_, Kind::Null) => {}
            (Kind::Null, _) => root = document,
            _ => return Err(Flaw::new(at, "a second YAML document starts here, and a file holds only one")),
        }
    }
    Ok(root)
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Anchored>,
    /// About how many bytes have been read, counting each alias as what it stands for.
    size: usize,
    /// The greatest depth within the value that is being read.
    deepest: usize,
}

#[derive(Clone)]
struct Anchored {
    value: Value,
    size: usize,
    height: usize,
}

impl<'a> Reader<'a> {
    /// The next value, or end of a list or table, and where it is.
    fn next(&mut self) -> Read<Option<(Event<'a>, usize)>> {
        let offset = |marker: &Marker| marker.byte_offset().unwrap_or(marker.index());
        for parsed in &mut self.parser {
            let (event, span) = parsed
                .map_err(|error| Flaw::new(offset(error.marker()), format!("not valid YAML: {}", error.info())))?;
            let is_end = matches!(event, Event::SequenceEnd { .. } | Event::MappingEnd { .. });
            if is_end || event.is_node() {
                return Ok(Some((event, offset(&span.start))));
            }
        }
        Ok(None)
    }

    /// The start of the next child of the open list or table.
    fn child(&mut self) -> Read<Option<(Event<'a>, usize)>> {
        Ok(self.next()?.filter(|(event, _)| event.is_node()))
    }

    fn value(&mut self, event: Event<'a>, at: usize, depth: usize) -> Read<Value> {
        let (anchor, size_before) = (event.anchor_id(), self.size);
        let deepest_before = std::mem::replace(&mut self.deepest, depth);
        let is_text = is_tagged_as_text(event.tag(), at)?;
        let kind = match event {
            Event::Scalar { value, style, .. } => {
                self.grow(value.len(), depth, at)?;
                if is_text || !matches!(style, ScalarStyle::Plain { .. }) {
                    Kind::Text(value.into())
                } else {
                    plain(&value)
                }
            }
            Event::Alias { anchor_id, .. } => {
                let Anchored { value, size, height } =
                    self.anchors.get(&anchor_id).cloned().ok_or(Flaw::new(at, "an alias is inside its own anchor"))?;
                self.grow(size, depth + height, at)?;
                value.kind
            }
            Event::SequenceStart { .. } => self.list(at, depth + 1)?,
            _ => self.table(at, depth + 1)?,
        };
        let value = Value { at, kind };
        if let Some(anchor) = anchor {
            let (size, height) = (self.size - size_before, self.deepest - depth);
            self.anchors.insert(anchor, Anchored { value: value.clone(), size, height });
        }
        self.deepest = self.deepest.max(deepest_before);
        Ok(value)
    }

    fn grow(&mut self, bytes: usize, depth: usize, at: usize) -> Read<()> {
        self.size += bytes + 1;
        self.deepest = self.deepest.max(depth);
        if depth > MAX_DEPTH {
            return Err(Flaw::too_deep(at));
        }
        if self.size > MAX_BYTES {
            return Err(Flaw::new(at, format!("with its aliases written out, {}", too_large())));
        }
        Ok(())
    }

    fn list(&mut self, at: usize, depth: usize) -> Read<Kind> {
        self.grow(0, depth, at)?;
        let mut items = Vec::new();
        while let Some((event, at)) = self.child()? {
            items.push(self.value(event, at, depth)?);
        }
        Ok(Kind::List(items.into()))
    }

    fn table(&mut self, at: usize, depth: usize) -> Read<Kind> {
        self.grow(0, depth, at)?;
        let (mut entries, mut inherited) = (Vec::new(), Vec::new());
        while let Some((event, at)) = self.child()? {
            let unquoted = event.scalar().filter(|(_, style)| matches!(style, ScalarStyle::Plain { .. }));
            let unquoted = unquoted.map(|(key, _)| Arc::<str>::from(key));
            let read = self.value(event, at, depth)?;
            let Some((event, value_at)) = self.child()? else { break };
            let value = self.value(event, value_at, depth)?;
            let key = match (unquoted, read.kind) {
                (Some(key), _) if &*key == "<<" => {
                    inherit(&value, &mut inherited)?;
                    continue;
                }
                (Some(key), _) => refuse_slips(key, &value, at)?,
                (None, Kind::Text(key) | Kind::Literal { json: key, .. }) => key,
                _ => {
                    return Err(Flaw::new(at, "a key must be text: put a value that starts with `{` or `[` in quotes"));
                }
            };
            entries.push(Entry { key, at, value });
        }
        refuse_repeats(&entries)?;
        let mut taken: HashSet<_> = entries.iter().map(|entry| entry.key.clone()).collect();
        inherited.retain(|entry| taken.insert(entry.key.clone()));
        Ok(Kind::Table(inherited.into_iter().chain(entries).collect()))
    }
}

/// Collects what a merge key (`<<`) brings in. Earlier tables win over later ones.
fn inherit(value: &Value, inherited: &mut Vec<Entry>) -> Read<()> {
    match &value.kind {
        Kind::Table(entries) => inherited.extend_from_slice(entries),
        Kind::List(items) => items.iter().try_for_each(|item| inherit(item, inherited))?,
        _ => return Err(Flaw::new(value.at, "`<<` takes a table or a list of tables")),
    }
    Ok(())
}

/// Pasted JavaScript, and text from a web page, are often valid YAML with another meaning.
fn refuse_slips(key: Arc<str>, value: &Value, at: usize) -> Read<Arc<str>> {
    if key.starts_with("//") {
        return Err(Flaw::new(at, "a comment in YAML starts with `#`, not `//`"));
    }
    if key.contains('\u{a0}') {
        return Err(Flaw::new(at, "a key cannot hold a no-break space"));
    }
    if key.contains(':') && matches!(value.kind, Kind::Null) {
        return Err(Flaw::new(at, "YAML needs a space after the colon between a key and its value"));
    }
    Ok(key)
}

fn is_tagged_as_text(tag: Option<&Tag>, at: usize) -> Read<bool> {
    let Some(tag) = tag else { return Ok(false) };
    match tag.core_suffix() {
        Some(name) => Ok(name == "str"),
        None => Err(Flaw::new(at, format!("the YAML tag `{}` has no meaning to Outboard", tag.original()))),
    }
}

/// An unquoted value, by YAML 1.2: `no`, `on` and dates are text.
fn plain(written: &str) -> Kind {
    let json = match written {
        "" | "~" | "null" | "Null" | "NULL" => return Kind::Null,
        "true" | "True" | "TRUE" | "false" | "False" | "FALSE" => Some(written.to_ascii_lowercase()),
        _ => number(written),
    };
    match json {
        Some(json) => Kind::Literal { respelled: json != written, json: json.into() },
        None => Kind::Text(written.into()),
    }
}

/// A decimal number as JSON spells it. One with a leading zero is a code, such as a postcode, and stays text.
fn number(written: &str) -> Option<String> {
    let sign = if written.starts_with('-') { "-" } else { "" };
    let unsigned = written.strip_prefix(['-', '+']).unwrap_or(written);
    let (mantissa, exponent) = unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
    let json = match mantissa.split_once('.') {
        Some(("", fraction)) => format!("{sign}0.{fraction}{exponent}"),
        Some((whole, "")) => format!("{sign}{whole}.0{exponent}"),
        _ => format!("{sign}{unsigned}"),
    };
    let starts_right = mantissa.starts_with(|first: char| first.is_ascii_digit() || first == '.');
    (starts_right && serde_json::from_str::<serde::de::IgnoredAny>(&json).is_ok()).then_some(json)
}
