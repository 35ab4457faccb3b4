//! Synthetic outputs, in each vendor's shape.

use serde_json::json;

use super::*;

fn typed(name: &str, output: Value, field: &str) -> Value {
    serde_json::to_value(hosted_result("id", name, &output.into(), false)).unwrap()[field].take()
}

#[test]
fn searches_and_fetches_give_pages() {
    let url = "https://example.com/";
    let document = |kind| json!({"url": url, "content": {"title": "T", "source": {"type": kind, "data": "Body"}}});
    let retrieved = |end| json!({"retrievedUrl": url, "urlRetrievalStatus": format!("URL_RETRIEVAL_STATUS_{end}")});
    for (name, output, page) in [
        ("web_search", json!([{"url": url, "page_age": "1h"}]), json!({"url": url, "date": "1h"})),
        ("web_search", json!({"sources": [{"type": "url", "url": url}, {"type": "api"}]}), json!({"url": url})),
        ("web_search", json!({"results": [{"url": url, "snippet": "S"}]}), json!({"url": url, "snippet": "S"})),
        ("browser.search", json!({"results": [{"url": url}], "output": "L0"}), json!({"url": url})),
        ("file_search", json!({"results": [{"filename": "a", "text": "S"}]}), json!({"title": "a", "snippet": "S"})),
        ("web_fetch", document("text"), json!({"url": url, "title": "T", "text": "Body"})),
        ("web_fetch", document("base64"), json!({"url": url, "title": "T"})),
        ("openrouter:web_fetch", json!({"title": "T", "content": "Body"}), json!({"title": "T", "text": "Body"})),
        ("URL_CONTEXT", json!({"url_metadata": [retrieved("ERROR"), retrieved("SUCCESS")]}), json!({"url": url})),
    ] {
        assert_eq!(typed(name, output, "pages"), json!([page]), "{name}");
    }
}

#[test]
fn code_gives_a_run() {
    let command = |code| json!({"stdout": "o", "stderr": "e", "outcome": {"type": "exit", "exit_code": code}});
    let nova = json!({"stdOut": "o", "stdErr": "e", "exitCode": 1});
    let run = |stdout, stderr, code| json!({"stdout": stdout, "stderr": stderr, "exitCode": code});
    let printed = |stdout, stderr| json!({"stdout": stdout, "stderr": stderr});
    for (name, output, expected) in [
        ("bash_code_execution", json!({"stdout": "", "stderr": "", "return_code": 0}), run("", "", 0)),
        ("shell", json!({"output": [command(0), command(2), command(0)]}), run("ooo", "eee", 2)),
        ("nova_code_interpreter", json!([{"json": nova}]), run("o", "e", 1)),
        ("nova_code_interpreter", json!([{"text": nova.to_string()}]), run("o", "e", 1)),
        ("code_interpreter", json!({"outputs": [{"logs": "o"}, {"type": "image"}]}), printed("o", "")),
        ("codeExecution", json!({"outcome": "OUTCOME_FAILED", "output": "e"}), printed("", "e")),
        ("python", json!({"output": "o"}), printed("o", "")),
    ] {
        assert_eq!(typed(name, output, "run"), expected, "{name}");
    }
    let with_file = json!({"return_code": 0, "content": [{"file_id": "file_1"}]});
    assert_eq!(typed("code_execution", with_file, "run")["files"][0]["id"], "file_1");
}

#[test]
fn other_results_and_odd_shapes_give_neither() {
    for (name, output) in [
        ("text_editor_code_execution", json!({"file_type": "text", "content": "x"})),
        ("web_fetch", json!({"type": "web_fetch_tool_result_error", "error_code": "unavailable"})),
        ("nova_grounding", json!([{"text": "[HIDDEN]"}])),
        ("ask_wiki", json!({"url": "https://example.com/", "stdout": "o"})),
        ("web_search", json!("interrupted")),
        ("shell", json!({"output": [1, null]})),
    ] {
        let result = hosted_result("id", name, &output.into(), false);
        assert_eq!((result.pages, result.run), (Vec::new(), None), "{name}");
    }
}
