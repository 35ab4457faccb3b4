//! A program as a handler.

use std::{ffi::OsString, fmt, io, path::PathBuf, process::Stdio, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Deserialize;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use super::{Context, Handler, MAX_OUTPUT_BYTES, Output, group::Group};
use crate::{json::Json, message::Image, text::clip};

/// How much of a failed program's error the model is shown.
const MAX_ERROR_BYTES: usize = 8 << 10;

/// A program that answers calls. No shell is involved.
///
/// It reads the call's input as JSON on standard input and prints its result; a non-zero exit is a tool error. Its
/// environment has `OUTBOARD_SESSION`, `OUTBOARD_CALL_ID` and `OUTBOARD_CALL_NAME`, and lacks provider keys and the
/// agent's other secrets. On a cancel or a time-out it is killed, on Unix with all that it started.
///
/// ```
/// use outboard::{Command, Handler, Tool};
///
/// let handler = Handler::command(Command::new(["python3", "lookup.py"]).env("SHOP", "north"));
/// let tool = Tool::with_handler("lookup_order", "Finds an order by id.", handler);
/// ```
#[derive(Clone)]
#[must_use]
pub struct Command {
    argv: Vec<OsString>,
    dir: Option<PathBuf>,
    env: Vec<(OsString, OsString)>,
    returns_parts: bool,
}

impl Command {
    /// The program and its arguments.
    pub fn new(argv: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self { argv: argv.into_iter().map(Into::into).collect(), dir: None, env: Vec::new(), returns_parts: false }
    }

    /// Sets the folder that it runs in.
    pub fn dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.dir = Some(dir.into());
        self
    }

    /// Adds a variable to its environment.
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Says that it prints `{text?, json?, images?: [{mediaType, data}], isError?}` in place of plain text.
    pub fn returns_parts(mut self, returns_parts: bool) -> Self {
        self.returns_parts = returns_parts;
        self
    }

    /// The process to start, in a group of its own, with the `inherited` variables and its own and no others.
    pub(super) fn process(
        &self,
        inherited: impl Iterator<Item = (OsString, OsString)>,
    ) -> io::Result<tokio::process::Command> {
        let (program, arguments) = self.argv.split_first().ok_or_else(|| io::Error::other("the command is empty"))?;
        let mut process = tokio::process::Command::new(program);
        process.args(arguments).env_clear().envs(inherited).envs(self.env.iter().cloned()).kill_on_drop(true);
        if let Some(dir) = &self.dir {
            process.current_dir(dir);
        }
        #[cfg(unix)]
        process.process_group(0);
        Ok(process)
    }

    async fn run(&self, input: Json, context: Context) -> io::Result<Output> {
        // Windows ignores the case of a variable's name.
        let is_hidden = |name: &OsString| {
            context.hidden.iter().any(|hidden| *name == **hidden || cfg!(windows) && name.eq_ignore_ascii_case(hidden))
        };
        let mut child = (self.process(std::env::vars_os().filter(|(name, _)| !is_hidden(name)))?)
            .env("OUTBOARD_SESSION", context.session())
            .env("OUTBOARD_CALL_ID", context.call_id())
            .env("OUTBOARD_CALL_NAME", context.name())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let group = Group::of(&child);
        let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (Some(mut stdin), Some(stdout), Some(stderr)) = pipes else { unreachable!("all three are piped") };
        let write = async move {
            // A program need not read its input.
            let _ = stdin.write_all(format!("{input}\n").as_bytes()).await;
            Ok(())
        };
        let ((), stdout, stderr) = tokio::try_join!(write, read(stdout), read(stderr))?;
        let status = child.wait().await?;
        group.release();

        Ok(if !status.success() {
            let message = format!("the command failed ({status})\n{stderr}\n{stdout}");
            Output::error(clip(message.trim_end(), MAX_ERROR_BYTES))
        } else if self.returns_parts {
            parts(&stdout).unwrap_or_else(|why| Output::error(format!("the command did not print parts: {why}")))
        } else {
            Output::text(stdout)
        })
    }
}

impl Handler {
    /// Runs a program for each call.
    pub fn command(command: Command) -> Self {
        let command = Arc::new(command);
        Self::untyped(move |input, context| {
            let command = command.clone();
            async move { command.run(input, context).await.map_err(|error| format!("{command:?}: {error}")) }
        })
    }
}

/// Names the program only, since arguments and variables may hold secrets.
impl fmt::Debug for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the command `{}`", self.argv.first().cloned().unwrap_or_default().display())
    }
}

async fn read(pipe: impl AsyncRead + Unpin) -> io::Result<String> {
    let mut bytes = Vec::new();
    pipe.take(MAX_OUTPUT_BYTES as u64 + 1).read_to_end(&mut bytes).await?;
    if bytes.len() > MAX_OUTPUT_BYTES {
        return Err(io::Error::other(Output::too_large()));
    }
    Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).to_owned())
}

fn parts(printed: &str) -> Result<Output, String> {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase", deny_unknown_fields)]
    struct Parts {
        text: Option<Json>,
        json: Option<Json>,
        images: Vec<Image>,
        is_error: bool,
    }

    let Parts { text, json, images, is_error } = serde_json::from_str(printed).map_err(|error| error.to_string())?;
    if images.iter().any(|image| BASE64_STANDARD.decode(&image.data).is_err()) {
        return Err("an image's `data` is not base64".into());
    }
    let value = match (text, json) {
        (Some(text), Some(json)) => Json::string(&format!("{}\n{json}", text.to_text())),
        (text, json) => text.or(json).unwrap_or_else(|| Json::string("")),
    };
    Ok(Output { images, is_error, ..Output::json(value) })
}
