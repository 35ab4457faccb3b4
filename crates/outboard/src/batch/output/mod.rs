//! Writes the input's rows in their order, each with its result.

mod csv;
mod json_lines;

use std::{
    collections::HashSet,
    fs::{self, File},
    io::{self, BufWriter},
    path::Path,
};

use sha2::{Digest, Sha256};

use super::{
    Batch,
    answer::Answer,
    files::{Lines, cannot_write},
    input::{Row, Table, unused_name},
    progress::RowProblem,
    state::{Index, Record, State},
};
use crate::{
    agent::Agent,
    error::{Error, Result},
    event::Status,
    json::Json,
};

/// The status of a row that has not ended.
const PENDING: &str = "pending";

pub(super) enum Format {
    /// With its separator.
    Csv(u8),
    JsonLines,
}

impl Format {
    pub(super) fn of(path: &Path) -> Result<Self> {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("csv") => Ok(Self::Csv(b',')),
            Some("tsv") => Ok(Self::Csv(b'\t')),
            Some("jsonl" | "ndjson") => Ok(Self::JsonLines),
            _ => Err(Error::usage(format!(
                "the name of the output must end in .csv, .tsv or .jsonl: {}",
                path.display()
            ))),
        }
    }
}

#[derive(Default)]
pub(super) struct Written {
    rows: u64,
    pub(super) done: u64,
    pub(super) failed: u64,
    pub(super) problems: Vec<RowProblem>,
}

/// Fails if the output holds something that the batch did not write. If the user lets it be replaced, gives its digest.
pub(super) fn check_replaceable(batch: &Batch, index: &Index) -> Result<Option<String>> {
    let foreign = foreign_digest(&batch.output, index)?;
    if foreign.is_none() || batch.overwrites {
        return Ok(foreign);
    }
    let how = if index.outputs.is_empty() { "exists already" } else { "has been changed since the batch wrote it" };
    Err(Error::usage(format!(
        "{} {how}: move it, name another output, or replace it with --overwrite",
        batch.output.display()
    )))
}

/// The output takes its name only once it is whole.
pub(super) fn write(batch: &Batch, agent: &Agent, state: &State, table: &Table) -> Result<Written> {
    let (draft, mut written) = (state.draft_path(), Written::default());
    let failed = |error| cannot_write(&batch.output, error);
    let file = File::create(&draft).map_err(failed)?;
    let (buffer, has_files) = (BufWriter::new(&file), batch.files.is_some());
    match Format::of(&batch.output)? {
        Format::Csv(separator) => {
            let mut shape = csv::Shape::of(agent.output_schema());
            if agent.output_schema().is_some() {
                each_row(state, |_, answer| {
                    shape.make_room_for(answer.and_then(|answer| answer.output.as_ref()));
                    Ok(())
                })?;
            }
            let mut writer = csv::Writer::new(buffer, separator, table, shape, has_files).map_err(failed)?;
            each_row(state, |fields, answer| writer.write(fields, written.count(answer)).map_err(failed))?;
            writer.finish().map_err(failed)?;
        }
        Format::JsonLines => {
            let mut writer = json_lines::Writer::new(buffer, table, has_files);
            each_row(state, |fields, answer| writer.write(fields, written.count(answer)).map_err(failed))?;
            writer.finish().map_err(failed)?;
        }
    }
    file.sync_data().map_err(failed)?;
    drop(file);

    if foreign_digest(&batch.output, &state.index())?.is_some() {
        let advice = "The answers are kept: move that file, and run the batch again to write them";
        return Err(Error::usage(format!("{} was changed while the batch ran. {advice}", batch.output.display())));
    }
    state.append_durably(&Record::Output { digest: digest(&draft).map_err(failed)? })?;
    // A link stays a link, and a file keeps its permissions.
    let target = fs::canonicalize(&batch.output).unwrap_or_else(|_| batch.output.clone());
    if let Ok(metadata) = fs::metadata(&target) {
        fs::set_permissions(&draft, metadata.permissions()).map_err(failed)?;
    }
    // The link may lead to another file system.
    let copy = |_| fs::copy(&draft, &target).and_then(|_| fs::remove_file(&draft));
    fs::rename(&draft, &target).or_else(copy).map_err(failed)?;
    Ok(written)
}

impl Written {
    /// Counts the next row, and passes its answer on.
    fn count<'a>(&mut self, answer: Option<&'a Answer>) -> Option<&'a Answer> {
        self.rows += 1;
        match answer {
            None => {}
            Some(answer) if answer.status == Status::Done => self.done += 1,
            Some(answer) => {
                self.failed += 1;
                RowProblem::note(&mut self.problems, self.rows, answer.error.as_deref().unwrap_or_default());
            }
        }
        answer
    }
}

/// Gives `each` the fields of every row, and its answer if it has ended.
fn each_row(state: &State, mut each: impl FnMut(&Json, Option<&Answer>) -> Result<()>) -> Result<()> {
    let (mut rows, mut records) = (Lines::<Row>::open(&state.input_path())?, state.records()?);
    while let Some(Row { fields, task }) = rows.read()? {
        let answer = match task {
            Ok(task) => state.end_of(task.key, &mut records)?.map(|end| end.answer),
            Err(flaw) => Some(Answer::failed(flaw)),
        };
        each(&fields, answer.as_ref())?;
    }
    Ok(())
}

/// Names the columns that the batch adds. One whose name is taken, as by the input, gets `result_` before it.
struct Names(HashSet<String>);

impl Names {
    fn beside(table: &Table) -> Self {
        Self(table.columns.iter().map(|name| name.to_lowercase()).collect())
    }

    fn add(&mut self, name: &str) -> String {
        let name = if self.0.contains(&name.to_lowercase()) { format!("result_{name}") } else { name.into() };
        unused_name(&name, &mut self.0)
    }
}

/// The digest of the file at `path`, unless it is absent, empty or one that may be replaced.
fn foreign_digest(path: &Path, index: &Index) -> Result<Option<String>> {
    if !fs::metadata(path).is_ok_and(|metadata| metadata.len() > 0) {
        return Ok(None);
    }
    let digest = digest(path).map_err(|error| Error::cannot_read(path, error))?;
    Ok(Some(digest).filter(|digest| !index.outputs.contains(digest)))
}

fn digest(path: &Path) -> io::Result<String> {
    let mut hash = Sha256::new();
    io::copy(&mut File::open(path)?, &mut hash)?;
    Ok(format!("{:x}", hash.finalize()))
}
