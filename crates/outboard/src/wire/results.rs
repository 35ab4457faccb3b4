//! Reads the output of a hosted search, fetch or code run into the shapes that all providers share.
//!
//! It goes by the call's name and the output's shape, not by the wire, because gateways pass one vendor's results on
//! over another's wire. It needs only what is stored, so it also serves old sessions.

use serde_json::Value;

use super::Family;
use crate::{
    json::Json,
    message::{CodeRun, File, HostedResult, Page},
};

/// The keys under which an output may list pages: those of Responses, Perplexity and Gemini.
const PAGE_LISTS: &[&str] = &["results", "sources", "contents", "url_metadata", "urlMetadata"];

/// The result of the hosted call that the provider calls `name`.
pub(crate) fn hosted_result(call_id: &str, name: &str, output: &Json, is_error: bool) -> HostedResult {
    let (mut pages, mut run) = (Vec::new(), None);
    match family(name) {
        Family::WEB_SEARCH | Family::FILE_SEARCH | Family::X_SEARCH | Family::MAPS => {
            pages = read_pages(&output.to_value(), false);
        }
        Family::WEB_FETCH => pages = read_pages(&output.to_value(), true),
        Family::CODE => run = read_run(&output.to_value()),
        _ => {}
    }
    HostedResult { call_id: call_id.into(), output: output.clone(), is_error, pages, run }
}

fn family(name: &str) -> Family {
    match name {
        "shell" | "openrouter:shell" => Family::CODE,
        // Gemini names a call `GOOGLE_SEARCH_WEB`, and its tool `googleSearch`.
        _ if !name.contains(char::is_lowercase) => Family::of(&name.to_lowercase()),
        _ => Family::of_call(name),
    }
}

fn read_pages(output: &Value, is_fetch: bool) -> Vec<Page> {
    let mut lists = std::iter::once(output).chain(PAGE_LISTS.iter().map(|key| &output[key]));
    let listed = lists.find_map(|list| list.as_array().filter(|list| !list.is_empty()));
    let items = listed.map_or(std::slice::from_ref(output), Vec::as_slice);
    items.iter().filter_map(|item| read_page(item, is_fetch)).collect()
}

fn read_page(item: &Value, is_fetch: bool) -> Option<Page> {
    let status = first_text(item, &["/status", "/urlRetrievalStatus", "/url_retrieval_status"]);
    let has_failed = |status: String| match status.strip_prefix("URL_RETRIEVAL_STATUS_") {
        Some(status) => status != "SUCCESS",
        None => matches!(&*status, "error" | "paywall" | "unsafe"),
    };
    if status.is_some_and(has_failed) {
        return None;
    }
    // Anthropic gives a fetched PDF as base64.
    let document = first_text(item, &["/content/source/data"]).filter(|_| item["content"]["source"]["type"] == "text");
    let content = document.or_else(|| first_text(item, &["/snippet", "/text", "/content"]));
    let (text, snippet) = if is_fetch { (content, None) } else { (None, content) };
    let url = first_text(item, &["/url", "/retrievedUrl", "/retrieved_url"]);
    let title = first_text(item, &["/title", "/content/title", "/filename"]);
    let date = first_text(item, &["/page_age", "/date"]);
    (url.is_some() || title.is_some()).then_some(Page { url, title, snippet, text, date })
}

fn read_run(output: &Value) -> Option<CodeRun> {
    if output["via"].is_string() {
        return serde_json::from_value(output["run"].clone()).ok();
    }
    let mut run = if let Some(commands) = output["output"].as_array() {
        // A hosted shell on Responses.
        commands.iter().filter_map(read_streams).reduce(|mut all, next| {
            all.stdout += &next.stdout;
            all.stderr += &next.stderr;
            all.exit_code = if all.exit_code == Some(0) { next.exit_code } else { all.exit_code };
            all
        })?
    } else if let Some(outputs) = output["outputs"].as_array() {
        // The code interpreter on Responses.
        CodeRun { stdout: outputs.iter().filter_map(|it| it["logs"].as_str()).collect(), ..CodeRun::default() }
    } else if let Some(block) = output.get(0) {
        // Bedrock gives an object, or that object's text.
        let parsed = block["text"].as_str().and_then(|text| serde_json::from_str(text).ok());
        read_streams(parsed.as_ref().unwrap_or(&block["json"]))?
    } else if output["outcome"].is_string() || output["output"].is_string() {
        // Gemini and Groq have one text. Gemini documents it as stderr if the run failed.
        let text = first_text(output, &["/output"]).unwrap_or_default();
        match output["outcome"].as_str() {
            Some("OUTCOME_OK") | None => CodeRun { stdout: text, ..CodeRun::default() },
            Some(_) => CodeRun { stderr: text, ..CodeRun::default() },
        }
    } else {
        read_streams(output)?
    };
    let named = ["content", "files"].into_iter().filter_map(|key| output[key].as_array()).flatten();
    run.files = named.filter_map(|it| Some(File::new(it["file_id"].as_str()?, it["filename"].as_str()))).collect();
    Some(run)
}

/// `None` for a result that is no run, such as that of viewing a file.
fn read_streams(result: &Value) -> Option<CodeRun> {
    let (stdout, stderr) = (first_text(result, &["/stdout", "/stdOut"]), first_text(result, &["/stderr", "/stdErr"]));
    let codes = ["/return_code", "/exit_code", "/exitCode", "/outcome/exit_code"];
    let exit_code = codes.iter().find_map(|pointer| result.pointer(pointer)?.as_i64());
    (stdout.is_some() || stderr.is_some() || exit_code.is_some()).then(|| CodeRun {
        stdout: stdout.unwrap_or_default(),
        stderr: stderr.unwrap_or_default(),
        exit_code,
        files: Vec::new(),
    })
}

/// The first string at one of `pointers` that is not empty.
fn first_text(value: &Value, pointers: &[&str]) -> Option<String> {
    pointers.iter().filter_map(|pointer| value.pointer(pointer)?.as_str()).find(|it| !it.is_empty()).map(Into::into)
}

#[cfg(test)]
mod tests;
