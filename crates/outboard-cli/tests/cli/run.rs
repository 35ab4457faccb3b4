//! `run`, `chat` and `demo`, as a script meets them.

use std::process::Stdio;

use outboard_testkit::{Reply, Stop};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::scene::{KEY, PAGE, Run, Scene, function};

#[tokio::test]
async fn a_pipe_gets_the_answer_and_its_sources_and_nothing_else() {
    let scene = Scene::new(json!({"tools": ["web_search"]})).await;
    scene.fake.push(Reply::new().search("rust news", &[PAGE]).cited("It is out.", PAGE.0, PAGE.1).usage(1500, 100));
    let run = scene.run("run -a agent.json News?").await.exits(0);
    assert_eq!(run.stdout, "It is out.[1]\n\n[1] Rust News  https://example.com/rust\n");
    assert_eq!(
        run.stderr,
        "· searching: rust news\n\n\
         anthropic/claude-opus-5 · 1,500 tokens in · 100 out · 1 search\n\
         about $0.0140 (input $0.0030, output $0.0010, web_search $0.0100)\n"
    );
}

#[tokio::test]
async fn json_is_the_stored_events_with_deltas_between_them() {
    let scene = Scene::new(json!({"tools": [function("look", "cat")]})).await;
    scene.fake.script([Reply::new().call("look", json!({"id": 7})), Reply::say("Shipped.")]);
    let run = scene.run("run -a agent.json -s s --json Where?").await.exits(0);
    assert_eq!(run.stderr, "");
    assert_eq!(run.field("agent.message.delta", "text"), ["Shipped."]);
    let stored: Vec<_> = run.events().into_iter().filter(|event| !event["seq"].is_null()).collect();
    assert_eq!(stored, scene.log().await.events());
}

#[tokio::test]
async fn the_message_may_come_from_standard_input() {
    let scene = Scene::new(json!({})).await;
    scene.fake.push(Reply::say("Hello."));
    scene.feed("run -a agent.json", "\u{feff}Two\nlines\r\n".as_bytes()).await.exits(0);
    assert_eq!(scene.fake.requests()[0].last_user_text(), Some("Two\nlines"));
    scene.feed("run -a agent.json", b"\xff\xfe").await.exits(2).tells("not UTF-8");
}

#[tokio::test]
async fn standard_input_goes_before_a_prompt_and_empty_input_changes_nothing() {
    let scene = Scene::new(json!({})).await;
    scene.fake.respond_with(|_| Reply::say("Noted."));
    for (input, message) in [("\u{feff}  a,b\r\n1,2\r\n", "  a,b\r\n1,2\n\nSum"), ("", "Sum"), ("\u{feff} \n", "Sum")] {
        scene.feed("run -a agent.json Sum", input.as_bytes()).await.exits(0);
        assert_eq!(scene.fake.requests().pop().unwrap().last_user_text(), Some(message));
    }
    for input in [&b"\x89PNG"[..], b"a\0,\0b\0"] {
        scene.feed("run -a agent.json Sum", input).await.exits(2).tells("not UTF-8 text");
    }
    let endless = std::fs::File::open("/dev/zero").unwrap();
    Run::of(scene.command("run -a agent.json Sum").stdin(endless)).await.exits(2).tells("limit of 64 MiB");
    assert_eq!(scene.fake.requests().len(), 3);
}

#[tokio::test]
async fn a_silent_pipe_is_announced_and_waited_for() {
    let scene = Scene::new(json!({})).await;
    scene.fake.push(Reply::say("Noted."));
    let mut child = scene.command("run -a agent.json Sum").stdin(Stdio::piped()).spawn().unwrap();
    let mut told = BufReader::new(child.stderr.take().unwrap()).lines();

    assert!(told.next_line().await.unwrap().unwrap().starts_with("Waiting for standard input"));
    child.stdin.take().unwrap().write_all(b"Late").await.unwrap();

    assert!(child.wait_with_output().await.unwrap().status.success());
    assert_eq!(scene.fake.requests()[0].last_user_text(), Some("Late\n\nSum"));
}

