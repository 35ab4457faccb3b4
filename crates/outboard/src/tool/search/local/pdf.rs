//! A PDF's text. Its streams are compressed one by one, so each has a limit, and so have all of them together.

use std::{cell::Cell, time::Instant};

use lopdf::{Document, LoadOptions, Object, ObjectId};

use super::{MAX_BYTES, check_time, refused, too_large, unavailable};
use crate::{error::Result, message::Page, tool::search::service::MAX_TEXT_BYTES};

/// The most that one page's content, or one table of objects, may hold once it is decompressed.
const MAX_STREAM_BYTES: usize = 4 << 20;

thread_local! {
    /// What the streams of objects may still hold, or `None` once they held more. The loader's filter is a plain
    /// function, so it can have no state of its own.
    static BYTES_LEFT: Cell<Option<usize>> = const { Cell::new(None) };
}

pub(super) fn read(bytes: &[u8], deadline: Instant) -> Result<Page> {
    BYTES_LEFT.set(Some(MAX_BYTES));
    let options =
        LoadOptions { filter: Some(within_limit), ..LoadOptions::with_max_decompressed_size(MAX_STREAM_BYTES) };
    let loaded = Document::load_mem_with_options(bytes, options);
    BYTES_LEFT.get().ok_or_else(too_large)?;
    let document = loaded.map_err(|_| refused("the file is not a PDF that can be read"))?;

    let (mut text, mut has_text) = (String::new(), false);
    for number in document.get_pages().into_keys() {
        check_time(deadline)?;
        let chunks = document.extract_text_chunks_with_limit(&[number], MAX_STREAM_BYTES);
        let gap = if chunks.iter().any(|chunk| chunk.is_err()) { "[Part of this page could not be read.]" } else { "" };
        let page: String = chunks.into_iter().flatten().collect();
        has_text |= !page.trim().is_empty();
        text += &format!("{page}{gap}\n\n");
        if text.len() > MAX_TEXT_BYTES {
            break;
        }
    }
    match has_text {
        true => Ok(Page { text: Some(text), ..Page::default() }),
        false => Err(unavailable("the PDF has no text that can be read: it may be a scan, or need a password")),
    }
}

/// Keeps an object unless it is a stream of objects that passes the limit.
fn within_limit(id: ObjectId, object: &mut Object) -> Option<(ObjectId, Object)> {
    if let Object::Stream(stream) = object
        && stream.dict.has_type(b"ObjStm")
    {
        let left = BYTES_LEFT.take()?;
        BYTES_LEFT.set(left.checked_sub(stream.get_plain_content_with_limit(left).ok()?.len()));
    }
    Some((id, object.clone()))
}
