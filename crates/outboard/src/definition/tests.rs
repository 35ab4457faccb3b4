use outboard_testkit::{Fake, Reply};
use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::error::ErrorKind;

#[cfg(feature = "mcp")]
mod schema;

const MODEL: &str = "model: anthropic/claude-opus-5\n";

/// The JSON form of a value written under `output.x`.
fn value(yaml: &str) -> String {
    let json = Definition::parse(&format!("{MODEL}output:\n  x: {yaml}")).unwrap().to_json();
    json.get().split_once(r#""x":"#).unwrap().1.strip_suffix("}}").unwrap().to_owned()
}

fn error(text: &str) -> String {
    let error = Definition::parse(text).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Usage);
    error.to_string()
}

#[tokio::test]
async fn each_key_reaches_the_request_or_the_events() {
    let fake = Fake::start().await;
    fake.script([Reply::error(503, "Down."), Reply::new().call("note", json!({"text": "x"})).usage(1000, 100)]);
    let text = format!(
        r#"
system: Be brief.
model: &first
  provider: anthropic
  model: claude-opus-5
  baseUrl: {}
  apiKeyEnv: TEAM_KEY
  maxRetries: 0
fallback:
  - <<: *first
    model: claude-sonnet-4-5
    stream: false
    cache: false
    maxTokens: 777
    betas: [one]
    body: {{ temperature: 0.10 }}
    headers: {{ x-team: {{ $env: TEAM }} }}
    prices: {{ input: 2, output: 10 }}
tools:
  - definition: {{"type": "web_search_20250305", "name": "web_search", "max_uses": 5}}
    betas: two
  - {{ preset: web_fetch, options: {{ allowedDomains: a.example, maxUses: "2", blockedDomains: }} }}
  - {{ definition: {{ type: file_search }}, provider: openai }}
  - name: note
    description: Takes a note.
    input: {{ type: object, required: [text] }}
    command: [echo, '{{"text": "kept"}}']
    returns: parts
    mode: silent
    action: Noting
    version: 1.10
policies:
  toolCalls: {{ default: deny, allow: [note] }}
"#,
        fake.url()
    );
    let builder = Definition::parse(&text).unwrap().builder().unwrap();
    let agent = builder.map_models(|model| model.variable("TEAM_KEY", "k").variable("TEAM", "red")).build().unwrap();
    let store = crate::store::Store::memory();
    let report = agent.session("s", &store).send("Hi").await.unwrap();

    let [_, request] = &fake.requests()[..] else { panic!("a silent call needs no third request") };
    assert_eq!((request.model(), request.is_streamed()), ("claude-sonnet-4-5", false));
    assert_eq!((request.header("x-api-key"), request.header("x-team")), (Some("k"), Some("red")));
    assert_eq!(
        request.header("anthropic-beta").map(|betas| betas.contains("one") && betas.contains("two")),
        Some(true)
    );
    for sent in [
        r#"{"type":"web_search_20250305","name":"web_search","max_uses":5}"#,
        r#""allowed_domains":["a.example"]"#,
        r#""max_uses":2"#,
        r#""temperature":0.10"#,
        r#""max_tokens":777"#,
        r#""required":["text"]"#,
        "Takes a note.",
        "Be brief.",
    ] {
        assert!(request.raw().contains(sent), "no {sent} in {}", request.raw());
    }
    assert!(!request.raw().contains("file_search") && !request.raw().contains("cache_control"));
    assert!(!request.raw().contains("blocked_domains"));
    assert_eq!(report.cost().to_string(), "$0.003");
    let events = serde_json::to_string(&store.events("s", 0).await.unwrap()).unwrap();
    assert!(events.contains(r#""output":"kept","isError":false,"action":"Noting","version":"1.10""#), "{events}");
}

#[tokio::test]
async fn a_file_gives_settings_and_tools_that_the_caller_runs() {
    let fake = Fake::start().await;
    fake.script([Reply::new().call("locate", json!({}))]);
    let text = format!(
        r#"
model: {{ model: anthropic/claude-opus-5, baseUrl: {} }}
settings: {{ maxTokens: 555, stop: END }}
tools:
  - {{ name: locate, runBy: caller }}
  - {{ definition: {{ type: bash_20250124, name: bash }}, runBy: caller }}
"#,
        fake.url()
    );
    let agent = Definition::parse(&text).unwrap().builder().unwrap().map_models(|model| model.api_key("k"));
    let report = agent.build().unwrap().run("Where am I?").await.unwrap();

    assert_eq!(serde_json::to_value(&report.pending()[0]).unwrap()["needs"], "result");
    let sent: serde_json::Value = serde_json::from_str(fake.requests()[0].raw()).unwrap();
    assert_eq!((&sent["max_tokens"], &sent["stop_sequences"]), (&json!(555), &json!(["END"])));
}

#[test]
fn pasted_json_keeps_its_order_and_digits_in_both_formats() {
    let pasted = r#"{"z":1.10,"a":[18446744073709551617,-0,1E+400,null,true],"m":{"":"\u0000 é"}}"#;
    assert_eq!(value(pasted), pasted);
    let file = format!(r#"{{"model":"openai/gpt-5.6","output":{pasted}}}"#);
    assert_eq!(Definition::parse(&file).unwrap().to_json().get(), file);
    assert_eq!(value(r#""\ud83d\ude00 a\/b""#), r#""😀 a/b""#);
}

#[test]
fn unquoted_values_follow_yaml_1_2_and_codes_stay_text() {
    assert_eq!(value("[no, on, NO, 2025-03-05, 12:30, 1_000, 02134, .inf, ., -x, 1.2.3]").matches('"').count(), 22);
    assert_eq!(value("[True, ~, .5, +2, -1., 1e3, '1', !!str 2]"), r#"[true,null,0.5,2,-1.0,1e3,"1","2"]"#);
}

#[test]
fn a_byte_order_mark_and_windows_line_ends_change_nothing() {
    let yaml = format!("# An agent.\n{MODEL}system: |\n  One.\n  Two.\ntools:\n  - web_search\n");
    let json = "{\n\t\"model\": \"openai/gpt-5.6\"\n}\n";
    for clean in [yaml.as_str(), json] {
        let saved = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
        assert_eq!(Definition::parse(&saved).unwrap().to_json(), Definition::parse(clean).unwrap().to_json());
    }
}

#[test]
fn a_mistake_is_named_with_its_place() {
    for (text, expected) in [
        ("limits:\n  max_steps: 3", "line 3, column 3: unknown key `limits.max_steps`: did you mean `maxSteps`?"),
        ("fallback: [{model: a/b, apiKey: x}]", "unknown key `fallback[0].apiKey`: did you mean `apiKeyEnv`?"),
        ("tools: [{defintion: {type: x}}]", "did you mean `definition`?"),
        ("policies: {zzz: 1}", "the keys here are toolCalls"),
        ("tools: [{type: web_search}]", "`tools[0]` looks like a provider's own tool object"),
        ("tools: [{name: f}]", "needs `command` or `url`"),
        ("tools: [{name: f, command: ls -l}]", "`tools[0].command` must be a list"),
        ("tools: [{name: f, command: [tail, -n, +2]}]", "`tools[0].command[2]` must be text: put it in quotes"),
        ("tools: [{name: f, command: [ls], timeout: -1}]", "`tools[0].timeout` must be a number of seconds"),
        ("tools: [{name: f, command: [ls], mode: quiet}]", "must be `normal` or `silent`"),
        ("tools: [{name: f, url: 'https://a.example', env: {A: b}}]", "only applies to a `command`"),
        ("tools: [{preset: web_search, required: no}]", "must be `true` or `false`"),
        ("tools: [{preset: web_search, options: {max_uses: 5}}]", "did you mean `maxUses`?"),
        ("tools: [{definition: {type: x, max_uses:5}}]", "a space after the colon"),
        ("tools: [{definition: {type: x, // cap: 5}}]", "starts with `#`"),
        ("tools: [{preset: web_search, provider: Anthropic}]", "`tools[0].provider` must be a provider's label"),
        ("output:\n\u{a0}\u{a0}type: object", "no-break space"),
        ("system:\u{a0}Hi\nslug: a", "no-break space"),
        ("```", "Markdown fence"),
        ("limits: {maxSteps: 2.5}", "must be a whole number"),
        ("limits: {maxCostUsd: $5}", "must be an amount of US dollars"),
        ("limits: 5", "`limits` must be a table"),
        ("settings: {top_p: 1}", "line 2, column 12: unknown key `settings.top_p`: did you mean `topP`?"),
        ("settings: {temperature: warm}", "`settings.temperature` must be a number"),
        ("settings: {effort: huge}", "`settings.effort` must be `none` or `minimal`"),
        ("tools: [{name: f, runBy: user}]", "`tools[0].runBy` must be `caller`"),
        ("tools: [{name: f, runBy: caller, command: [ls]}]", "`tools[0].runBy` cannot be used together"),
        ("tools: [{preset: web_search, runBy: caller}]", "unknown key `tools[0].runBy`"),
        (
            "tools: [{name: f, comand: [ls]}]",
            "line 2, column 19: unknown key `tools[0].comand`: did you mean `command`?",
        ),
        ("tools: [{description: Notes.}]", "needs `definition`, `preset`, `mcp`, or a function's `name`"),
        ("fallback: {modle: a/b}", "unknown key `fallback.modle`: did you mean `model`?"),
        ("system: !include prompt.md", "the YAML tag `!include`"),
        ("system: a\nsystem: b", "line 3, column 1: the key `system` appears twice"),
        ("system: 'open", "not valid YAML"),
        ("output: &a [*a]", "alias"),
        ("---\nmodel: a/b", "line 3, column 1: a second YAML document"),
    ] {
        let error = error(&format!("{MODEL}{text}"));
        assert!(error.contains(expected), "{text}: {error}");
    }
    assert!(error("# nothing\n").contains("the agent is empty"));
    assert!(error("{\n \"model\": \"a/b\",\n \"model\": \"c/d\"}").starts_with("line 3, "));
}

#[test]
fn a_key_pasted_in_the_wrong_place_is_not_repeated() {
    let error = error("model: {model: a/b, apiKeyEnv: sk-live-123}");
    assert!(error.contains("not its value") && !error.contains("sk-live"), "{error}");
    for misplaced in [
        "limits: {maxCostUsd: sk-live-123}",
        "settings: {effort: sk-live-123}",
        "tools: [{name: f, command: sk-live-123}]",
        "output: sk-live-123",
    ] {
        assert!(!self::error(&format!("{MODEL}{misplaced}")).contains("sk-live"), "{misplaced}");
    }
}

#[test]
fn size_nesting_and_aliases_have_limits() {
    assert!(error(&format!("{MODEL}system: {}", "x".repeat(Definition::MAX_BYTES))).contains("limit of 4 MiB"));

    let nested = |depth: usize| format!(r#"{{"x":{}{}}}"#, "[".repeat(depth - 2), "]".repeat(depth - 2));
    let files = |depth| {
        [format!("{MODEL}output: {}", nested(depth)), format!(r#"{{"model":"a/b","output":{}}}"#, nested(depth))]
    };
    assert!(files(64).iter().all(|file| Definition::parse(file).is_ok()));
    assert!(files(65).iter().all(|file| error(file).contains("limit of 64")));
    assert!(files(100_000).iter().all(|file| error(file).contains("limit")));

    let chain = |width: usize, length: usize| {
        let link = |n: usize| format!("  k{}: &a{0} [{}]\n", n + 1, format!("*a{n}, ").repeat(width));
        format!("{MODEL}output:\n  k0: &a0 []\n{}", (0..length).map(link).collect::<String>())
    };
    assert!(Definition::parse(&chain(3, 5)).is_ok());
    assert!(error(&chain(10, 12)).contains("with its aliases written out"));
    assert!(error(&chain(1, 100)).contains("limit of 64"));
}

#[test]
fn a_file_gives_its_stem_as_the_slug_and_its_name_to_errors() {
    let dir = tempfile::tempdir().unwrap();
    let file = |name: &str, bytes: &[u8]| {
        std::fs::write(dir.path().join(name), bytes).unwrap();
        dir.path().join(name)
    };
    assert_eq!(Agent::load(file("helper.yml", MODEL.as_bytes())).unwrap().slug(), "helper");
    assert_eq!(Definition::load(file("helper.yml", MODEL.as_bytes())).unwrap().to_json().to_value()["slug"], "helper");
    assert_eq!(Agent::load(file("b.yml", format!("{MODEL}slug: own").as_bytes())).unwrap().slug(), "own");

    let error = |name, bytes| Definition::load(file(name, bytes)).unwrap_err().to_string();
    assert!(error("a.json", b"{\n\"model\": tru}").contains("a.json:2:13: not valid JSON"));
    assert!(error("a.json", b"{\"model\": \"a/b\",\n}").contains("the last comma"));
    assert!(error("a.json", b"// An agent.\n{}").contains("no comments"));
    assert!(error("a.yaml", b"\xff\xfem\0").contains("a.yaml: the file is not UTF-8"));
    assert_eq!(Definition::load(dir.path()).unwrap_err().kind(), ErrorKind::Io);
}

#[test]
fn a_function_with_a_url_needs_its_secret_only_to_be_built() {
    let definition = Definition::parse(&format!("{MODEL}tools: [{{name: f, url: 'https://a.example/f'}}]")).unwrap();
    assert!(definition.clone().webhook_secret("whsec_c2VjcmV0c2VjcmV0c2VjcmV0c2VjcmV0").builder().is_ok());
    assert!(definition.webhook_secret("whsec_!").builder().is_err());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(7), failure_persistence: None, cases: 2000, ..Default::default() })]

    #[test]
    fn whatever_parses_means_the_same_as_json(text in r#"([-\[\]{},:?"'|>#~ \n]|é|\\|1|\.|&a |\*a|<<: |a: |- ){0,16}"#) {
        if let Ok(definition) = Definition::parse(&format!("{MODEL}output:\n x: {text}")) {
            let json = definition.to_json();
            prop_assert_eq!(Definition::parse(json.get()).unwrap().to_json(), json);
        }
    }
}