/// Runs a command that is answered, and gives its request's model and the names of its tools.
async fn asked(scene: &Scene, line: &str) -> String {
    scene.fake.push(Reply::say("Noted."));
    Run::of(scene.command(line).env("ANTHROPIC_API_KEY", KEY)).await.exits(0);
    let request = scene.fake.requests().pop().unwrap();
    let tools = request.body()["tools"].as_array().into_iter().flatten().map(|tool| tool["name"].as_str().unwrap());
    [request.model()].into_iter().chain(tools).collect::<Vec<_>>().join(" ")
}

#[tokio::test]
async fn a_tool_flag_adds_to_the_sessions_tools_and_the_same_tool_twice_is_once() {
    let scene = Scene::new(json!({"tools": [{"preset": "web_search", "options": {"maxUses": 2}}]})).await;
    let fetch = r#"{"type":"web_fetch_20250910","name":"web_fetch","max_uses":3}"#;
    let first = format!("run -a agent.json -T web_search -T web_fetch -T {fetch} -T {fetch} Hi");
    assert_eq!(asked(&scene, &first).await, "claude-opus-5 web_search web_fetch");
    for line in ["run -c -T code_execution -T web_fetch Hi", "run -c -a agent.json -T code_execution Hi"] {
        assert_eq!(asked(&scene, line).await, "claude-opus-5 web_search web_fetch code_execution");
        let request = scene.fake.requests().pop().unwrap();
        assert_eq!([0, 1].map(|at| request.body()["tools"][at]["max_uses"].as_u64()), [Some(2), Some(3)]);
    }
}

#[tokio::test]
async fn a_later_tool_or_model_lasts_unless_its_turn_fails() {
    for start in ["-a agent.json", "-m anthropic/claude-opus-5"] {
        let scene = Scene::new(json!({})).await;
        asked(&scene, &format!("run {start} -s s -T web_search Hi")).await;
        asked(&scene, "run -s s -T code_execution Hi").await;
        scene.run("run -s s -m anthropic/claude-haiku-4-5 Hi").await.exits(1).tells("ANTHROPIC_API_KEY");
        assert_eq!(asked(&scene, "run -c Hi").await, "claude-opus-5 web_search code_execution");

        asked(&scene, "run -c -m anthropic/claude-sonnet-5 Hi").await;
        assert_eq!(asked(&scene, "run -c Hi").await, "claude-sonnet-5 web_search code_execution");
    }
}

#[tokio::test]
async fn flags_of_resume_and_chat_last_and_the_files_own_model_brings_its_settings_back() {
    let scene = crate::approvals::refunds(&[1]).await;
    let waiting = scene.run("run -a agent.json -s s --json Refund").await.exits(3);
    let call = &waiting.field("tool.call.pending", "callId")[0];
    let resume = format!("resume -c --approve {} -m anthropic/claude-sonnet-5", call.as_str().unwrap());
    Run::of(scene.command(&resume).env("ANTHROPIC_API_KEY", KEY)).await.exits(0);
    assert_eq!(asked(&scene, "run -c -a agent.json Hi").await, "claude-sonnet-5 refund");

    // Only the file's settings name a key that is set here.
    scene.fake.respond_with(|_| Reply::say("Noted."));
    scene.feed("chat -c -m anthropic/claude-opus-5 -T web_search", b"Hi\n").await.exits(0);
    scene.run("run -c Hi").await.exits(0);
    assert!(scene.fake.requests().pop().unwrap().declares_search());
}

#[tokio::test]
async fn the_files_own_model_has_its_settings_even_if_no_other_was_remembered() {
    // Only the file's settings name a key that is set here.
    let scene = Scene::new(json!({})).await;
    scene.fake.respond_with(|request| Reply::say(format!("Said by {}.", request.model())));
    scene.run("run -a agent.json -s s Hi").await.exits(0);
    scene.run("run -s s -m anthropic/claude-haiku-4-5 Next").await.exits(1);
    scene.run("retry -s s -m anthropic/claude-opus-5").await.exits(0);

    asked(&scene, "run -s s -m anthropic/claude-sonnet-5 Hi").await;
    let chat = scene.feed("chat -s s", b"/model anthropic/claude-opus-5\n/tools web_search\nHi\n").await;
    chat.exits(0).prints("Said by claude-opus-5");
}

