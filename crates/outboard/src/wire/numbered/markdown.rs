//! Follows Markdown one character at a time, far enough to tell prose from code, links and indexes.

/// Where the next character is.
#[derive(Default)]
pub(super) struct Place {
    /// Nothing has come since the last marker.
    pub(super) follows_marker: bool,
    last: char,
    last_visible: char,
    line: Line,
    /// The line before has text, and is no indented code.
    follows_paragraph: bool,
    is_in_list: bool,
    /// Backticks or tildes whose end has not been seen.
    run: Option<Run>,
    /// The run that opened the code that this is in.
    code: Option<Run>,
    /// How many brackets and braces are open, as in a link's text or in JSON.
    depth: usize,
}

#[derive(Default)]
struct Line {
    indent: usize,
    has_text: bool,
    has_word: bool,
    is_indented_code: bool,
    opens_code: bool,
}

#[derive(Clone, Copy)]
struct Run {
    character: char,
    length: usize,
    starts_line: bool,
}

impl Place {
    /// Whether a marker may stand here, or after a space here.
    pub(super) fn allows_marker(&self, is_spaced: bool) -> bool {
        // One that opens a line is an entry in a list of sources, or defines a link.
        let is_prose = self.code.is_none() && !self.line.is_indented_code && self.depth == 0 && self.line.has_word;
        let is_apart = is_spaced || !self.last.is_ascii() || " \t.,;:!?\"'*%`".contains(self.last);
        is_prose && (self.follows_marker || is_apart && self.last_visible != '=')
    }

    /// Takes note of the next character without passing it, since it may end a run.
    pub(super) fn look_at(&mut self, next: char) {
        let Some(run) = self.run.take_if(|run| run.character != next) else { return };
        match self.code {
            None if run.character == '`' || run.is_fence() => (self.code, self.line.opens_code) = (Some(run), true),
            Some(opening) if opening.character == run.character => {
                let closes = match opening.is_fence() {
                    true => run.length >= opening.length && (run.starts_line || self.line.opens_code),
                    false => run.length == opening.length,
                };
                self.code = self.code.filter(|_| !closes);
            }
            _ => {}
        }
    }

    pub(super) fn pass(&mut self, character: char) {
        (self.follows_marker, self.last) = (false, character);
        match character {
            '\n' => self.end_line(),
            '\t' if !self.line.has_text => self.line.indent += 4,
            ' ' if !self.line.has_text => self.line.indent += 1,
            _ if character.is_whitespace() => {}
            _ => self.pass_visible(character),
        }
    }

    fn pass_visible(&mut self, character: char) {
        let starts_line = !self.line.has_text;
        if starts_line && self.code.is_none() {
            self.line.is_indented_code = self.line.indent >= 4 && !self.follows_paragraph && !self.is_in_list;
            if self.line.indent == 0 {
                self.is_in_list = character.is_ascii_digit() || "-*+".contains(character);
            }
        }
        (self.line.has_text, self.last_visible) = (true, character);
        self.line.has_word |= character.is_alphanumeric();
        match character {
            _ if self.line.is_indented_code => {}
            '`' | '~' => self.run.get_or_insert(Run { character, length: 0, starts_line }).length += 1,
            _ if self.code.is_some() => {}
            '[' | '{' => self.depth += 1,
            ']' | '}' => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
    }

    fn end_line(&mut self) {
        let line = std::mem::take(&mut self.line);
        self.follows_paragraph = line.has_text && !line.is_indented_code;
        // A stray backtick or bracket reaches only to the end of its paragraph.
        if !line.has_text {
            (self.code, self.depth) = (self.code.filter(|opening| opening.length >= 3), 0);
        }
    }
}

impl Run {
    fn is_fence(self) -> bool {
        self.starts_line && self.length >= 3
    }
}
