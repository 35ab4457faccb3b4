//! Lays out Markdown that arrives in pieces: words wrap whole, and headings, bold and code stand out.
//!
//! No character is dropped, so text that only looks like Markdown still reads as it was written.

use console::measure_text_width as columns;

use super::line::Line;

pub(super) struct Prose {
    width: usize,
    coloured: bool,
    is_fenced: bool,
    /// The white space before `word`.
    gap: String,
    /// Held until it is whole.
    word: String,
    line: Paragraph,
}

/// One line of the text, which may take several rows.
#[derive(Default)]
struct Paragraph {
    /// Known from its first word.
    kind: Option<Kind>,
    column: usize,
    /// Where its later rows start.
    indent: usize,
    is_bold: bool,
    is_code: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Plain,
    Heading,
    Fence,
    /// Code or a table, which a break would change.
    Verbatim,
}

impl Prose {
    pub(super) fn new(width: usize, coloured: bool) -> Self {
        Self { width, coloured, is_fenced: false, gap: String::new(), word: String::new(), line: Paragraph::default() }
    }

    /// Takes safe text, and gives what can be written of it so far.
    pub(super) fn push(&mut self, text: &str) -> String {
        let mut out = String::new();
        for c in text.chars() {
            match c {
                '\n' => {
                    out += &(self.flush() + "\n");
                    self.gap.clear();
                    self.line = Paragraph::default();
                }
                ' ' | '\t' => {
                    out += &self.flush();
                    self.gap.push(c);
                }
                // Chinese and Japanese have no spaces, and may break between any two letters.
                _ if c.is_alphabetic() && columns(c.encode_utf8(&mut [0; 4])) == 2 => {
                    out += &self.flush();
                    self.word.push(c);
                }
                _ => self.word.push(c),
            }
        }
        out
    }

    /// Gives up the word that is held.
    pub(super) fn flush(&mut self) -> String {
        if self.word.is_empty() {
            return String::new();
        }
        let (mut gap, word) = (std::mem::take(&mut self.gap), std::mem::take(&mut self.word));
        let (is_first, size) = (self.line.kind.is_none(), columns(&word));
        let kind = self.line.kind.unwrap_or_else(|| self.begin(&gap, &word));
        let wraps = matches!(kind, Kind::Plain | Kind::Heading) && !is_first;
        if wraps && self.line.column + gap.len() + size > self.width {
            gap = format!("\n{}", " ".repeat(self.line.indent));
            self.line.column = self.line.indent + size;
        } else {
            self.line.column += gap.len() + size;
        }
        let styled = match kind {
            Kind::Plain => self.emphasize(&word),
            Kind::Heading => Line::new().bold(word),
            Kind::Fence => Line::new().dim(word),
            Kind::Verbatim => word.into(),
        };
        gap + &styled.render(self.coloured)
    }

    fn begin(&mut self, gap: &str, word: &str) -> Kind {
        let kind = match word {
            _ if word.starts_with("```") => Kind::Fence,
            _ if self.is_fenced || word.starts_with('|') => Kind::Verbatim,
            _ if word.bytes().all(|byte| byte == b'#') => Kind::Heading,
            _ => Kind::Plain,
        };
        self.is_fenced ^= kind == Kind::Fence && word.matches("```").count() == 1;
        let is_number = word.strip_suffix('.').is_some_and(|digits| digits.parse::<u8>().is_ok());
        let bullet = if is_number || matches!(word, "-" | "*" | ">") { word.len() + 1 } else { 0 };
        self.line.indent = (gap.len() + bullet).min(self.width / 2);
        *self.line.kind.insert(kind)
    }

    fn emphasize(&mut self, mut rest: &str) -> Line {
        let mut line = Line::new();
        loop {
            let stars = rest.find("**").filter(|_| !self.line.is_code);
            let at = rest.find('`').into_iter().chain(stars).min().unwrap_or(rest.len());
            line = match (self.line.is_code, self.line.is_bold) {
                (true, _) => line.cyan(&rest[..at]),
                (_, true) => line.bold(&rest[..at]),
                _ => line.plain(&rest[..at]),
            };
            let (mark, state) = match rest[at..].chars().next() {
                Some('`') => ("`", &mut self.line.is_code),
                Some(_) => ("**", &mut self.line.is_bold),
                None => return line,
            };
            *state ^= true;
            (line, rest) = (line.dim(mark), &rest[at + mark.len()..]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn laid_out(pieces: &[&str], coloured: bool) -> String {
        let mut prose = Prose::new(16, coloured);
        pieces.iter().map(|piece| prose.push(piece)).collect::<String>() + &prose.flush()
    }

    #[test]
    fn words_wrap_whole_and_code_does_not_however_the_text_is_split() {
        let text = "One two three four\n\n- an item that wraps\n```\n\tlet a = b + c + d + e;\n```\n日本語の文は空白を使わない。";
        let expected = "One two three\nfour\n\n- an item that\n  wraps\n```\n\tlet a = b + c + d + e;\n```\n日本語の文は空白\nを使わない。";
        for (at, _) in text.char_indices() {
            assert_eq!(laid_out(&[&text[..at], &text[at..]], false), expected, "split at {at}");
        }
    }

    #[test]
    fn emphasis_keeps_its_marks_and_ends_with_its_line() {
        let shown = laid_out(&["**a** `b**c`\n**open\nplain"], true);
        assert_eq!(console::strip_ansi_codes(&shown), "**a** `b**c`\n**open\nplain");
        assert!(shown.contains("\x1b[1ma\x1b[0m") && shown.contains("\x1b[36mb**c\x1b[0m"), "{shown:?}");
        assert!(shown.ends_with("\nplain"), "{shown:?}");
    }
}
