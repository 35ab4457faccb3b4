//! A preset that is called directly, with no model of its own.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use tokio_util::sync::CancellationToken;

use super::{
    download::Download,
    files::Produced,
    serve::{Failure, Task},
    ways::{Serving, Ways},
};
use crate::{
    config::Config,
    error::{Error, ErrorKind, Result},
    event::{CallCompleted, CallStarted, Executor},
    history::{History, SandboxRun},
    json::Json,
    message::File,
    tool::{Preset, ProviderTool, Settings},
};

/// `web_search`, `web_fetch` or `code_execution` as a function that your own code calls.
///
/// Its [ways](ProviderTool::via) and domain lists hold as they do in a turn. There is no conversation, so calls share
/// no sandbox, `maxUses` does not apply, and a fetch takes any URL that you give it.
///
/// ```no_run
/// use outboard::{Config, ProviderTool, ServedTool, search::Builtin};
///
/// # async fn search() -> outboard::Result<()> {
/// let tool = ServedTool::new(ProviderTool::preset("web_search").via(Builtin::new("brave")?), &Config::default())?;
/// let found = tool.call(serde_json::json!({"query": "Rust release notes"})).await?;
/// println!("{} {:?}", found.output, found.cost);
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct ServedTool {
    serving: Serving,
    description: String,
    input_schema: Json,
    settings: Settings,
    folder: Option<PathBuf>,
}

impl ServedTool {
    /// A tool that names no way gets those of `config`. Fails with [`ErrorKind::Usage`] if none but `native` is left.
    pub fn new(tool: ProviderTool, config: &Config) -> Result<Self> {
        let name = tool.checked_name()?;
        let other = || Error::usage(format!("`{name}` cannot be served: use web_search, web_fetch or code_execution"));
        let preset = Preset::of(&tool).ok_or_else(other)?;
        let ways = Ways::of(&tool, &name, Some(config))?;
        let serving = ways.as_ref().and_then(|ways| ways.serving(0, None)).ok_or_else(|| {
            let unfit: String = ways.iter().flat_map(|ways| ways.unfit()).flat_map(|why| [why, "; "]).collect();
            Error::usage(format!("{name} has no way to be served: {unfit}add `{}`", preset.advice()))
        })?;
        let (description, input_schema) = (preset.summary().into(), preset.input_schema());
        Ok(Self { serving, description, input_schema, settings: tool.settings, folder: None })
    }

    /// Saves the files that code writes in `folder`. Each then has its `path` in the call's output.
    #[must_use]
    pub fn save_files(self, folder: impl Into<PathBuf>) -> Self {
        Self { folder: Some(folder.into()), ..self }
    }

    /// What events and bills call it.
    pub fn name(&self) -> &str {
        &self.serving.ways.name
    }

    /// What it does, in words for a model.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// The JSON Schema of its input, which has one string: `query`, `url` or `code`.
    pub fn input_schema(&self) -> &Json {
        &self.input_schema
    }

    /// Serves one call. Fails if the input is wrong, the query or the URL is refused, or every way fails.
    pub async fn call(&self, input: impl Into<Json>) -> Result<CallCompleted> {
        let (input, name, preset) = (input.into(), self.name(), self.serving.ways.preset);
        let argument = preset.argument(&input);
        let task = Task {
            argument: argument.map_err(|why| Error::usage(format!("the input of `{name}` is not valid: {why}")))?,
            call: CallStarted::new(name.into(), preset.name().into(), name.into(), Executor::Application, input),
            serving: self.serving.clone(),
            money: None,
            uses: u64::MAX,
            history: History::default(),
            timeout: self.settings.timeout.unwrap_or(Settings::DEFAULT_TIMEOUT),
        };
        let mut done = task.serve(CancellationToken::new()).await;
        let printed = done.result.as_mut().ok().and_then(|findings| findings.run.as_mut());
        if let (Some(printed), Some(run), Some(folder)) = (printed, done.record.runs.last(), &self.folder) {
            printed.files = self.save(run, folder).await;
        }
        let Err(failure) = &done.result else { return Ok(done.completed()) };
        let kind = match failure {
            Failure::Refused(_) => ErrorKind::Rejected,
            _ => done.failures.last().map_or(ErrorKind::Unavailable, |(_, error)| error.kind()),
        };
        Err(Error::new(kind, done.explain(failure).1))
    }

    /// The run is paid for, so a file that cannot be saved is only listed.
    async fn save(&self, run: &SandboxRun, folder: &Path) -> Vec<File> {
        let mut lenders = self.serving.ways.borrowed();
        let lender = lenders.find(|agent| agent.0.candidates[0].wrote(&run.origin)).expect("one of the ways ran it");
        let mut files = Vec::new();
        for mut produced in Vec::from_iter(Produced::of_run(run)) {
            let saved = async {
                let mut download = Download::begin(&mut produced, lender, folder).await?;
                while download.advance().await?.is_some() {}
                Ok::<_, Error>(download.keep())
            };
            files.push(saved.await.unwrap_or_else(|error| {
                tracing::warn!(target: "outboard", "the file {:?} was not saved: {error:#}", produced.file.name);
                produced.file
            }));
        }
        files
    }
}

impl fmt::Debug for ServedTool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServedTool").field("name", &self.name()).finish_non_exhaustive()
    }
}
