//! `outboard check`.

use std::{io, path::PathBuf};

use clap::Args;
use outboard::{ModelCheck, Verdict};

use crate::{
    exit::{Exit, Failure, Outcome},
    flags::AgentFlags,
    terminal::{self, Line, Table},
    view::figures::counted,
};

#[derive(Args)]
#[command(mut_arg("agent", |arg| arg.help("The agent file, in YAML or JSON")))]
pub(crate) struct Check {
    /// The same as --agent
    #[arg(value_name = "FILE", conflicts_with = "agent")]
    file: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    agent: AgentFlags,
}

impl Check {
    pub(crate) fn run(mut self) -> Outcome {
        self.agent.agent = self.agent.agent.or(self.file);
        let agent = self.agent.build_to_check()?;
        let check = agent.check();
        let printed = if self.json { terminal::print_json(&check) } else { print(agent.slug(), &check) };
        if !check.mistakes.is_empty() {
            return Err(Failure::usage(check.mistakes.join(" ")));
        }
        if !check.models.iter().any(|model| model.usable) {
            return Err(Failure::usage(
                "no model can run this agent: remove the refused tools, or name a model that supports them",
            ));
        }
        printed?;
        Ok(Exit::Done)
    }
}

fn print(slug: &str, check: &outboard::Check) -> io::Result<()> {
    let tools = check.models.first().map_or(0, |model| model.tools.len());
    let facts = [
        counted(check.models.len() as u64, "model", "models"),
        counted(tools as u64, "provider tool", "provider tools"),
    ];
    terminal::print(&Line::new().bold(slug).dim(format!(" · {}", facts.join(" · "))))?;
    for (index, model) in check.models.iter().enumerate() {
        terminal::print(&Line::new())?;
        let heading = Line::new().bold(format!("{}. {}/{}", index + 1, model.provider, model.model));
        let remark = if model.usable { "" } else { "  cannot run this agent" };
        terminal::print(&heading.dim(format!(" ({})", model.api)).red(remark))?;
        for line in verdicts(model).into_iter().chain(model.notes.iter().map(Line::note)) {
            terminal::print(&Line::from("   ").then(line))?;
        }
    }
    if !check.notes.is_empty() {
        terminal::print(&Line::new())?;
    }
    check.notes.iter().try_for_each(|text| terminal::print(&Line::note(text)))
}

fn verdicts(model: &ModelCheck) -> Vec<Line> {
    if model.tools.is_empty() {
        return Vec::new();
    }
    let mut table = Table::new(&["TOOL", "VERDICT", "WHY"]);
    for tool in &model.tools {
        let verdict = match tool.verdict {
            Verdict::Sent => Line::new().green("sent"),
            Verdict::Served => Line::new().green("served"),
            Verdict::Skipped => Line::new().yellow("skipped"),
            _ => Line::new().red("refused"),
        };
        table.row([(&tool.name).into(), verdict, (&tool.reason).into()]);
    }
    table.lines()
}
