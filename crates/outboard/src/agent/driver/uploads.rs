//! Puts attachments into the provider's code sandbox.

use super::{Driver, request::Request};
use crate::{history::Upload, model::Failure, wire::Intake};

impl Driver<'_> {
    /// Gives the provider the files that its sandbox may lack, and adds them to `uploads`.
    ///
    /// A fresh container gets only the files on the message that opens the turn, so earlier ones go there again. A file
    /// that has expired at the provider is uploaded again.
    pub(super) async fn upload(&self, request: &Request<'_>, uploads: &mut Vec<Upload>) -> Result<(), Failure> {
        let (history, current) = (self.journal.history(), self.journal.turn());
        let (link, selection) = (&request.connection.link, &request.selection);
        for turn in history.lasting_turns().filter(|turn| !selection.skips(turn)) {
            for (index, attached) in turn.attachments.iter().enumerate() {
                let file = (turn.number, index);
                let Intake::Upload { path, fields } = link.wire().takes(&attached.file, &request.terms.tool_set) else {
                    continue;
                };
                let copies =
                    || history.turns.iter().flat_map(|turn| &turn.uploads).filter(|upload| upload.file == file);
                let is_in_container = selection.container(history).is_some_and(|step| {
                    copies().any(|upload| upload.account == step.reply.origin.account && upload.request <= step.request)
                });
                let is_on_message = current.uploads.iter().any(|it| it.file == file && selection.has_upload(it));
                if is_in_container || is_on_message || !selection.sends_file(file) {
                    continue;
                }
                let (id, expires_at) = match copies().rfind(|upload| selection.has_upload(upload)) {
                    Some(copy) => (copy.id.clone(), copy.expires_at),
                    None => link.upload(path, fields, &attached.file).await?,
                };
                uploads.push(Upload { account: link.origin.account.clone(), file, id, expires_at, request: 0 });
            }
        }
        Ok(())
    }
}
