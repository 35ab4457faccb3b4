//! Writes the rows as CSV that is safe to open in a spreadsheet.

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
    io::{self, Write},
};

use super::{Names, PENDING};
use crate::{
    batch::{answer::Answer, input::Table},
    json::Json,
};

/// The columns that hold the answer itself.
pub(super) struct Shape {
    /// The properties of the output schema.
    properties: Vec<String>,
    /// The column for the whole answer: `text`, or `output` if some typed answer does not fit the properties.
    whole: Option<&'static str>,
}

impl Shape {
    pub(super) fn of(schema: Option<&Json>) -> Self {
        let Some(schema) = schema else { return Self { properties: Vec::new(), whole: Some("text") } };
        let properties = schema.fields().into_iter().flatten().find(|(key, _)| key == "properties");
        let names = properties.iter().filter_map(|(_, properties)| properties.fields()).flatten();
        let properties = Vec::from_iter(names.map(|(name, _)| name.into_owned()));
        Self { whole: properties.is_empty().then_some("output"), properties }
    }

    pub(super) fn make_room_for(&mut self, output: Option<&Json>) {
        let is_known = |(name, _): (Cow<'_, str>, Json)| self.properties.iter().any(|known| *known == name);
        if output.is_some_and(|output| !output.fields().is_some_and(|mut fields| fields.all(is_known))) {
            self.whole = Some("output");
        }
    }
}

pub(super) struct Writer<'a, W: Write> {
    file: ::csv::Writer<W>,
    columns: &'a [String],
    shape: Shape,
    has_files: bool,
    width: usize,
}

impl<'a, W: Write> Writer<'a, W> {
    /// Writes the header.
    pub(super) fn new(mut file: W, separator: u8, table: &'a Table, shape: Shape, has_files: bool) -> io::Result<Self> {
        if table.has_byte_order_mark {
            file.write_all("\u{feff}".as_bytes())?;
        }
        let mut names = Names::beside(table);
        // Ours are named first, so that they are called the same whatever the schema has.
        let status = names.add("status");
        let last = shape.whole.into_iter().chain(["sources"]).chain(has_files.then_some("files"));
        let last = Vec::from_iter(last.chain(["model", "cost", "error", "warnings"]).map(|name| names.add(name)));
        let properties = shape.properties.iter().map(|name| names.add(name));
        let header = Vec::from_iter(table.columns.iter().cloned().chain([status]).chain(properties).chain(last));

        let file = ::csv::WriterBuilder::new().delimiter(separator).from_writer(file);
        let mut writer = Self { file, columns: &table.columns, shape, has_files, width: header.len() };
        writer.record(header)?;
        Ok(writer)
    }

    pub(super) fn write(&mut self, fields: &Json, answer: Option<&Answer>) -> io::Result<()> {
        let mut cells = cells_of(Some(fields), self.columns);
        cells.push(answer.map_or(PENDING, |answer| answer.status.as_str()).into());
        if let Some(answer) = answer {
            cells.extend(cells_of(answer.output.as_ref(), &self.shape.properties));
            cells.extend(self.shape.whole.map(|_| answer.output.as_ref().map_or_else(|| answer.text.clone(), text_of)));
            let mut seen = HashSet::new();
            let sources = answer.sources.iter().filter_map(|source| source.url.as_deref().or(source.title.as_deref()));
            cells.push(Vec::from_iter(sources.filter(|source| seen.insert(*source))).join("\n"));
            let files = || Vec::from_iter(answer.files.iter().map(|path| path.to_string_lossy())).join("\n");
            cells.extend(self.has_files.then(files));
            cells.push(answer.model.clone().unwrap_or_default());
            cells.push(answer.cost.usd.map(|usd| usd.to_string()).unwrap_or_default());
            cells.push(answer.error.clone().unwrap_or_default());
            let unpriced = answer.cost.missing.iter().map(|what| format!("the cost leaves out {what}"));
            cells.push(Vec::from_iter(answer.warnings.iter().cloned().chain(unpriced)).join("\n"));
        }
        cells.resize(self.width, String::new());
        self.record(cells)
    }

    pub(super) fn finish(mut self) -> io::Result<()> {
        self.file.flush()
    }

    fn record(&mut self, cells: Vec<String>) -> io::Result<()> {
        Ok(self.file.write_record(cells.iter().map(|cell| inert(cell)))?)
    }
}

/// The values that `object` has under `names`.
fn cells_of(object: Option<&Json>, names: &[String]) -> Vec<String> {
    let fields = HashMap::<_, _>::from_iter(object.and_then(Json::fields).into_iter().flatten());
    names.iter().map(|name| fields.get(name.as_str()).map(text_of).unwrap_or_default()).collect()
}

fn text_of(value: &Json) -> String {
    if *value == Json::null() { String::new() } else { value.to_text().into_owned() }
}

/// `cell` as text that no spreadsheet runs and no terminal acts on.
///
/// A `'` goes before what starts like a formula, also after a semicolon, where some spreadsheets begin a new cell.
fn inert(cell: &str) -> String {
    let cell = cell.replace(|letter: char| letter.is_control() && !matches!(letter, '\n' | '\r' | '\t'), " ");
    let is_number = |text: &str| text.ends_with(|last: char| last.is_ascii_digit()) && text.parse::<f64>().is_ok();
    let guarded = |(index, piece): (usize, &str)| {
        let start = if index == 0 { piece.trim_start() } else { piece };
        if start.starts_with(['=', '+', '-', '@']) && !is_number(start) { format!("'{piece}") } else { piece.into() }
    };
    Vec::from_iter(cell.split(';').enumerate().map(guarded)).join(";")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formulas_stay_text_and_numbers_stay_numbers() {
        let guarded = [("=1+1", "'=1+1"), ("\t@x", "'\t@x"), ("-2+3", "'-2+3"), ("a;=b", "a;'=b"), ("\0+A1", "' +A1")];
        let kept = ["-5", "+1.5e3", "a = b; - c\n- d", "😀"].map(|text| (text, text));
        for (cell, written) in guarded.into_iter().chain(kept) {
            assert_eq!(inert(cell), written);
        }
    }
}
