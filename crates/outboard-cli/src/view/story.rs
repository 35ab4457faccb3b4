//! A session as a person reads it, live or from the store.

use std::{
    io::{self, IsTerminal},
    time::Instant,
};

use outboard::{
    Event, EventKind, Json,
    event::{AgentMessage, CallCompleted, FileDelta, Next, Problem, RequestFailed, TurnCompleted, UserMessage},
};

use super::{
    call::{Call, proposal},
    figures::size,
    problem::describe,
    sources::Sources,
    suggestions::Suggestions,
    summary, turns,
};
use crate::terminal::{self, Block, Line, Screen};

const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];

pub(crate) struct Story {
    screen: Screen,
    is_transcript: bool,
    /// The agent gives a typed answer, which is all that standard output gets.
    is_typed: bool,
    /// Text is shown as it arrives. A pipe cannot take a failed attempt's text back, so it gets whole messages.
    streams: bool,
    turn: Turn,
}

/// What is known of the turn being shown.
#[derive(Default)]
struct Turn {
    started: Option<Instant>,
    /// What is going on, when no call is running.
    doing: Line,
    calls: Vec<Call>,
    /// The text of the current attempt that is on the screen.
    streamed: String,
    /// The current attempt only asks for the typed answer.
    is_for_output: bool,
    model: String,
    /// The models that answered.
    models: Vec<String>,
    stop_reason: String,
    sources: Sources,
    suggestions: Suggestions,
    end: Option<TurnCompleted>,
}

/// Prints a stored session. A turn that was taken back gets one line.
pub(crate) fn transcript(events: &[Event]) -> io::Result<()> {
    let screen = Screen::new(|_| true);
    let mut story = Story { screen, is_transcript: true, is_typed: false, streams: false, turn: Turn::default() };
    let undone = turns::undone_turns(events);
    for event in events {
        if let Some(origin) = turns::origin(event) {
            story.screen.line(Block::Activity, &Line::new().dim(origin))?;
        } else if !undone.contains(&event.turn) {
            story.show(event)?;
        } else if let EventKind::UserMessage(message) = &event.kind {
            story.conclude()?;
            let line = Line::new().dim(format!("↶ taken back: {}", message.text)).clipped(terminal::width());
            story.screen.line(Block::Undone, &line)?;
        }
    }
    story.conclude()
}

impl Story {
    pub(super) fn live(is_typed: bool) -> Self {
        let screen = match is_typed {
            true => Screen::new(|_| false),
            false => Screen::new(|block| matches!(block, Block::Text | Block::Sources | Block::Suggestions)),
        };
        let streams = io::stdout().is_terminal() && !is_typed;
        Self { screen, is_transcript: false, is_typed, streams, turn: Turn::default() }
    }

    pub(super) fn set_typed(&mut self, is_typed: bool) {
        if is_typed != self.is_typed {
            *self = Self::live(is_typed);
        }
    }

    pub(crate) fn show(&mut self, event: &Event) -> io::Result<()> {
        let turn = &mut self.turn;
        match &event.kind {
            EventKind::UserMessage(message) => self.begin(message)?,
            EventKind::RequestStarted(request) => {
                turn.model = format!("{}/{}", request.provider, request.model);
                let doing = if request.for_summary { "summarising with" } else { "asking" };
                turn.doing = Line::new().dim(format!("{doing} {}", turn.model));
                (turn.is_for_output, turn.streamed, turn.end) = (request.for_output, String::new(), None);
            }
            EventKind::ReasoningDelta(_) => turn.doing = Line::new().dim("thinking"),
            EventKind::MessageDelta(delta) if self.streams => {
                turn.streamed += &delta.text;
                self.screen.text(&delta.text)?;
            }
            EventKind::MessageDelta(_) | EventKind::CallDelta(_) => turn.doing = Line::new().dim("writing"),
            EventKind::AgentMessage(message) => self.message(message)?,
            EventKind::CallStarted(call) => self.start(Call::new(call))?,
            EventKind::CallCompleted(call) => self.complete(call)?,
            EventKind::CallPending(call) if self.is_transcript || !terminal::can_ask() => {
                proposal(call).iter().try_for_each(|line| self.screen.line(Block::Activity, line))?;
            }
            EventKind::RequestCompleted(request) => {
                turn.suggestions.add(request);
                turn.stop_reason.clone_from(&request.stop_reason);
                if !turn.models.contains(&turn.model) {
                    turn.models.push(turn.model.clone());
                }
            }
            EventKind::RequestFailed(failure) => self.withdraw(failure)?,
            // While a turn runs, the library's log has already put this on standard error.
            EventKind::SessionError(error) if error.kind == Problem::ToolSkipped && !self.is_transcript => {}
            EventKind::SessionError(error) => {
                let line = if error.fatal { Line::error(describe(error)) } else { Line::warning(describe(error)) };
                self.screen.line(Block::Activity, &line)?;
            }
            EventKind::HistoryCompacted(_) => {
                let line =
                    Line::new().dim(format!("≡ Old turns were summarised to fit the context of {}.", turn.model));
                self.screen.line(Block::Activity, &line)?;
            }
            EventKind::FileDelta(progress) => turn.doing = saving(progress),
            EventKind::TurnCompleted(end) => turn.end = Some((**end).clone()),
            _ => {}
        }
        Ok(())
    }

    fn begin(&mut self, message: &UserMessage) -> io::Result<()> {
        if !self.is_transcript {
            // Any events so far closed an earlier turn, which is not this run's to sum up.
            self.turn = Turn::default();
            return Ok(());
        }
        self.conclude()?;
        let prompt = |text: &str| Line::new().cyan("› ").bold(text);
        let attached = message.files.iter().map(|file| prompt("").dim(format!("attached: {}", file.name)));
        message.text.lines().map(prompt).chain(attached).try_for_each(|line| self.screen.line(Block::Prompt, &line))
    }