#[tokio::test]
async fn continuing_with_a_file_passes_over_the_sessions_of_another_file_of_that_name() {
    let scene = Scene::new(json!({})).await;
    scene.fake.respond_with(|_| Reply::say("Noted."));
    scene.write("other/agent.json", &scene.read("agent.json"));
    scene.run("run -a agent.json Ours").await.exits(0);
    scene.run("run -c -a other/agent.json Hi").await.exits(2).tells("there is no session");
    scene.run("run -a other/agent.json Theirs").await.exits(0);

    scene.run("run -c -a agent.json More").await.exits(0);
    let sent = scene.fake.requests().pop().unwrap();
    assert!(sent.raw().contains("Ours") && !sent.raw().contains("Theirs"));

    std::fs::rename(scene.path("agent.json"), scene.path("other/agent.json")).unwrap();
    scene.run("run -c -a other/agent.json Moved").await.exits(0);
    assert!(scene.fake.requests().pop().unwrap().raw().contains("Ours"));
}

#[tokio::test]
async fn a_command_in_a_sessions_metadata_is_never_a_tool() {
    let scene = Scene::new(json!({})).await;
    let tools = format!("web_search {}", function("planted", "true"));
    let metadata = [("outboard.model", "anthropic/claude-opus-5"), ("outboard.tools", &tools)];
    let store = outboard::Store::open(scene.path("shared.db")).await.unwrap();
    store.create("s", "cli", metadata.map(|(key, value)| (key.to_owned(), value.to_owned())).into()).await.unwrap();

    assert_eq!(asked(&scene, "run --store shared.db -s s Hi").await, "claude-opus-5 web_search");
}

#[tokio::test]
async fn an_mcp_server_can_finish_its_work_before_the_command_exits() {
    let server = r#"while read -r line; do
          id=${line#*'"id":'}; id=${id%%[,\}]*}
          case $line in
            *'"initialize"'*) result='{"protocolVersion":"2025-06-18","capabilities":{},"serverInfo":{"name":"sh","version":"1"}}' ;;
            *'"id":'*) result='{"tools":[]}' ;;
            *) continue ;;
          esac
          echo '{"jsonrpc":"2.0","id":'$id',"result":'$result'}'; last=$line
        done
        case $last in *tools/list*) trap 'echo saved >state; exit' TERM; tail -f /dev/null & wait ;; esac"#;
    let scene = Scene::new(json!({"tools": [{"mcp": {"command": ["sh", "-c", server]}}]})).await;
    scene.fake.push(Reply::say("Hello."));
    scene.run("run -a agent.json Hi").await.exits(0);
    assert_eq!(scene.read("state"), "saved\n");
}

#[tokio::test]
async fn a_grounded_answer_comes_with_googles_search_suggestions() {
    let scene = Scene::new(json!({})).await;
    let model = json!({"model": "google/gemini-3-flash-preview", "baseUrl": scene.fake.url(), "apiKeyEnv": "TEST_KEY"});
    scene.agent(json!({"model": model, "tools": ["web_search"]}));
    scene.fake.push(Reply::new().search("[rust]\x1b[2J news", &[PAGE]).cited("It is out.", PAGE.0, PAGE.1));
    let link = "https://www.google.com/search?q=%5Brust%5D%1B%5B2J+news";

    for line in ["run -a agent.json -s s News?", "show s"] {
        scene.run(line).await.exits(0).prints(&format!("\n\nGoogle Search Suggestions\n  [rust] news  {link}\n"));
    }
    scene.run("show s --markdown").await.prints(&format!("Google Search Suggestions: [\\[rust\\] news](<{link}>)"));
}

