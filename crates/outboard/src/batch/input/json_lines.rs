//! Reads one JSON object from each line.

use std::{
    collections::HashSet,
    io::{BufRead, BufReader, Read},
};

use super::{Flaw, MAX_COLUMNS, MAX_ROW_BYTES, NOT_UTF8, Sink, Table, too_long, too_wide};
use crate::{batch::template::Template, json::Json, text::clip};

pub(super) fn read(text: impl Read, template: &Template, sink: Sink<'_>) -> Result<Table, Flaw> {
    let (mut text, mut line) = (BufReader::new(text), Vec::new());
    let (mut columns, mut known) = (Vec::new(), HashSet::new());
    for number in 1.. {
        line.clear();
        let read = text.by_ref().take(MAX_ROW_BYTES as u64 + 1).read_until(b'\n', &mut line);
        match read.map_err(|error| error.to_string())? {
            0 => break,
            length if length > MAX_ROW_BYTES => return Err(too_long(number).into()),
            _ => {}
        }
        match object(&line) {
            Ok(None) => {}
            Ok(Some(fields)) => {
                let names = fields.fields().into_iter().flatten().map(|(name, _)| name.into_owned());
                columns.extend(names.filter(|name| known.insert(name.clone())));
                if columns.len() > MAX_COLUMNS {
                    return Err(too_wide().into());
                }
                sink(fields, None)?;
            }
            Err(why) => sink(Json::empty_object(), Some(format!("line {number} {why}")))?,
        }
    }
    if !columns.is_empty() {
        template.check(&columns)?;
    }
    Ok(Table { columns, ..Table::default() })
}

/// `None` for a blank line.
fn object(line: &[u8]) -> Result<Option<Json>, String> {
    // Files that were joined keep their byte order marks.
    let line = str::from_utf8(line).map_err(|_| NOT_UTF8)?.trim_start_matches('\u{feff}').trim();
    if line.is_empty() {
        return Ok(None);
    }
    let json = line.parse().ok().filter(Json::is_object);
    json.map(Some).ok_or_else(|| format!("is not one JSON object: {}", clip(line, 200)))
}
