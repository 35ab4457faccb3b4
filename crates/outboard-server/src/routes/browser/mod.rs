//! The routes that `useChat` and AG-UI clients talk to. A chat or a thread is a session, and has the session's id.
//!
//! Turns run through the inbox like any other. A response only follows one, so a hang-up or a reload does not end it.

mod ag_ui;
mod chat;
mod follow;
mod schemas;
mod stored;
mod submit;
mod thread;

use std::sync::Arc;

use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::app::App;

pub(super) fn router() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::new()
        .routes(routes!(chat::send_chat))
        .routes(routes!(chat::read_chat))
        .routes(routes!(chat::resume_chat))
        .routes(routes!(chat::stop_chat))
        .routes(routes!(ag_ui::run_ag_ui))
        .routes(routes!(ag_ui::stop_ag_ui))
}
