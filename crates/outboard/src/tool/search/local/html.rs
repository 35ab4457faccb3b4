//! A page's main text as Markdown.

use std::time::Instant;

use dom_query::Document;
use dom_smoothie::{Config, Readability, TextMode};
use html5ever::{ParseOpts, parse_document, tendril::TendrilSink};

use super::{check_time, refused, unavailable};
use crate::{error::Result, message::Page};

/// Browsers nest no deeper. Parsing takes time by the square of the depth.
const MAX_DEPTH: usize = 512;
/// A longer page is read up to here, which is far more than the text that is kept.
const MAX_NODES: usize = 200_000;
/// The limits are checked after this many bytes.
const CHUNK_BYTES: usize = 16 << 10;

pub(super) fn read(html: &str, url: &str, deadline: Instant) -> Result<Page> {
    let (document, is_whole) = parse(html, deadline)?;
    let config = Config { text_mode: TextMode::Markdown, disable_json_ld: true, ..Config::default() };
    let article = Readability::with_document(document, Some(url), Some(config)).and_then(|mut page| page.parse());
    // A service that runs the page's scripts may find some.
    let article = article.map_err(|_| unavailable("the page has no text without its scripts"))?;
    let text = format!("{}{}", article.text_content, if is_whole { "" } else { "…" });
    Ok(Page { title: Some(article.title), date: article.published_time, text: Some(text), ..Page::default() })
}

/// Also says whether all of `html` is in the document.
fn parse(mut html: &str, deadline: Instant) -> Result<(Document, bool)> {
    let mut options = ParseOpts::default();
    options.tree_builder.scripting_enabled = false;
    let mut parser = parse_document(Document::default(), options);
    while !html.is_empty() && parser.tokenizer.sink.sink.tree.len() < MAX_NODES {
        let (chunk, rest) = html.split_at(html.floor_char_boundary(CHUNK_BYTES));
        parser.process(chunk.into());
        if depth(&parser.tokenizer.sink.sink) > MAX_DEPTH {
            return Err(refused(format!("the page nests its elements more than {MAX_DEPTH} deep")));
        }
        check_time(deadline)?;
        html = rest;
    }
    Ok((parser.finish(), html.is_empty()))
}

fn depth(document: &Document) -> usize {
    let levels = std::iter::successors(Some(vec![document.root()]), |level| {
        Some(Vec::from_iter(level.iter().flat_map(|node| node.children_it(false)))).filter(|next| !next.is_empty())
    });
    levels.count()
}
