//! A batch as a person reads it: its estimate, its progress and its end.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use outboard::{
    Cost, CostStatus, Usd,
    batch::{Ending, Estimate, Progress, RowProblem, Summary},
};

use super::figures::{brief, count, counted, dollars};
use crate::terminal::{Line, Screen, tell};

const BAR_COLUMNS: u64 = 20;
/// How often a log file gets a line, where there is no terminal to draw on.
const LOG_INTERVAL: Duration = Duration::from_secs(30);
const MAX_PROMPT_LINES: usize = 20;

pub(crate) struct ProgressBar {
    screen: Screen,
    logged: Instant,
    /// When it first had figures, and how many rows were pending then.
    start: Option<(Instant, u64)>,
}

impl ProgressBar {
    pub(crate) fn new() -> Self {
        Self { screen: Screen::new(|_| false), logged: Instant::now(), start: None }
    }

    pub(crate) fn show(&mut self, progress: &Progress) {
        let (since, pending_then) = *self.start.get_or_insert((Instant::now(), progress.pending()));
        let (ended, ended_here) = (progress.rows - progress.pending(), pending_then.saturating_sub(progress.pending()));
        let mut facts = vec![format!("{} of {}", count(ended), counted(progress.rows, "row", "rows"))];
        facts.extend((progress.failed > 0).then(|| format!("{} failed", count(progress.failed))));
        facts.push(brief(&progress.cost));
        if progress.at_provider > 0 {
            facts.push(format!("{} at the provider", count(progress.at_provider)));
        } else if ended_here > 0 {
            let seconds = since.elapsed().as_secs_f64() / ended_here as f64 * progress.pending() as f64;
            facts.push(format!("about {} left", duration(seconds as u64)));
        }
        facts.extend(progress.is_throttled.then(|| "slowed by a rate limit".into()));

        if self.screen.is_animated() {
            let filled = (ended * BAR_COLUMNS / progress.rows.max(1)) as usize;
            let bar = Line::new().cyan("█".repeat(filled)).dim("░".repeat(BAR_COLUMNS as usize - filled));
            self.screen.live(bar.plain(format!(" {}", facts.join(" · "))));
        } else if self.logged.elapsed() >= LOG_INTERVAL {
            self.logged = Instant::now();
            tell(&facts.join(" · ").into());
        }
    }

    pub(crate) fn clear(&mut self) {
        self.screen.pause();
    }
}

fn duration(seconds: u64) -> String {
    match seconds {
        0..90 => format!("{seconds} s"),
        90..5400 => format!("{} min", seconds.div_ceil(60)),
        _ => format!("{:.1} h", seconds as f64 / 3600.0),
    }
}

pub(crate) fn estimate(estimate: &Estimate, budget: Option<Usd>) -> Vec<Line> {
    let others = [(estimate.done, "done already"), (estimate.invalid, "not valid")];
    let to_run = format!("{} of {} to run", count(estimate.to_run), counted(estimate.rows, "row", "rows"));
    let mut lines = vec![Line::new().bold(to_run).dim(listed(&others))];
    lines.extend(remarks(&estimate.notes, &estimate.problems, estimate.invalid));
    let Some(prompt) = &estimate.first_prompt else { return lines };

    lines.extend([Line::new(), Line::new().dim("The first prompt:")]);
    lines.extend(prompt.lines().take(MAX_PROMPT_LINES).map(|line| Line::from(format!("  {line}"))));
    lines.extend(prompt.lines().nth(MAX_PROMPT_LINES).map(|_| Line::new().dim("  …")));
    lines.extend([Line::new(), Line::new().bold(cost(&estimate.cost)).plain(format!(", from {}.", estimate.basis))]);
    if let Some(budget) = budget.filter(|budget| estimate.cost.usd > Some(*budget)) {
        lines.push(Line::warning(format!("that is more than the budget of ${budget}")));
    }
    if estimate.done == 0 {
        lines.push(Line::new().dim("For a closer figure, run some rows with --first 20 and estimate again."));
    }
    lines
}

pub(crate) fn summary(summary: &Summary, output: &Path) -> Vec<Line> {
    let progress = &summary.progress;
    let mut lines = remarks(&summary.notes, &summary.problems, progress.failed);
    let others =
        [(progress.done_before, "from earlier runs"), (progress.failed, "failed"), (progress.pending(), "pending")];
    let done = format!("{} of {} done", count(progress.done), counted(progress.rows, "row", "rows"));
    lines.push(Line::new().bold(done).dim(listed(&others)).dim(format!(" · {}", cost(&progress.cost))));
    lines.push(Line::new().green("↓ ").plain(output.to_string_lossy()));

    let advice = match &summary.ending {
        Ending::BudgetSpent => "The budget is spent. To go on, run the command again with a higher --max-cost.",
        _ if progress.at_provider > 0 => {
            "The provider goes on with its batch. Run the same command again to collect it, or add --cancel."
        }
        Ending::Finished if progress.failed > 0 => {
            "The output's `error` says why. Another run tries failed rows again."
        }
        Ending::Finished => return lines,
        _ => "Run the same command again to go on.",
    };
    if let Ending::Failed(error) = &summary.ending {
        lines.push(Line::error(format!("{error:#}")));
    }
    lines.push(Line::new().dim(advice));
    lines
}

/// The notes, and the first of `all` problems.
fn remarks(notes: &[String], problems: &[RowProblem], all: u64) -> Vec<Line> {
    let problem =
        |it: &RowProblem| Line::new().yellow(format!("row {}: ", count(it.row))).plain(&it.message).clipped(300);
    let more = all.checked_sub(problems.len() as u64).filter(|more| *more > 0);
    let more = more.map(|more| Line::new().dim(format!("… and {} more", count(more))));
    notes.iter().map(Line::note).chain(problems.iter().map(problem)).chain(more).collect()
}

/// The counts that are not zero, each after a dot.
fn listed(counts: &[(u64, &str)]) -> String {
    let counts = counts.iter().filter(|(number, _)| *number > 0);
    counts.fold(String::new(), |text, (number, what)| text + &format!(" · {} {what}", count(*number)))
}

fn cost(cost: &Cost) -> String {
    let unpriced = format!("(not priced: {})", cost.missing.join(", "));
    match (cost.usd.map(dollars), cost.status) {
        (None, _) => format!("cost unknown {unpriced}"),
        (Some(usd), CostStatus::Partial) => format!("at least {usd} {unpriced}"),
        (Some(usd), _) => format!("about {usd}"),
    }
}
