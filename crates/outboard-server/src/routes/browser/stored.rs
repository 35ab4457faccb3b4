//! Reads what a browser needs and events lack: the content of files.

use outboard::{Attachment, EventKind};
use outboard_gateway::browser::{Answer, StoredTurn, UserMessage, data_url};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::thread::Thread;
use crate::access::Caller;
use crate::app::App;
use crate::limits;
use crate::log::chat_id;
use crate::problem::Result;

/// The turns that have not been taken back.
pub(super) async fn turns(app: &App, thread: &Thread, urls: FileUrls) -> Result<Vec<StoredTurn>> {
    let session = &*thread.info.id;
    let numbers = thread.log.turns();
    let mut turns: Vec<_> =
        numbers.iter().map(|turn| StoredTurn { message: None, answer: Answer::new(*turn) }).collect();
    for event in thread.log.events() {
        let Ok(index) = numbers.binary_search(&event.turn) else { continue };
        turns[index].answer.push(event);
        if let EventKind::UserMessage(message) = &event.kind {
            let mut files = Vec::new();
            for file in &message.files {
                let (file, data) = app.session(session).await?.0.download(&file.id).await?;
                files.push(
                    file.media_type.into_iter().fold(Attachment::new(file.name, data), Attachment::with_media_type),
                );
            }
            let is_empty = message.text.is_empty() && files.is_empty();
            let message = UserMessage::new(chat_id(event.turn, message), message.text.clone(), files);
            turns[index].message = (!is_empty).then_some(message);
        }
    }
    for turn in &mut turns {
        urls.clone().add_to(app, session, &mut turn.answer).await?;
    }
    Ok(turns)
}

/// Gives the produced files of one answer their URLs.
#[derive(Clone)]
pub(super) struct FileUrls {
    /// The path of the session's files, for this caller.
    folder: String,
    /// How many more bytes may go as `data:` URLs, which work with no token. Other files get their download route.
    room: usize,
}

impl FileUrls {
    pub(super) fn new(prefix: &str, caller: &Caller, thread: &Thread) -> FileUrls {
        let session = utf8_percent_encode(caller.shown_id(&thread.info.id), NON_ALPHANUMERIC);
        FileUrls { folder: format!("{prefix}/v1/sessions/{session}/files"), room: limits::INLINE_FILE_BYTES }
    }

    pub(super) async fn add_to(&mut self, app: &App, session: &str, answer: &mut Answer) -> Result<()> {
        for (file, url) in answer.files_without_url() {
            let fits = app.database.describe_file(session, &file.id).await?.is_some_and(|it| it.size <= self.room);
            let copy = if fits { app.database.file(session, &file.id).await? } else { None };
            *url = Some(match copy {
                Some((stored, data)) => {
                    self.room = self.room.saturating_sub(data.len());
                    data_url(&stored.media_type, &data)
                }
                None => format!("{}/{}", self.folder, utf8_percent_encode(&file.id, NON_ALPHANUMERIC)),
            });
        }
        Ok(())
    }
}
