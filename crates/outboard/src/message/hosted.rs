//! What hosted tools found or printed, in the same shape for every provider.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::File;

/// A page or document that a hosted search found, or that a hosted fetch read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Page {
    /// Where it is. A document from a file search has no URL.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// Its title, or the name of the file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// The passage that a search matched.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snippet: Option<String>,
    /// The text that a fetch read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// When it was written, in the provider's words, such as `2026-03-01` or `6 days ago`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub date: Option<String>,
}

/// What came of code that the provider ran.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct CodeRun {
    /// What it printed. Where a provider does not keep the two streams apart, this has both.
    pub stdout: String,
    /// What it printed as errors.
    pub stderr: String,
    /// Its exit code, if the provider gives one. Of several commands, it is that of the first that failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i64>,
    /// The files that the result itself names. [`Report::files`](crate::Report::files) has all of a turn's files.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<File>,
}
