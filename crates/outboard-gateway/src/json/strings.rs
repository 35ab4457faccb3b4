//! One pass over a whole body, which checks its nesting and finds the strings that could be ids.

use std::borrow::Cow;

use outboard::{Json, proxy::scan};

use crate::{
    limits,
    problem::{Problem, Result},
};

/// An id is shorter than this, even with each of its characters escaped.
const MAX_ID_BYTES: usize = 1_024;

/// Hands `found` each key and string that is short enough for an id. Fails if the body is nested too deeply.
pub(crate) fn short_strings<'a>(body: &'a Json, mut found: impl FnMut(Cow<'a, str>)) -> Result<()> {
    let (text, mut at, mut depth) = (body.get(), 0, 0);
    while let Some(byte) = text.as_bytes().get(at) {
        let start = at;
        at += 1;
        match byte {
            b'{' | b'[' if depth == limits::DEPTH => {
                return Err(Problem::invalid(format!("the body is nested more than {} levels deep", limits::DEPTH)));
            }
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth -= 1,
            b'"' => {
                at = scan::end_of_string(text.as_bytes(), at);
                (at - start < MAX_ID_BYTES)
                    .then(|| scan::text(&text[start..at]))
                    .flatten()
                    .into_iter()
                    .for_each(&mut found);
            }
            _ => {}
        }
    }
    Ok(())
}
