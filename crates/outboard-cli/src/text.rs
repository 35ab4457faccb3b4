//! Reads a file or a stream as text.

use std::{fs::File, io::Read, path::Path};

use crate::exit::{Failure, Outcome};

/// UTF-8 text of at most `limit` bytes, without its byte order mark.
///
/// `name` is what errors call the source, and `advice` is what to do if it is not text.
pub(crate) fn read(source: impl Read, name: &str, limit: usize, advice: &str) -> Outcome<String> {
    let mut bytes = Vec::new();
    let read = source.take(limit as u64 + 1).read_to_end(&mut bytes);
    read.map_err(|error| Failure::usage(format!("cannot read {name}: {error}")))?;
    if bytes.len() > limit {
        return Err(Failure::usage(format!("{name} is larger than the limit of {} MiB", limit >> 20)));
    }
    // UTF-16 and many binary formats are valid UTF-8 but for their NULs.
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    let not_text = || Failure::usage(format!("{name} is not UTF-8 text, or holds a NUL byte: {advice}"));
    let mut text = text.ok_or_else(not_text)?;
    text.drain(..text.len() - text.trim_start_matches('\u{feff}').len());
    Ok(text)
}

pub(crate) fn read_file(path: &Path, limit: usize) -> Outcome<String> {
    let name = path.display().to_string();
    let file = File::open(path).map_err(|error| Failure::usage(format!("cannot read {name}: {error}")))?;
    read(file, &name, limit, "save it as UTF-8")
}
