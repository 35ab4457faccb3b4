//! The `outboard` command.

mod advice;
mod api;
mod arguments;
mod ask;
mod attach;
mod batch;
mod chat;
mod check;
mod demo;
mod doctor;
mod download;
mod edit;
mod engine;
mod exit;
mod fake;
mod flags;
mod generate;
mod hint;
mod init;
mod keys;
mod mcp;
mod models;
mod opened;
mod run;
mod runner;
mod scripted;
mod serve;
mod sessions;
mod show;
mod stdin;
mod sync;
mod telemetry;
mod terminal;
mod text;
mod transfer;
mod usage;
mod view;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use outboard::McpServer;
use tokio::runtime::Builder;

use crate::exit::{Exit, Failure, Outcome};

const EXAMPLES: &str = "\
Examples:
  outboard demo
  outboard run -m anthropic/claude-opus-5 -T web_search \"What changed in Rust this month?\"
  outboard \"A question for the default model\"
  outboard run -c \"Which of those matter for embedded work?\"
  outboard run -m ollama/qwen3 -T web_search --via tavily \"Is it raining in Oslo?\"
  outboard retry -c -m openai/gpt-5.6
  outboard chat -a researcher.yaml

Exit status: 0 done, 1 the turn failed or was cut short, 2 bad usage, 3 a call waits for you, 130 interrupted.";

/// Runs agents whose tools run at the model provider: web search, code execution, file search and hosted MCP.
#[derive(Parser)]
#[command(name = "outboard", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Send a message and print the answer
    Run(run::Run),
    /// Talk to an agent, one message after another
    Chat(chat::Chat),
    /// Continue a turn that waits for you, failed or was interrupted
    Resume(run::Resume),
    /// Take back the last answer and ask again
    Retry(run::Retry),
    /// Run an agent on each row of a CSV or JSON Lines file
    Batch(batch::Batch),
    /// Take back the last message and its answer
    Undo(edit::Undo),
    /// Copy a session, or its first turns
    Fork(edit::Fork),
    /// Give a session a title
    Rename(edit::Rename),
    /// Delete a session. What it cost stays in `usage`
    Delete(edit::Delete),
    /// Print a session's conversation as JSON
    Export(transfer::Export),
    /// Start a session from a conversation in JSON
    Import(transfer::Import),
    /// Write a commented agent file to start from
    Init(init::Init),
    /// List models with their context size, price and hosted tools, and which keys are set
    Models(models::Models),
    /// Try your keys and the hosted tools with a few cheap real requests
    Doctor(doctor::Doctor),
    /// Validate an agent, and show which tools each model gets
    Check(check::Check),
    /// Print a stored session
    Show(show::Show),
    /// Save the files that a stored session produced
    Download(download::Download),
    /// List or search the stored sessions
    Sessions(sessions::Sessions),
    /// Sum what the stored sessions used and cost
    Usage(usage::Usage),
    /// Watch an example agent work against a scripted provider, with no key
    Demo(demo::Demo),
    /// Run agents for clients over HTTP, with a console
    Serve(serve::Serve),
    /// Offer search, fetch, code execution and agents as MCP tools, on standard input and output
    Mcp(mcp::Mcp),
    /// Register agent files with a server, and show what changed
    Sync(sync::Sync),
    /// Make, list and revoke a server's keys
    Keys(keys::Keys),
    /// Serve a strict fake of the providers for your tests, scripted on standard input
    Fake,
    /// The server as the packages for TypeScript and Python start it
    #[command(hide = true)]
    Engine(engine::Engine),
    /// Print the JSON Schema of the agent file or of the configuration, for editors
    Schema {
        /// The kind of file
        #[arg(default_value = "agent")]
        file: generate::FileKind,
    },
    /// Print a completion script for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

fn main() -> ExitCode {
    let words = arguments::with_default_command(std::env::args_os().collect(), Cli::command);
    let outcome = match Cli::parse_from(words).command {
        Command::Run(command) => on_this_thread(command.run()),
        Command::Resume(command) => on_this_thread(command.run()),
        Command::Retry(command) => on_this_thread(command.run()),
        Command::Batch(command) => on_this_thread(command.run()),
        Command::Undo(command) => on_this_thread(command.run()),
        Command::Fork(command) => on_this_thread(command.run()),
        Command::Rename(command) => on_this_thread(command.run()),
        Command::Delete(command) => on_this_thread(command.run()),
        Command::Init(command) => command.run(),
        Command::Models(command) => command.run(),
        Command::Doctor(command) => on_this_thread(command.run()),
        Command::Export(command) => on_this_thread(command.run()),
        Command::Import(command) => on_this_thread(command.run()),
        Command::Chat(command) => on_this_thread(command.run()),
        Command::Check(command) => command.run(),
        Command::Show(command) => on_this_thread(command.run()),
        Command::Download(command) => on_this_thread(command.run()),
        Command::Sessions(command) => on_this_thread(command.run()),
        Command::Usage(command) => on_this_thread(command.run()),
        Command::Demo(command) => on_this_thread(command.run()),
        Command::Serve(command) => {
            let _telemetry = telemetry::Telemetry::start(command.log_format);
            on(Builder::new_multi_thread(), command.run())
        }
        Command::Keys(command) => on_this_thread(command.run()),
        Command::Fake => on_this_thread(fake::run()),
        Command::Engine(command) => on_this_thread(command.run()),
        Command::Mcp(command) => on_this_thread(command.run()),
        Command::Sync(command) => on_this_thread(command.run()),
        Command::Schema { file } => generate::schema(file),
        Command::Completions { shell } => generate::completions(shell, Cli::command()),
    };
    outcome.unwrap_or_else(Failure::report).into()
}

/// One session needs no worker threads, and starts sooner without them.
fn on_this_thread(command: impl Future<Output = Outcome>) -> Outcome {
    on(Builder::new_current_thread(), command)
}

fn on(mut runtime: Builder, command: impl Future<Output = Outcome>) -> Outcome {
    terminal::show_warnings();
    let runtime = runtime.enable_all().build();
    let runtime = runtime.map_err(|error| Failure::new(Exit::Failed, format!("cannot start: {error}")))?;
    let outcome = runtime.block_on(command);
    runtime.block_on(stop_mcp_servers());
    // A thread may still be waiting for a line that the user will never type.
    runtime.shutdown_background();
    outcome
}

/// Gives the programs of MCP servers time to exit. Ctrl-C cuts that short, and they are killed.
async fn stop_mcp_servers() {
    tokio::select! {
        biased;
        () = McpServer::stop_all() => {}
        Ok(()) = tokio::signal::ctrl_c() => {}
    }
}
