//! What goes in with a message, and where its answer goes.

use std::path::PathBuf;

use clap::{Args, ValueHint};
use outboard::{Attachment, Input};

use crate::exit::Outcome;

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
    /// Attach an image, a PDF or a data file
    #[arg(short = 'f', long = "file", value_name = "ATTACHMENT")]
    attachments: Vec<PathBuf>,
}

impl AttachmentFlags {
    pub(crate) fn read(&self) -> Outcome<Vec<Attachment>> {
        Ok(self.attachments.iter().map(Attachment::read).collect::<Result<_, _>>()?)
    }
}

pub(crate) fn message(text: &str, attachments: Vec<Attachment>) -> Input {
    attachments.into_iter().fold(Input::new(text), Input::file)
}
