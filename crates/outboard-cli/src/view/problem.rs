//! An error or a notice in words.

use outboard::event::SessionError;

/// The message, followed by the tools concerned unless it names them all itself.
pub(super) fn describe(error: &SessionError) -> String {
    match error.tools.iter().all(|tool| error.message.contains(tool)) {
        true => error.message.clone(),
        false => format!("{} (provider tools: {})", error.message, error.tools.join(", ")),
    }
}