    fn message(&mut self, message: &AgentMessage) -> io::Result<()> {
        let streamed = std::mem::take(&mut self.turn.streamed);
        let is_the_value = self.turn.is_for_output || (self.is_typed && message.text.parse::<Json>().is_ok());
        if !streamed.is_empty() {
            self.turn.sources.quote(message);
            self.screen.text(message.text.strip_prefix(&streamed).unwrap_or_default())?;
        } else {
            let marked = self.turn.sources.mark(message);
            self.screen.text(if is_the_value { "" } else { &marked })?;
        }
        if message.stopped && !is_the_value && !message.text.trim().is_empty() {
            self.screen.line(Block::Activity, &Line::new().yellow("■ The answer was stopped here."))?;
        }
        self.screen.end_text()
    }

    fn start(&mut self, call: Call) -> io::Result<()> {
        self.screen.end_text()?;
        if self.logs_starts() {
            let line = Line::new().dim("· ").then(call.running()).clipped(terminal::width());
            self.screen.line(Block::Activity, &line)?;
        }
        self.turn.calls.push(call);
        self.animate();
        Ok(())
    }

    fn complete(&mut self, end: &CallCompleted) -> io::Result<()> {
        let open = self.turn.calls.iter().position(|call| call.id == end.call_id);
        let call = open.map_or_else(|| Call::earlier(end), |index| self.turn.calls.remove(index));
        if self.logs_starts() && !end.is_error {
            return Ok(());
        }
        call.ended(end, terminal::width()).iter().try_for_each(|line| self.screen.line(Block::Activity, line))
    }

    /// With no live line, a call gets its line when it starts, and another only if it fails.
    fn logs_starts(&self) -> bool {
        !self.is_transcript && !self.screen.is_animated()
    }

    fn withdraw(&mut self, failure: &RequestFailed) -> io::Result<()> {
        if !std::mem::take(&mut self.turn.streamed).is_empty() {
            self.screen.line(
                Block::Activity,
                &Line::new().yellow("✗ That attempt broke off, so its text above is withdrawn."),
            )?;
        }
        let next = match failure.next {
            Next::Retry => "trying again",
            Next::Fallback => "trying the next model",
            _ => return Ok(()),
        };
        self.turn.doing = Line::new().dim(next);
        let line = Line::new().yellow(format!("↻ {} failed, {next}: ", self.turn.model)).dim(&failure.message);
        self.screen.line(Block::Activity, &line)
    }

    pub(super) fn is_animated(&self) -> bool {
        !self.is_transcript && self.screen.is_animated()
    }

    pub(super) fn animate(&mut self) {
        if !self.is_animated() {
            return;
        }
        let elapsed = self.turn.started.get_or_insert_with(Instant::now).elapsed();
        let doing = match self.turn.calls.as_slice() {
            [] => self.turn.doing.clone(),
            [call] => call.running(),
            [others @ .., call] => Line::new().dim(format!("({} more) ", others.len())).then(call.running()),
        };
        let frame = SPINNER[(elapsed.as_millis() / 100) as usize % SPINNER.len()];
        self.screen.live(Line::new().cyan(frame).plain(" ").then(doing));
    }

    pub(super) fn pause(&mut self) {
        self.screen.pause();
    }

    pub(crate) fn conclude(&mut self) -> io::Result<()> {
        let Turn { sources, suggestions, end, models, stop_reason, calls, .. } = std::mem::take(&mut self.turn);
        for call in calls.iter().filter(|_| self.is_transcript) {
            self.screen
                .line(Block::Activity, &Line::new().dim("… ").then(call.running()).clipped(terminal::width()))?;
        }
        if let Some(output) = end.as_ref().and_then(|end| end.output.as_ref()) {
            self.screen.value(output.get())?;
        }
        sources.lines(terminal::width()).try_for_each(|line| self.screen.line(Block::Sources, &line))?;
        if !suggestions.list().is_empty() {
            self.screen.line(Block::Suggestions, &Line::new().cyan(Suggestions::HEADING))?;
        }
        for suggestion in suggestions.list() {
            let line = Line::new().plain(format!("  {}", suggestion.text)).dim(format!("  {}", suggestion.link));
            self.screen.line(Block::Suggestions, &line)?;
        }
        if let Some(end) = end {
            end.files.iter().try_for_each(|file| self.screen.line(Block::Files, &summary::file(file)))?;
            let bill = summary::bill(&models, &end.usage, &end.cost).into_iter().map(|text| Line::new().dim(text));
            for line in summary::status(end.status, &stop_reason).into_iter().chain(bill) {
                self.screen.line(Block::Summary, &line)?;
            }
        }
        if !self.is_transcript && terminal::can_ask() {
            self.screen.restart();
        }
        Ok(())
    }
}

fn saving(file: &FileDelta) -> Line {
    const WIDTH: u64 = 20;
    let line = Line::new().cyan("saving ");
    let Some(total) = file.size.filter(|&total| total > 0) else {
        return line.dim(format!("{} of ", size(file.saved))).plain(&file.name);
    };
    let filled = (file.saved.min(total).saturating_mul(WIDTH) / total) as usize;
    let bar = line.green("━".repeat(filled)).dim("─".repeat(WIDTH as usize - filled));
    bar.dim(format!(" {} of {} ", size(file.saved), size(total))).plain(&file.name)
}