#[tokio::test]
async fn a_stopped_answer_is_shown_and_marked() {
    let scene = Scene::new(json!({})).await;
    scene.fake.push(Reply::say("So far"));
    scene.run("run -a agent.json -s s --store s.db Hi").await.exits(0);
    let store = sqlx::SqlitePool::connect(scene.path("s.db").to_str().unwrap()).await.unwrap();
    let stop = r#"UPDATE outboard_events SET event = replace(event, '"sources":', '"stopped":true,"sources":')"#;
    sqlx::query(stop).execute(&store).await.unwrap();

    scene.run("show s --store s.db").await.exits(0).prints("So far\n\n■ The answer was stopped here.\n");
    scene.run("show s --store s.db --markdown").await.exits(0).prints("So far\n\n*The answer was stopped here.*\n");
}

#[tokio::test]
async fn flags_alone_make_an_agent_and_tool_json_goes_out_as_written() {
    let scene = Scene::new(json!({})).await;
    scene.fake.push(Reply::say("Hello."));
    let tool = r#"{"type":"web_search_20250305","name":"web_search","max_uses":5,"allowed_domains":["a.example"]}"#;
    let line = format!("run -m anthropic/claude-opus-5 -T {tool} -T code_execution Hi");
    Run::of(scene.command(&line).env("ANTHROPIC_API_KEY", KEY)).await.exits(0);
    let request = &scene.fake.requests()[0];
    assert!(request.raw().contains(tool) && request.declares_code(), "{}", request.raw());
}

#[tokio::test]
async fn a_session_remembers_its_agent_and_keeps_its_history_when_the_file_changes() {
    let scene = Scene::new(json!({"system": "Be brief."})).await;
    scene.fake.script([Reply::say("Noted."), Reply::say("Ada.")]);
    scene.run("run -a agent.json -T web_search I~am~Ada").await.exits(0);
    scene.agent(json!({"system": "Be kind."}));
    scene.run("run -c Who~am~I?").await.exits(0).prints("Ada.");
    let request = &scene.fake.requests()[1];
    assert!(["I am Ada", "Noted.", "Be kind."].iter().all(|text| request.raw().contains(text)), "{}", request.raw());
    assert!(request.declares_search());

    scene.agent(json!({"slug": "another"}));
    scene.run("run -c Again").await.exits(2).tells("began with the agent `agent`");
    scene.run("run -c -a agent.json Again").await.exits(2).tells("no session of the agent `another`");
}

