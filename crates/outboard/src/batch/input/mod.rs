//! Reads the input as rows, one at a time, and gives each its prompt.

mod columns;
mod csv;
mod json_lines;
mod quotes;

use std::{
    fs::File,
    io::{BufRead, BufReader, Cursor, Read},
    path::Path,
};

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::{Deserialize, Serialize};

pub(super) use self::columns::unused_name;
use super::{
    key::{Key, Keys},
    template::Template,
};
use crate::{
    error::{Error, Result},
    json::Json,
};

const MAX_ROWS: u64 = 1_000_000;
const MAX_ROW_BYTES: usize = 16 << 20;
/// As many as a spreadsheet has.
const MAX_COLUMNS: usize = 16_384;
/// The format and the header are looked for in this much of the file.
const HEAD_BYTES: u64 = 1 << 20;
const NOT_UTF8: &str = "is not UTF-8 text: save the file as UTF-8";

#[derive(Serialize, Deserialize)]
pub(super) struct Row {
    /// An object with the input's own columns.
    pub(super) fields: Json,
    /// Or why the row cannot be run.
    pub(super) task: Result<Task, String>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Task {
    pub(super) key: Key,
    pub(super) prompt: String,
}

/// What is known of the input once it has been read.
#[derive(Clone, Default)]
pub(super) struct Table {
    /// Each once, in the file's order.
    pub(super) columns: Vec<String>,
    /// A spreadsheet that saved it needs one to read UTF-8.
    pub(super) has_byte_order_mark: bool,
    pub(super) notes: Vec<String>,
}

/// Takes a row's fields, and what is wrong with it if anything is.
type Sink<'a> = &'a mut dyn FnMut(Json, Option<String>) -> Result<(), Flaw>;

/// Why reading stopped.
enum Flaw {
    /// What is wrong with the file.
    Content(String),
    /// The failure of whoever takes the rows.
    Sink(Error),
}

impl From<String> for Flaw {
    fn from(why: String) -> Self {
        Self::Content(why)
    }
}

/// Gives `each` every row that is not empty. The file is read once, so it can be a pipe.
pub(super) fn read(path: &Path, template: &Template, mut each: impl FnMut(Row) -> Result<()>) -> Result<Table> {
    let mut file = BufReader::new(File::open(path).map_err(|error| Error::cannot_read(path, error))?);
    let start = file.fill_buf().map_err(|error| Error::cannot_read(path, error))?;
    let has_byte_order_mark = matches!(start, [0xEF, 0xBB, 0xBF, ..] | [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..]);
    let mut text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
    let mut head = Vec::new();
    text.by_ref().take(HEAD_BYTES).read_to_end(&mut head).map_err(|error| Error::cannot_read(path, error))?;

    let (mut keys, mut rows, mut first_flaw, mut has_task) = (Keys::default(), 0, None, false);
    let mut sink = |fields: Json, flaw: Option<String>| {
        rows += 1;
        if rows > MAX_ROWS {
            return Err(format!("it has more than the limit of {MAX_ROWS} rows: split it").into());
        }
        let prompt = flaw.map_or_else(|| template.fill(&Vec::from_iter(fields.fields().into_iter().flatten())), Err);
        let task = prompt.map(|prompt| Task { key: keys.next(&prompt), prompt });
        match &task {
            Ok(_) => has_task = true,
            Err(flaw) => _ = first_flaw.get_or_insert_with(|| flaw.clone()),
        }
        each(Row { fields, task }).map_err(Flaw::Sink)
    };
    let table = match is_json_lines(path, &head) {
        Ok(true) => json_lines::read(Cursor::new(head).chain(text), template, &mut sink),
        Ok(false) => csv::read(head, text, template, &mut sink),
        Err(why) => Err(Flaw::Content(why.into())),
    };
    let refused = |why: &str| Error::usage(format!("cannot use {}: {why}", path.display()));
    match (table, first_flaw) {
        (Err(Flaw::Sink(error)), _) => Err(error),
        (Err(Flaw::Content(why)), _) => Err(refused(&why)),
        (Ok(table), _) if has_task => Ok(Table { has_byte_order_mark, ..table }),
        (Ok(_), Some(flaw)) => Err(refused(&format!("no row can be run. In the first, {flaw}"))),
        (Ok(_), None) => Err(refused("it has no rows")),
    }
}

/// The file's name decides, or else how it starts.
fn is_json_lines(path: &Path, head: &[u8]) -> Result<bool, &'static str> {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    match (extension.to_str(), head.trim_ascii_start().first()) {
        (_, None) => Err("it is empty"),
        _ if head.iter().take_while(|byte| **byte != b'\n').any(|byte| *byte == 0) => {
            Err("it is not text: save it as CSV in UTF-8")
        }
        (Some("csv" | "tsv"), _) => Ok(false),
        (Some("json" | "jsonl" | "ndjson"), Some(b'[')) => {
            Err("it is a JSON list: put one object on each line, as `jq -c '.[]'` does")
        }
        (Some("json" | "jsonl" | "ndjson"), _) | (_, Some(b'{')) => Ok(true),
        _ => Ok(false),
    }
}

fn too_long(line: u64) -> String {
    format!("the row on line {line} is larger than the limit of {} MiB", MAX_ROW_BYTES >> 20)
}

fn too_wide() -> String {
    format!("it has more than the limit of {MAX_COLUMNS} columns")
}
