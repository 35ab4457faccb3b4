//! The checks on what users put in a store, made before any back end sees it.

use std::collections::BTreeMap;

use crate::error::{Error, Result};

const MAX_ID_BYTES: usize = 256;
const MAX_TITLE_BYTES: usize = 512;
const MAX_METADATA_ENTRIES: usize = 64;
const MAX_KEY_BYTES: usize = 128;
const MAX_VALUE_BYTES: usize = 2048;

pub(super) fn is_valid_id(id: &str) -> bool {
    (1..=MAX_ID_BYTES).contains(&id.len()) && !id.contains(char::is_control)
}

pub(super) fn check_names(id: &str, agent: &str) -> Result<()> {
    if !is_valid_id(id) {
        let message = format!("a session id must be 1 to {MAX_ID_BYTES} bytes long, with no control characters");
        return Err(Error::usage(message));
    }
    check_text(agent, MAX_ID_BYTES, || "an agent's slug".into())
}

pub(super) fn check_metadata(metadata: &BTreeMap<String, String>) -> Result<()> {
    if metadata.len() > MAX_METADATA_ENTRIES {
        let message = format!("metadata has {} entries, and the limit is {MAX_METADATA_ENTRIES}", metadata.len());
        return Err(Error::usage(message));
    }
    metadata.iter().try_for_each(|(key, value)| {
        check_text(key, MAX_KEY_BYTES, || "a metadata key".into())?;
        check_text(value, MAX_VALUE_BYTES, || format!("the metadata value for {key:?}"))
    })
}

pub(super) fn check_title(title: &str) -> Result<()> {
    if title.len() > MAX_TITLE_BYTES {
        let message = format!("the title is {} bytes long, and the limit is {MAX_TITLE_BYTES}", title.len());
        return Err(Error::usage(message));
    }
    // Unicode's line and paragraph separators are not control characters.
    match title.chars().find(|&it| it.is_control() || matches!(it, '\u{2028}' | '\u{2029}')) {
        Some(found) => Err(Error::usage(format!("a title must be one line of plain text: remove {found:?} from it"))),
        None => Ok(()),
    }
}

fn check_text(text: &str, max_bytes: usize, name: impl FnOnce() -> String) -> Result<()> {
    if text.len() > max_bytes || text.contains('\0') {
        return Err(Error::usage(format!("{} must be at most {max_bytes} bytes long, with no NUL", name())));
    }
    Ok(())
}
