//! An answer's Markdown as a flat outline with its citation marks in place. The console builds nodes from it, so no
//! HTML is ever written or parsed.

mod bare_urls;
#[cfg(test)]
mod tests;

use std::ops::Range;

use axum::Json;
use axum::extract::Request;
use pulldown_cmark::{Alignment, Event, HeadingLevel, LinkType, Options, Parser, Tag, TagEnd};
use serde::{Deserialize, Serialize};

use crate::extract::read_body;
use crate::limits;
use crate::problem::{Problem, Result};

const EXTENSIONS: Options =
    Options::ENABLE_TABLES.union(Options::ENABLE_TASKLISTS).union(Options::ENABLE_STRIKETHROUGH);

#[derive(Deserialize)]
pub(super) struct Answer {
    text: String,
    marks: Vec<Mark>,
}

/// A footnote's number, for the passage that ends at a byte of the text.
#[derive(Clone, Copy, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
struct Mark {
    end: usize,
    note: usize,
}

/// `Open`, `Link`, `List` and `Cell` each begin an element that a `Close` ends.
#[derive(Debug, Serialize)]
#[serde(tag = "kind", content = "value", rename_all = "camelCase")]
pub(super) enum Piece {
    Open(&'static str),
    Link(String),
    /// A numbered list, from this number.
    List(u64),
    Cell {
        tag: &'static str,
        align: &'static str,
    },
    Close,
    Text(String),
    Code(String),
    Break,
    Rule,
    Note(usize),
}

pub(super) async fn outline_all(request: Request) -> Result<Json<Vec<Vec<Piece>>>> {
    let answers: Vec<Answer> = serde_json::from_slice(&read_body(request, limits::JSON_BYTES).await?)
        .map_err(|error| Problem::bad_request(format!("the body is not a list of answers: {error}")))?;
    let work = tokio::task::spawn_blocking(move || answers.into_iter().map(outline).collect());
    work.await.map(Json).map_err(|_| Problem::refused("the text could not be read as Markdown"))
}

fn outline(Answer { text, mut marks }: Answer) -> Vec<Piece> {
    for mark in &mut marks {
        mark.end = text[..text.floor_char_boundary(mark.end)].trim_end().len();
    }
    marks.sort_unstable_by(|a, b| b.cmp(a));
    marks.dedup();
    let mut outline = Outline { source: &text, marks, ..Outline::default() };
    for (event, span) in Parser::new_ext(&text, EXTENSIONS).into_offset_iter() {
        outline.handle(event, span);
    }
    outline.place_marks(usize::MAX);
    bare_urls::link(outline.pieces)
}

#[derive(Default)]
struct Outline<'a> {
    source: &'a str,
    pieces: Vec<Piece>,
    /// Those not yet placed, the first one last.
    marks: Vec<Mark>,
    /// The place in `pieces` just after the latest words.
    slot: usize,
    /// How many links and code blocks are open. A mark goes after one of these, never inside.
    sealed: usize,
    columns: Vec<Alignment>,
    column: usize,
    is_in_head: bool,
}

impl Outline<'_> {
    fn handle(&mut self, event: Event<'_>, span: Range<usize>) {
        match event {
            // One tilde is more often "about", or a range such as 10~20.
            Event::Start(Tag::Strikethrough) | Event::End(TagEnd::Strikethrough)
                if !self.source[span.start..].starts_with("~~") =>
            {
                self.pieces.push(Piece::Text("~".into()));
            }
            Event::Start(tag) => self.open(tag, span.start),
            Event::End(tag) => self.close(tag),
            Event::Code(code) => self.words(Piece::Code(code.into_string()), span.start),
            // Models write this for a new line in a table's cell.
            Event::InlineHtml(tag) if matches!(&*tag, "<br>" | "<br/>" | "<br />") => self.pieces.push(Piece::Break),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => self.text(&text, span),
            Event::SoftBreak | Event::HardBreak => self.pieces.push(Piece::Break),
            Event::Rule => self.pieces.push(Piece::Rule),
            Event::TaskListMarker(is_done) => self.pieces.push(Piece::Text(if is_done { "☑ " } else { "☐ " }.into())),
            _ => {}
        }
    }

    fn open(&mut self, tag: Tag<'_>, at: usize) {
        if is_sealed(tag.to_end()) {
            self.place_marks(at);
            self.sealed += 1;
        }
        let piece = match tag {
            Tag::Link { link_type: LinkType::Email, dest_url, .. } => Piece::Link(format!("mailto:{dest_url}")),
            // Loading an image would tell its host whatever the model put in the URL.
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => Piece::Link(dest_url.into_string()),
            Tag::List(Some(first)) => Piece::List(first),
            Tag::List(None) => Piece::Open("ul"),
            Tag::Item => Piece::Open("li"),
            Tag::Heading { level: HeadingLevel::H1 | HeadingLevel::H2, .. } => Piece::Open("h3"),
            Tag::Heading { .. } => Piece::Open("h4"),
            Tag::BlockQuote(_) => Piece::Open("blockquote"),
            Tag::CodeBlock(_) | Tag::HtmlBlock => Piece::Open("pre"),
            Tag::Emphasis => Piece::Open("em"),
            Tag::Strong => Piece::Open("strong"),
            Tag::Strikethrough => Piece::Open("del"),
            Tag::Table(columns) => {
                self.columns = columns;
                Piece::Open("table")
            }
            Tag::TableHead | Tag::TableRow => {
                (self.is_in_head, self.column) = (tag == Tag::TableHead, 0);
                Piece::Open("tr")
            }
            Tag::TableCell => self.cell(),
            _ => Piece::Open("p"),
        };
        self.pieces.push(piece);
    }

    fn cell(&mut self) -> Piece {
        let align = match self.columns.get(self.column) {
            Some(Alignment::Center) => "center",
            Some(Alignment::Right) => "end",
            _ => "start",
        };
        self.column += 1;
        Piece::Cell { tag: if self.is_in_head { "th" } else { "td" }, align }
    }

    fn close(&mut self, tag: TagEnd) {
        self.pieces.push(Piece::Close);
        self.sealed -= usize::from(is_sealed(tag));
        if is_sealed(tag) || matches!(tag, TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough) {
            self.slot = self.pieces.len();
        }
    }

    /// Splits the text at the marks inside it, unless an entity made it differ from its source.
    fn text(&mut self, text: &str, Range { mut start, end }: Range<usize>) {
        if self.sealed > 0 || text != &self.source[start..end] {
            return self.words(Piece::Text(text.into()), start);
        }
        while start < end {
            self.place_marks(start);
            let cut = self.marks.last().map_or(end, |mark| mark.end.min(end));
            self.words(Piece::Text(self.source[start..cut].into()), start);
            start = cut;
        }
    }

    fn words(&mut self, piece: Piece, at: usize) {
        self.place_marks(at);
        self.pieces.push(piece);
        self.slot = self.pieces.len();
    }

    /// Puts the marks of passages that ended by the byte `at` after the latest words.
    fn place_marks(&mut self, at: usize) {
        while let Some(mark) = self.marks.pop_if(|mark| self.sealed == 0 && mark.end <= at) {
            self.pieces.insert(self.slot, Piece::Note(mark.note));
            self.slot += 1;
        }
    }
}

fn is_sealed(tag: TagEnd) -> bool {
    matches!(tag, TagEnd::Link | TagEnd::Image | TagEnd::CodeBlock | TagEnd::HtmlBlock)
}