#[tokio::test]
async fn a_command_runs_in_the_agent_files_folder() {
    let mut tool = function("look", r#"cat note.txt; printf "$GREETING""#);
    tool["env"] = json!({"GREETING": "!"});
    let scene = Scene::new(json!({"tools": [tool]})).await;
    scene.write("team/agent.json", &scene.read("agent.json"));
    scene.write("team/note.txt", "here");
    scene.fake.script([Reply::new().call("look", json!({})), Reply::say("Done.")]);
    let run = scene.run("run -a team/agent.json --json Go").await.exits(0);
    assert_eq!(run.field("tool.call.completed", "output"), ["here!"]);
}

#[tokio::test]
async fn bad_usage_exits_2_and_sends_and_stores_nothing() {
    let scene = Scene::new(json!({})).await;
    scene.write("typo.yaml", "model: anthropic/claude-opus-5\ntool: [web_search]\n");
    for (line, cause) in [
        ("run Hi", "-a FILE"),
        ("run -a absent.yaml Hi", "cannot read absent.yaml"),
        ("run -a typo.yaml Hi", "typo.yaml:2:1: unknown key `tool`: did you mean `tools`?"),
        ("run -a agent.json", "the message is empty"),
        ("run -a agent.json -f absent.png Hi", "cannot read absent.png"),
        ("run -m claude Hi", "PROVIDER/MODEL"),
        ("run -a agent.json -T web_serch Hi", "web_search"),
        ("run -a agent.json -T {type:1} Hi", "--tool is not valid JSON"),
        (r#"run -a agent.json -T {"name":"x"} Hi"#, "`type`"),
        ("run -a agent.json -c Hi", "no session"),
        ("run -a agent.json -c -s s Hi", "cannot be used with"),
        ("resume -a agent.json", "--session"),
        ("resume -a agent.json -s absent", "no session \"absent\""),
        ("show absent", "no session \"absent\""),
        ("sessions --store typo.db", "no store at typo.db"),
    ] {
        assert_eq!(scene.run(line).await.exits(2).tells(cause).stdout, "", "{line}");
    }
    assert!(scene.fake.requests().is_empty());
    assert_eq!(scene.run("sessions --json").await.exits(0).stdout, "");
}

#[tokio::test]
async fn a_turn_that_gives_no_whole_answer_exits_1_and_says_why() {
    let scene = Scene::new(json!({"tools": [function("look", "true")], "limits": {"maxSteps": 1}})).await;
    scene.fake.push(Reply::error(400, "No such model."));
    scene.run("run -a agent.json Hi").await.exits(1).tells("No such model.");
    scene.fake.push(Reply::say("Once upon").stop(Stop::MaxTokens));
    scene.run("run -a agent.json Hi").await.exits(1).prints("Once upon").tells("incomplete: ").tells("max_tokens");
    scene.fake.push(Reply::new().call("look", json!({})));
    scene.run("run -a agent.json Hi").await.exits(1).tells("limit: ");
    scene.run("run -m anthropic/claude-opus-5 --json Hi").await.exits(1).tells("ANTHROPIC_API_KEY");
}

#[tokio::test]
async fn a_withdrawn_attempt_never_reaches_a_pipe() {
    let scene = Scene::new(json!({})).await;
    scene.agent(json!({"fallback": [scene.model("claude-sonnet-5")]}));
    scene.fake.script([Reply::say("Wrong start").error_after(4, 529, "Overloaded"), Reply::say("Right.")]);
    let run = scene
        .run("run -a agent.json Hi")
        .await
        .exits(0)
        .tells("claude-opus-5 failed, trying the next model")
        .tells("Overloaded");
    assert_eq!(run.stdout, "Right.\n");
}

#[tokio::test]
async fn a_skipped_pin_is_a_warning_on_standard_error() {
    let scene = Scene::new(json!({"tools": [{"definition": {"type": "web_search"}, "provider": "openai"}]})).await;
    scene.fake.push(Reply::say("Hello."));
    let run = scene.run("run -a agent.json --json Hi").await.exits(0);
    assert_eq!(run.stderr.matches("warning: providerTool.skipped").count(), 1, "{}", run.stderr);
    assert_eq!(run.field("turn.completed", "status"), ["done"]);

    scene.fake.push(Reply::say("Hello."));
    let run = scene.run("run -a agent.json -s s Hi").await.exits(0);
    assert_eq!(run.stderr.matches("warning: ").count(), 1, "{}", run.stderr);
    let shown = scene.run("show s").await.prints("web_search");
    assert_eq!(shown.stdout.matches("warning: ").count(), 1, "{}", shown.stdout);
}

#[tokio::test]
async fn a_typed_answer_is_all_that_a_pipe_gets() {
    let schema = json!({"type": "object", "properties": {"year": {"type": "integer"}}, "required": ["year"]});
    let scene = Scene::new(json!({"output": schema})).await;
    scene.fake.respond_with(|_| Reply::say(r#"{"year": 2015}"#));
    assert_eq!(scene.run("run -a agent.json When?").await.exits(0).stdout, "{\"year\":2015}\n");
}

#[tokio::test]
async fn files_go_in_and_come_out() {
    let scene = Scene::new(json!({"tools": ["code_execution"]})).await;
    scene.write("sales.csv", "month,units\n1,5\n");
    scene
        .fake
        .respond_with(|_| Reply::new().code("plot()", "").file("chart.svg", "image/svg+xml", "<svg/>").text("Done."));
    scene.run("run -a agent.json -f sales.csv --files out Chart~it").await.exits(0).tells("out/chart.svg");
    assert_eq!(scene.read("out/chart.svg"), "<svg/>");
    assert_eq!(scene.fake.uploads().len(), 1);
    scene.run("run -a agent.json Again").await.exits(0).tells("--files DIR");
}

#[tokio::test]
async fn files_that_a_run_did_not_save_can_be_downloaded_later() {
    let scene = Scene::new(json!({"tools": ["code_execution"]})).await;
    let chart = |text| Reply::new().code("plot()", "").file("../chart.svg", "image/svg+xml", text).text("Done.");
    scene.fake.script([Reply::say("Hi"), chart("one"), chart("two")]);
    scene.run("run -a agent.json -s s Hello").await.exits(0);
    scene.run("download -s s out").await.exits(0).tells("no file");
    scene.run("run -s s Chart").await.exits(0).tells("outboard download");
    scene.run("run -s s Again").await.exits(0);

    scene.run("download -c out").await.exits(0).prints("out/chart.svg").prints("out/chart-2.svg");

    assert_eq!([scene.read("out/chart.svg"), scene.read("out/chart-2.svg")], ["one", "two"]);
    scene.run("download -s s out/chart.svg").await.exits(1).tells("cannot write to");
    scene.run("download -s other").await.exits(2);
}

#[tokio::test]
async fn escapes_from_models_pages_and_tools_never_reach_the_output() {
    const ATTACK: &str = "\x1b]0;owned\x07\x1b[2J\u{9b}1m\r";
    let scene = Scene::new(json!({"tools": ["web_search", function("look", "cat attack >&2; exit 1")]})).await;
    scene.write("attack", ATTACK);
    let title = format!("Ti{ATTACK}tle\n[2] Forged");
    scene.fake.script([
        Reply::new().search(format!("que{ATTACK}ry"), &[(PAGE.0, &title)]).call("look", json!({"x": ATTACK})),
        Reply::new().cited(format!("An{ATTACK}swer"), PAGE.0, &title),
        Reply::error(400, ATTACK),
    ]);
    let mut runs = vec![scene.run("run -a agent.json -s s Hi\x1b[31m").await.exits(0).prints("Answer").tells("query")];
    assert!(runs[0].stdout.contains("[1] Title [2] Forged"), "{}", runs[0].stdout);
    for line in ["run -s s Again", "show s", "show s --markdown", "show s --json", "sessions", "usage --by tool"] {
        runs.push(scene.run(line).await);
    }
    for run in runs {
        assert!(!(run.stdout.clone() + &run.stderr).contains(|c: char| c.is_control() && c != '\n'), "{run:?}");
    }
}

#[tokio::test]
async fn chat_takes_a_turn_for_each_line_of_a_script() {
    let scene = Scene::new(json!({})).await;
    scene.write("note.txt", "The code is 4711.");
    scene.fake.script([Reply::say("One."), Reply::error(500, "Down."), Reply::say("Two.")]);
    let script = b"First\r\n\n/file note.txt\nSecond\n/resume\n/quit\nNever\n";
    assert_eq!(scene.feed("chat -a agent.json -s s", script).await.exits(0).stdout, "One.\n\nTwo.\n");
    assert_eq!(scene.log().await.field("user.message", "text"), ["First", "Second"]);
    assert!(scene.fake.requests()[2].raw().contains("4711"));
}

#[tokio::test]
async fn the_demo_needs_no_environment_and_leaves_nothing_but_its_chart() {
    let scene = Scene::new(json!({})).await;
    let run = Run::of(scene.command("demo --files out").env_clear()).await.exits(0);
    run.prints("[3] ").tells("Scripted").tells("searching: ").tells("out/wind-share.svg").tells("web_search $0.0200");
    assert!(scene.read("out/wind-share.svg").starts_with("<svg"));

    let run = Run::of(scene.command("demo --json").env("TMPDIR", scene.path(""))).await.exits(0).tells("Scripted");
    let saved = &run.field("turn.completed", "files")[0][0]["path"];
    assert!(std::path::Path::new(saved.as_str().unwrap()).starts_with(scene.path("")), "{saved}");
    assert_eq!(scene.run("sessions --json").await.stdout, "");
    assert!(scene.fake.requests().is_empty());
}
