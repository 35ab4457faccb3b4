//! Changes to what one model is sent, which make a request acceptable without touching the log.

use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize};

use super::summary::{Position, Summary};

/// An attachment: the turn that it came with, and its place among that turn's files.
pub(crate) type FileIndex = (u64, usize);

/// One change. It is stored once a request that had it was accepted, and from then on applies to every request
/// for the same model. `model` is written `PROVIDER/MODEL`, and where it is optional, `None` means every model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(crate) enum Repair {
    /// Earlier responses go as text, and earlier uploads are made again.
    Opaque {
        #[serde(alias = "realm")]
        account: String,
        model: Option<String>,
    },
    /// The containers so far are not used again.
    Container {
        #[serde(alias = "realm")]
        account: String,
        model: Option<String>,
    },
    /// Responses that came under another key go as text, and their containers are not used.
    OtherKeys {
        #[serde(alias = "realm")]
        account: String,
    },
    /// The hosted calls that have no result yet are given up.
    Unanswered,
    /// A dotted path is left off the blocks of one type.
    Field {
        #[serde(alias = "realm")]
        account: String,
        block: Option<String>,
        path: String,
    },
    /// No turn before this one is sent.
    Trim { model: String, from: u64 },
    /// A summary takes the place of all that comes before its end. Unlike the others, it is stored once it is written.
    Summary { model: String, summary: Arc<Summary> },
    /// What has been left out before this place could not be summarised, and is not tried again.
    Unsummarised { model: String, until: Position },
    /// The summaries so far are not sent.
    NoSummary { model: String },
    /// These turns, which were never answered, are not sent.
    Turns { model: String, turns: Vec<u64> },
    /// A note takes the place of each of these attachments.
    Files { model: String, files: Vec<FileIndex> },
    /// A note takes the place of the results of these calls, or only of the images in them.
    Results { model: String, calls: Vec<String>, only_images: bool },
    /// The output cap is at most this. Unless that is the model's own maximum, it holds for one request only.
    OutputCap { model: String, tokens: u64, is_maximum: bool },
}

impl Repair {
    /// Whether later requests need it too.
    pub(crate) fn lasts(&self) -> bool {
        !matches!(self, Self::OutputCap { is_maximum: false, .. })
    }

    /// Whether the provider can no longer go on with a hosted call that was open.
    pub(crate) fn ends_open_calls(&self) -> bool {
        matches!(self, Self::Opaque { .. } | Self::Container { .. } | Self::Unanswered)
    }
}

/// Says what changes, for the user.
impl fmt::Display for Repair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Opaque { .. } => f.write_str("earlier responses go as text"),
            Self::Container { .. } => f.write_str("a new container is used, without the files made in the old one"),
            Self::OtherKeys { .. } => f.write_str("responses that came under another key go as text"),
            Self::Unanswered => f.write_str("the hosted call that has no result is left out"),
            Self::Field { path, .. } => write!(f, "the field `{path}` is left out"),
            Self::Trim { from, .. } => write!(f, "turns before turn {from} are left out"),
            Self::Summary { .. } => f.write_str("a summary takes the place of old turns"),
            Self::Unsummarised { .. } => f.write_str("old turns are left out with no summary"),
            Self::NoSummary { .. } => f.write_str("the summary of old turns is left out"),
            Self::Turns { turns, .. } => write!(f, "what was never answered is left out ({})", numbered(turns.iter())),
            Self::Files { files, .. } => {
                write!(f, "notes take the place of attachments ({})", numbered(files.iter().map(|(turn, _)| turn)))
            }
            Self::Results { calls, only_images, .. } => {
                let what = if *only_images { "images from" } else { "results of" };
                write!(f, "notes take the place of the {what} {}", calls.join(", "))
            }
            Self::OutputCap { tokens, .. } => write!(f, "the output cap is lowered to {tokens} tokens"),
        }
    }
}

fn numbered<'a>(turns: impl Iterator<Item = &'a u64>) -> String {
    let mut turns: Vec<_> = turns.map(u64::to_string).collect();
    turns.dedup();
    format!("{} {}", if turns.len() == 1 { "turn" } else { "turns" }, turns.join(", "))
}
