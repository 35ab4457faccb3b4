//! What must happen before a browser's message can begin its turn.

use outboard::{Json, Output, Session, SessionInfo};
use outboard_gateway::browser::CallAnswer;

use crate::app::App;
use crate::log::Log;

/// Makes one change towards sending the message `id`, whose job is at `place`. False if none is left to make.
///
/// Each change is decided from the log alone, so another replica can take over between any two.
pub(super) async fn prepare(
    app: &App,
    session: &Session,
    info: &SessionInfo,
    place: i64,
    id: &str,
    results: &[CallAnswer],
) -> outboard::Result<bool> {
    let log = Log::read(&app.store, info).await?;
    if log.turn_of(place).is_some() {
        return Ok(false);
    }
    if log.chat_message(id).is_some() {
        for event in session.undo().await? {
            app.metrics.observe(&info.agent, &event);
            app.live.stored(&event);
        }
        return Ok(true);
    }
    let pending = if results.is_empty() { Vec::new() } else { session.pending().await? };
    for result in results.iter().filter(|result| pending.iter().any(|call| result.fits(call))) {
        if let CallAnswer::Result { call, output: given, is_error } = result {
            session.answer(call, output(given.clone(), *is_error)).await?;
            return Ok(true);
        }
    }
    Ok(false)
}

/// What a client says that its tool gave.
pub(super) fn output(output: Json, is_error: bool) -> Output {
    if is_error { Output::error(output.to_text()) } else { Output::json(output) }
}
