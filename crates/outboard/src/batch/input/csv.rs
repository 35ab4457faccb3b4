//! Reads CSV as spreadsheets save it and people type it.

use std::{
    cmp::Reverse,
    collections::HashSet,
    io::{Cursor, Read},
};

use ::csv::{ByteRecord, Reader, ReaderBuilder};

use super::{Flaw, MAX_COLUMNS, NOT_UTF8, Sink, Table, columns::unused_name, quotes::Checked, too_wide};
use crate::{
    batch::template::{Template, is_same_name},
    json::Node,
};

const SEPARATORS: [u8; 4] = *b",;\t|";
/// In a file of one column, a comma or a semicolon is part of the text.
const NO_SEPARATOR: u8 = 0x1f;
/// The header may come after a title and notes.
const MAX_ROWS_ABOVE_HEADER: usize = 30;

struct Header {
    separator: u8,
    /// How many rows come before it, empty ones included.
    place: usize,
    names: Vec<String>,
}

/// `head` is the start of the file, and `rest` what follows it.
pub(super) fn read(head: Vec<u8>, rest: impl Read, template: &Template, sink: Sink<'_>) -> Result<Table, Flaw> {
    let header = Header::find(&head, template)?;
    let names = header.distinct_names();
    let mut is_used = Vec::from_iter(header.names.iter().map(|name| !name.is_empty()));
    let mut reader = reader(Checked::new(Cursor::new(head).chain(rest), header.separator), header.separator);
    let (mut record, mut place, mut skipped) = (ByteRecord::new(), 0, 0);
    while reader.read_byte_record(&mut record).map_err(|error| error.to_string())? {
        place += 1;
        let cells = Vec::from_iter(record.iter().map(String::from_utf8_lossy));
        let filled = cells.iter().rposition(|cell| !cell.trim().is_empty()).map_or(0, |last| last + 1);
        // Files that were joined repeat their header.
        let is_header = place == header.place + 1 || filled > 1 && names_in(&record)[..filled] == *header.named();
        if filled == 0 || is_header {
            continue;
        } else if place <= header.place {
            skipped += u64::from(!cells[0].starts_with("sep="));
            continue;
        }
        let flaw = if filled > names.len() {
            let (count, separator) = (names.len(), char::from(header.separator));
            Some(format!(
                "the row has {filled} cells and the header {count}: put quotes around a cell that holds {separator:?}"
            ))
        } else {
            record.iter().any(|cell| str::from_utf8(cell).is_err()).then(|| format!("the row {NOT_UTF8}"))
        };
        let mut fields = Vec::new();
        for (column, name) in names.iter().enumerate() {
            let cell = cells.get(column).map_or("", |cell| cell);
            if !header.names[column].is_empty() || !cell.trim().is_empty() {
                is_used[column] = true;
                fields.push((name.into(), cell.into()));
            }
        }
        sink(Node::Object(fields).to_json(), flaw)?;
    }
    let columns = names.into_iter().zip(is_used).filter_map(|(name, is_used)| is_used.then_some(name)).collect();
    let notes = match skipped {
        0 => Vec::new(),
        1 => vec!["1 row above the header was skipped.".into()],
        _ => vec![format!("{skipped} rows above the header were skipped.")],
    };
    Ok(Table { columns, notes, ..Table::default() })
}

impl Header {
    /// The first row that names all of the template's columns, under the separator that gives it the most cells.
    fn find(head: &[u8], template: &Template) -> Result<Self, String> {
        let rows = SEPARATORS.into_iter().flat_map(|separator| {
            let records = reader(head, separator).into_byte_records().map_while(Result::ok);
            let records = records.take(MAX_ROWS_ABOVE_HEADER + 1).enumerate();
            records.map(move |(place, record)| Self { separator, place, names: names_in(&record) })
        });
        let count =
            |row: &Self| template.columns().filter(|it| row.names.iter().any(|name| is_same_name(name, it))).count();
        let best = rows.min_by_key(|row| match count(row) {
            // With no match, the widest row is the likeliest header to name in the error.
            0 => (Reverse(0), 0, Reverse(row.named().len()), row.place),
            matches => (Reverse(matches), row.place, Reverse(row.names.len()), 0),
        });
        let mut header = best.ok_or("it is empty")?;
        if header.names.len() > MAX_COLUMNS {
            return Err(too_wide());
        } else if header.names.iter().any(|name| name.contains(char::REPLACEMENT_CHARACTER)) {
            return Err(format!("its header {NOT_UTF8}"));
        }
        template.check(header.named())?;
        if let Some(name) = template.columns().find(|it| header.is_ambiguous(it)) {
            return Err(format!("it has two columns named `{name}`: rename one"));
        }
        if header.names.len() == 1 {
            header.separator = NO_SEPARATOR;
        }
        Ok(header)
    }

    /// The names up to the last that is not empty.
    fn named(&self) -> &[String] {
        &self.names[..self.names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1)]
    }

    fn is_ambiguous(&self, wanted: &str) -> bool {
        self.names.iter().filter(|name| is_same_name(name, wanted)).count() > 1
    }

    /// A column with no name is called by its place, and one whose name came before gets a number.
    fn distinct_names(&self) -> Vec<String> {
        let mut taken = HashSet::from_iter(self.names.iter().map(|name| name.to_lowercase()));
        let mut seen = HashSet::new();
        let distinct = |(column, name): (usize, &String)| match name.as_str() {
            "" => unused_name(&format!("column_{}", column + 1), &mut taken),
            _ if seen.insert(name.clone()) => name.clone(),
            _ => unused_name(name, &mut taken),
        };
        self.names.iter().enumerate().map(distinct).collect()
    }
}

fn reader<R: Read>(text: R, separator: u8) -> Reader<R> {
    ReaderBuilder::new().has_headers(false).flexible(true).delimiter(separator).from_reader(text)
}

fn names_in(record: &ByteRecord) -> Vec<String> {
    record.iter().map(|cell| String::from_utf8_lossy(cell).trim_start_matches('\u{feff}').trim().into()).collect()
}
