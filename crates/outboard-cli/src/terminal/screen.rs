//! Lays a conversation out over standard output and standard error.

use std::io::{self, IsTerminal, Write};

use console::Term;

use super::{
    line::Line,
    output::{clear_live_line, draw_live_line},
    prose::Prose,
    safe::{Filter, safe_json},
};

/// A kind of paragraph. A blank line parts one from the next.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Block {
    Prompt,
    Activity,
    Text,
    Sources,
    Suggestions,
    Files,
    Summary,
    Undone,
}

/// The answer goes to standard output, so that a pipe gets nothing else. The rest goes to standard error.
pub(crate) struct Screen {
    /// Which blocks go to standard output.
    is_output: fn(Block) -> bool,
    /// The last block on standard error and on standard output.
    last: [Option<Block>; 2],
    /// Whether both streams end up in one place.
    is_shared: bool,
    is_animated: bool,
    text: Option<OpenText>,
}

/// Text that is being written.
#[derive(Default)]
struct OpenText {
    filter: Filter,
    /// A terminal's layout. A pipe gets the text as it is.
    prose: Option<Prose>,
    has_begun: bool,
    /// White space that is held back until something follows it.
    held: String,
}

impl Screen {
    pub(crate) fn new(is_output: fn(Block) -> bool) -> Self {
        let is_shared = io::stdout().is_terminal() && io::stderr().is_terminal();
        let is_animated = io::stderr().is_terminal() && std::env::var_os("TERM").is_some_and(|term| term != "dumb");
        Self { is_output, last: [None; 2], is_shared, is_animated, text: None }
    }

    pub(crate) fn is_animated(&self) -> bool {
        self.is_animated
    }

    pub(crate) fn line(&mut self, block: Block, line: &Line) -> io::Result<()> {
        self.end_text()?;
        self.enter(block, false)?;
        self.write(block, &(line.render(is_coloured((self.is_output)(block))) + "\n"))
    }

    /// Adds to the open text, or begins one.
    pub(crate) fn text(&mut self, piece: &str) -> io::Result<()> {
        let is_output = (self.is_output)(Block::Text);
        let text = self.text.get_or_insert_with(|| {
            let stream = if is_output { Term::stdout() } else { Term::stderr() };
            let prose = stream.size_checked().map(|(_, width)| Prose::new(width.into(), is_coloured(is_output)));
            OpenText { prose, ..OpenText::default() }
        });
        text.held += &text.filter.pass(piece);
        let rest = text.held.split_off(text.held.trim_end().len());
        let ready = std::mem::replace(&mut text.held, rest);
        if ready.is_empty() {
            return Ok(());
        }
        let is_first = !std::mem::replace(&mut text.has_begun, true);
        let ready = if is_first { ready.trim_start_matches('\n') } else { &ready };
        let ready = text.prose.as_mut().map_or_else(|| ready.to_owned(), |prose| prose.push(ready));
        if is_first {
            self.enter(Block::Text, true)?;
        }
        self.write(Block::Text, &ready)
    }

    pub(crate) fn end_text(&mut self) -> io::Result<()> {
        let Some(text) = self.text.take().filter(|text| text.has_begun) else { return Ok(()) };
        self.write(Block::Text, &(text.prose.map(|mut prose| prose.flush()).unwrap_or_default() + "\n"))
    }

    /// Writes a result for programs, which goes to standard output whatever else does.
    pub(crate) fn value(&mut self, json: &str) -> io::Result<()> {
        self.end_text()?;
        clear_live_line();
        if self.is_shared || (self.is_output)(Block::Text) {
            self.enter(Block::Text, true)?;
        }
        writeln!(io::stdout(), "{}", safe_json(json))
    }

    /// Draws a line that the next one replaces. It waits while text is being written.
    pub(crate) fn live(&mut self, line: Line) {
        if self.is_animated && !self.text.as_ref().is_some_and(|text| text.has_begun) {
            draw_live_line(line);
        }
    }

    /// Leaves the cursor at the start of an empty line, for whoever writes next.
    pub(crate) fn pause(&mut self) {
        let _ = self.end_text();
        clear_live_line();
    }

    /// Makes the next block the first, with no blank line before it.
    pub(crate) fn restart(&mut self) {
        self.last = [None; 2];
    }

    fn enter(&mut self, block: Block, is_apart: bool) -> io::Result<()> {
        let stream = usize::from(self.is_shared || (self.is_output)(block));
        match self.last[stream].replace(block) {
            Some(last) if is_apart || last != block => self.write(block, "\n"),
            _ => Ok(()),
        }
    }

    fn write(&self, block: Block, text: &str) -> io::Result<()> {
        clear_live_line();
        if (self.is_output)(block) {
            io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush())
        } else {
            let _ = io::stderr().write_all(text.as_bytes());
            Ok(())
        }
    }
}

fn is_coloured(is_output: bool) -> bool {
    if is_output { console::colors_enabled() } else { console::colors_enabled_stderr() }
}
