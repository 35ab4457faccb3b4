//! A stored session as a Markdown document, with a footnote for each source.

use outboard::{Event, EventKind, SessionInfo, Status, footnoted};

use super::{call::Call, problem::describe, suggestions::Suggestions, summary, turns};
use crate::terminal::safe;

/// Answers are Markdown already, and stay as they are. Every other text is escaped. Undone turns are left out.
pub(crate) fn markdown(session: &SessionInfo, events: &[Event]) -> String {
    let title = if session.title.is_empty() { &session.id } else { &session.title };
    let mut document = Document { blocks: vec![format!("# {}", escape(title))], next_note: 1, turns: 0 };
    document.blocks.extend(events.first().and_then(turns::origin).map(|origin| format!("*{}*", escape(&origin))));
    let undone = turns::undone_turns(events);
    let kept = events.chunk_by(|a, b| a.turn == b.turn).filter(|turn| !undone.contains(&turn[0].turn));
    kept.for_each(|turn| document.turn(turn));
    safe(&(document.blocks.join("\n\n") + "\n"))
}

struct Document {
    blocks: Vec<String>,
    next_note: usize,
    /// How many turns it has. Their numbers in the log have gaps where one was taken back.
    turns: usize,
}

impl Document {
    fn turn(&mut self, events: &[Event]) {
        let (mut models, mut is_for_output, mut end) = (Vec::new(), false, None);
        let mut suggestions = Suggestions::default();
        for event in events {
            match &event.kind {
                EventKind::UserMessage(message) => {
                    let attached = message.files.iter().map(|file| format!("Attached: {}", file.name));
                    let lines = message.text.lines().map(str::to_owned).chain(attached);
                    let quoted: Vec<_> = lines.map(|line| format!("> {}", escape(&line))).collect();
                    self.turns += 1;
                    self.blocks.extend([format!("## Turn {}", self.turns), quoted.join("\n")]);
                }
                EventKind::RequestStarted(request) => is_for_output = request.for_output,
                EventKind::AgentMessage(message) if !is_for_output && !message.text.trim().is_empty() => {
                    let (text, next_note) = footnoted(message.text.trim_end(), &message.sources, self.next_note);
                    self.blocks.push(text);
                    self.blocks.extend(message.stopped.then(|| "*The answer was stopped here.*".into()));
                    self.next_note = next_note;
                }
                EventKind::CallStarted(call) => self.item(&Call::new(call).sentence()),
                EventKind::CallCompleted(call) if call.is_error => {
                    let cause: String = call.output.to_text().chars().take(300).collect();
                    self.item(&format!("{} failed: {cause}", call.name));
                }
                EventKind::SessionError(error) => self.item(&describe(error)),
                EventKind::RequestCompleted(request) => {
                    suggestions.add(request);
                    let model = format!("{}/{}", request.provider, request.model);
                    models.extend((!models.contains(&model)).then_some(model));
                }
                EventKind::TurnCompleted(completed) => end = Some(completed),
                _ => {}
            }
        }
        self.suggest(&suggestions);
        let Some(end) = end else { return };
        self.blocks.extend(end.output.iter().map(|output| format!("```json\n{output}\n```")));
        end.files.iter().for_each(|file| self.item(&format!("produced {}", file.name)));
        let status = (end.status != Status::Done).then(|| end.status.to_string());
        let figures: Vec<_> = status.into_iter().chain(summary::bill(&models, &end.usage, &end.cost)).collect();
        self.blocks.extend((!figures.is_empty()).then(|| format!("*{}*", escape(&figures.join(" · ")))));
    }

    fn suggest(&mut self, suggestions: &Suggestions) {
        // A URL's own syntax leaves no space or angle bracket in it, but may leave a backslash.
        let links = suggestions.list().iter().map(|suggestion| {
            format!("[{}](<{}>)", escape(&suggestion.text), suggestion.link.as_str().replace('\\', "%5C"))
        });
        let links = links.collect::<Vec<_>>().join(" · ");
        self.blocks.extend((!links.is_empty()).then(|| format!("{}: {links}", Suggestions::HEADING)));
    }

    fn item(&mut self, text: &str) {
        let item = format!("- *{}*", escape(text.trim()));
        match self.blocks.last_mut().filter(|block| block.starts_with("- *")) {
            Some(list) => *list += &format!("\n{item}"),
            None => self.blocks.push(item),
        }
    }
}

fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for c in safe(text).chars() {
        escaped.extend("\\`*_[]<>&#|~$".contains(c).then_some('\\'));
        escaped.push(if c == '\n' { ' ' } else { c });
    }
    escaped
}
