//! The text of a YAML or JSON document, kept to show where a flaw is.

use std::{
    io::Read as _,
    path::{Path, PathBuf},
};

use super::{
    json,
    value::{Flaw, MAX_BYTES, Read, Value, too_large},
    yaml,
};
use crate::error::{Error, Result};

pub(super) struct Source {
    text: String,
    pub(super) path: Option<PathBuf>,
}

impl Source {
    pub(super) fn of_text(text: &str) -> Result<Self> {
        if text.len() > MAX_BYTES {
            return Err(Error::usage(too_large()));
        }
        Ok(Self { text: text.trim_start_matches('\u{feff}').into(), path: None })
    }

    pub(super) fn of_file(path: &Path) -> Result<Self> {
        let mut bytes = Vec::new();
        let read = std::fs::File::open(path).and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes));
        read.map_err(|error| Error::cannot_read(path, error))?;
        let text = match str::from_utf8(&bytes) {
            _ if bytes.len() > MAX_BYTES => Err(too_large()),
            Ok(text) if !text.contains('\0') => Ok(text),
            _ => Err("the file is not UTF-8 text: save it as UTF-8".to_owned()),
        };
        let text = text.map_err(|cause| Error::usage(format!("{}: {cause}", path.display())))?;
        Ok(Self { path: Some(path.to_owned()), ..Self::of_text(text)? })
    }

    /// JSON is not left to the YAML parser, which differs from it on escapes and long keys.
    pub(super) fn tree(&self) -> Read<Value> {
        let extension = self.path.as_deref().and_then(Path::extension);
        let is_json = extension.is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
            || serde_json::from_str::<serde::de::IgnoredAny>(&self.text).is_ok();
        let parsed = if is_json { json::parse(&self.text) } else { yaml::parse(&self.text) };
        parsed.map_err(|flaw| flaw.with_advice(&self.text))
    }

    pub(super) fn error(&self, flaw: &Flaw) -> Error {
        let (line, column) = flaw.position(&self.text);
        Error::usage(match &self.path {
            Some(path) => format!("{}:{line}:{column}: {}", path.display(), flaw.message),
            None => format!("line {line}, column {column}: {}", flaw.message),
        })
    }
}
