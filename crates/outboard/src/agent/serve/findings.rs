//! Reads a borrowed model's turn into the output of the call that it served.

use super::Task;
use crate::{
    history::TurnLog,
    message::{CodeRun, File, Findings, HostedResult, Page, Source},
    text::clip,
    tool::{Preset, search::Domains},
    wire::results::hosted_result,
};

const MAX_PAGES: usize = 10;
const MAX_URL_BYTES: usize = 2_000;
const MAX_LABEL_BYTES: usize = 300;
const MAX_SNIPPET_BYTES: usize = 2_400;
const MAX_SUMMARY_BYTES: usize = 8_000;
const MAX_PAGE_BYTES: usize = 100_000;
const MAX_STREAM_BYTES: usize = 32_000;

/// What the model said, and what that cites.
type Answer<'a> = (&'a str, &'a [Source]);

/// `None` if its tool gave nothing, so that whatever it said is from its memory.
pub(super) fn read(task: &Task, turn: &TurnLog, answer: Answer<'_>, files: Vec<File>) -> Option<Findings> {
    let ends = turn.calls.iter().filter_map(|call| call.completed.as_ref());
    let results = Vec::from_iter(ends.map(|end| hosted_result(&end.call_id, &end.name, &end.output, end.is_error)));
    let has_worked = !answer.1.is_empty() || results.iter().any(|result| !result.is_error || result.run.is_some());
    let ways = &task.serving.ways;
    match ways.preset {
        _ if !has_worked => None,
        Preset::Search => Some(search(results, answer, &ways.domains)),
        Preset::Fetch => fetch(results, answer.0, &task.argument, &ways.domains),
        Preset::Code => {
            Some(Findings { run: Some(run(results, files)), summary: summary(answer.0), ..Findings::default() })
        }
    }
}

/// The cited pages come first. Most providers keep a page's text to themselves, so its snippet is what was quoted
/// from it, else what the model said of it.
fn search(results: Vec<HostedResult>, (text, sources): Answer<'_>, domains: &Domains) -> Findings {
    let is_allowed = |url: &str| url.len() <= MAX_URL_BYTES && domains.allows(url);
    let cited = sources.iter().map(|source| {
        let said = || text.get(source.start?..source.end?).map(str::to_owned);
        let (url, title, snippet) = (source.url.clone(), source.title.clone(), source.cited_text.clone().or_else(said));
        Page { url, title, snippet, ..Page::default() }
    });
    let listed = results.into_iter().flat_map(|result| result.pages);
    let all = cited.chain(listed).filter(|page| page.url.is_some());
    let (allowed, others): (Vec<_>, Vec<_>) = all.partition(|page| page.url.as_deref().is_some_and(is_allowed));
    let mut pages: Vec<Page> = Vec::new();
    for page in allowed {
        let Some(known) = pages.iter_mut().find(|known| known.url == page.url) else {
            pages.push(page);
            continue;
        };
        let more = page.snippet.filter(|more| known.snippet.as_ref().is_none_or(|snippet| !snippet.contains(more)));
        known.snippet = known.snippet.take().into_iter().chain(more).reduce(|all, more| format!("{all}\n\n{more}"));
        (known.title, known.date) = (known.title.take().or(page.title), known.date.take().or(page.date));
    }
    // The answer may rest on a page that the lists keep out.
    let summary = summary(text).filter(|_| others.is_empty()).unwrap_or_default();
    Findings { summary: Some(summary), ..Findings::of_pages(pages.into_iter().take(MAX_PAGES).map(bounded)) }
}

/// Where the provider keeps the page's text to itself, the model's account of it stands in.
fn fetch(results: Vec<HostedResult>, answer: &str, url: &str, domains: &Domains) -> Option<Findings> {
    let mut pages = results.into_iter().filter(|result| !result.is_error).flat_map(|result| result.pages);
    let page = pages.next()?;
    let (url, text) = (page.url.unwrap_or_else(|| url.into()), page.text.unwrap_or_else(|| answer.trim().into()));
    let is_usable = url.len() <= MAX_URL_BYTES && domains.allows(&url) && !text.is_empty();
    is_usable.then(|| Findings::of_pages([bounded(Page { url: Some(url), text: Some(text), ..page })]))
}

fn run(results: Vec<HostedResult>, files: Vec<File>) -> CodeRun {
    let mut all = CodeRun { files, ..CodeRun::default() };
    for run in results.into_iter().filter_map(|result| result.run) {
        all.stdout += &run.stdout;
        all.stderr += &run.stderr;
        all.exit_code = all.exit_code.filter(|code| *code != 0).or(run.exit_code);
    }
    let [stdout, stderr] = [&all.stdout, &all.stderr].map(|text| clip(text, MAX_STREAM_BYTES).into_owned());
    CodeRun { stdout, stderr, ..all }
}

fn summary(text: &str) -> Option<String> {
    Some(clip(text.trim(), MAX_SUMMARY_BYTES).into_owned()).filter(|summary| !summary.is_empty())
}

fn bounded(page: Page) -> Page {
    let cut = |text: Option<String>, limit| text.map(|text| clip(text.trim(), limit).into_owned());
    Page {
        url: page.url,
        title: cut(page.title, MAX_LABEL_BYTES),
        snippet: cut(page.snippet, MAX_SNIPPET_BYTES),
        text: cut(page.text, MAX_PAGE_BYTES),
        date: cut(page.date, MAX_LABEL_BYTES),
    }
}
