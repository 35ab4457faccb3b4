//! What goes in with a message, and where its answer goes.

use std::path::PathBuf;

use clap::{Args, ValueHint};
use futures_util::future::try_join_all;
use outboard::{Attachment, Input};

use crate::{attach, exit::Outcome};

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub(crate) struct OutputFlags {
    /// Download what hosted tools produced into this folder
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub(crate) files: Option<PathBuf>,
    /// Print events as JSON Lines, and nothing else, on standard output
    #[arg(long)]
    pub(crate) json: bool,
    /// With --json, also print the start, the pieces and the end of each part of a response
    #[arg(long, requires = "json")]
    pub(crate) parts: bool,
}

#[derive(Args)]
pub(crate) struct AttachmentFlags {
    /// Attach an image, a PDF or a data file, from a path or a URL
    #[arg(short = 'f', long = "file", value_name = "ATTACHMENT")]
    attachments: Vec<PathBuf>,
}

impl AttachmentFlags {
    pub(crate) async fn read(&self) -> Outcome<Vec<Attachment>> {
        try_join_all(self.attachments.iter().map(|place| attach::read(place.as_os_str()))).await
    }
}

pub(crate) fn message(text: &str, attachments: Vec<Attachment>) -> Input {
    attachments.into_iter().fold(Input::new(text), Input::file)
}
