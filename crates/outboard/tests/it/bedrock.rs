//! What is particular to Bedrock's Converse API. The signature itself is compared with botocore's beside the signer.

mod reading;

use outboard::{Agent, Attachment, CostStatus, Input, Model, ProviderTool, Status, Tool, Verdict};
use outboard_testkit::{Reply, Wire};
use serde_json::{Value, json};

use crate::harness::*;

const CLAUDE: &str = "bedrock/us.anthropic.claude-sonnet-5";

#[tokio::test]
async fn grounding_ends_after_one_request_with_its_citations_and_no_invented_counter() {
    for streaming in [true, false] {
        let world = World::new();
        let model = world.model(Wire::Bedrock).streaming(streaming);
        let agent = Agent::builder().model(model).tool(search()).build().unwrap();
        let reply = Reply::new().search("rust", &[]).search("rust release", &[]);
        let reply = reply.cited("新しい版です。", PAGE.0, PAGE.1).text(" More soon.").usage(1000, 100);
        world.fake.script([reply.chunked(1), Reply::say("Yes.")]);

        let run = world.say(&agent, "News?").await;

        assert_eq!((run.report.status(), world.fake.requests().len()), (Status::Done, 1));
        assert_eq!(run.each("tool.call.completed", "executedBy"), json!(["provider", "provider"]));
        assert_eq!(
            json!(run.report.sources()),
            json!([{"url": PAGE.0, "title": "example.com", "start": 0, "end": 21,
            "startChar": 0, "endChar": 7, "startUtf16": 0, "endUtf16": 7}])
        );
        assert!(run.report.usage().server_tool_use.is_empty());
        // 1,000 × $2.50/M + 100 × $12.50/M + one grounded request at $0.03
        assert_eq!(run.report.cost().usd.unwrap().to_string(), "0.03375");

        let next = world.say(&agent, "Sure?").await;

        let told = content_of(&world, 1).to_string();
        assert!(told.contains(PAGE.0) && told.contains("rust release") && !told.contains("toolUse"), "{told}");
        assert_eq!(next.problems(), json!(["not_replayed"]));
    }
}

#[tokio::test]
async fn the_interpreters_pair_goes_back_and_only_the_function_is_answered() {
    let world = World::new();
    let agent = world.agent(Wire::Bedrock).tool(ProviderTool::preset("code_execution")).tool(lookup().0);
    world.fake.script([Reply::new().code("6 * 7", "42").call("lookup", json!({"id": "42"})), Reply::say("Done.")]);

    let run = world.say(&agent.build().unwrap(), "Hi").await;

    let said = content_of(&world, 1);
    assert_eq!(said[0]["toolUse"]["input"], json!({"snippet": "6 * 7"}));
    assert_eq!(said[1]["toolResult"]["content"][0]["json"]["stdOut"], "42");
    let answer = json!({"toolUseId": said[2]["toolUse"]["toolUseId"], "content": [{"text": "shipped"}]});
    assert_eq!(content_of(&world, 2), json!([{"toolResult": answer}]));
    assert_eq!(run.report.cost().status, CostStatus::Partial);
}

#[tokio::test]
async fn an_empty_result_and_blank_text_are_made_acceptable() {
    let world = World::new();
    let silent = Tool::new("wait", "", |_: Value| async { Ok::<_, String>(" \n") });
    let agent = world.agent(Wire::Bedrock).tool(ProviderTool::preset("code_execution")).tool(silent).build().unwrap();
    let call = json!({"toolUseId": "t1", "name": "nova_code_interpreter", "input": {}, "type": "server_tool_use"});
    let result = json!({"toolUseId": "t1", "content": [], "status": "error", "type": "nova_code_interpreter_result"});
    let reply = Reply::new().block(json!({"toolUse": call})).block(json!({"toolResult": result}));
    world.fake.script([reply.text("\n\n").call("wait", json!({})), Reply::say("It timed out.")]);

    let run = world.say(&agent, "Loop").await;

    assert_eq!(run.each("tool.call.completed", "isError"), json!([true, false]));
    assert_eq!(content_of(&world, 1)[1]["toolResult"]["content"], json!([{"text": "(no output)"}]));
    assert_eq!(content_of(&world, 2)[0]["toolResult"]["content"], json!([{"text": "(no output)"}]));
}

#[tokio::test]
async fn signed_reasoning_and_cited_text_go_back_alike_streamed_or_not() {
    let citation = json!({"title": "policy", "sourceContent": [{"text": "Leave is 20 days."}], "location": {}});
    let cited = json!({"citationsContent": {"content": [{"text": "20 days"}], "citations": [citation]}});
    let redacted = json!({"reasoningContent": {"redactedContent": "c2VjcmV0"}});
    let mut replays = Vec::new();
    for streaming in [true, false] {
        let world = World::new();
        let agent = Agent::builder().model(world.connect(Model::new(CLAUDE), "").streaming(streaming)).build().unwrap();
        let reply = Reply::new().thinking("Let me read the policy.").block(redacted.clone());
        world.fake.script([reply.text("You get ").block(cited.clone()), Reply::say("Yes.")]);

        let run = world.say(&agent, "Leave?").await;
        world.say(&agent, "Sure?").await;

        let source = json!({"title": "policy", "citedText": "Leave is 20 days.", "start": 8, "end": 15,
            "startChar": 8, "endChar": 15, "startUtf16": 8, "endUtf16": 15});
        assert_eq!((run.report.text(), json!(run.report.sources())), ("You get 20 days", json!([source])));
        assert_eq!(content_of(&world, 2)[1], json!({"cachePoint": {"type": "default"}}));
        replays.push(content_of(&world, 1));
    }
    assert_eq!(replays[0], replays[1]);
    assert_eq!((&replays[0][1], &replays[0][3]), (&redacted, &cited));
    assert!(replays[0][0]["reasoningContent"]["reasoningText"]["signature"].is_string());
}

#[tokio::test]
async fn each_vendor_behind_converse_takes_a_history_from_anthropic() {
    let failing = Tool::new("lookup", "Finds.", |_: Value| async { Err::<(), _>("no such order") });
    for model in [CLAUDE, "bedrock/mistral.mistral-large-2407-v1:0", "bedrock/us.writer.palmyra-x5-v1:0"] {
        let world = World::new();
        let first = world.agent(Wire::Anthropic).tool(failing.clone()).max_steps(1).build().unwrap();
        let second =
            Agent::builder().model(world.connect(Model::new(model), "")).tool(failing.clone()).build().unwrap();
        world.fake.script([Reply::new().thinking("Hm.").call("lookup", json!({})), Reply::say("Not found.")]);

        world.say(&first, "Where is it?").await;
        let run = world.say(&second, "Well?").await;

        assert_eq!(run.report.text(), "Not found.", "{model}: {:?}", run.error);
        assert_eq!(
            content_of(&world, 1)[0]["toolUse"]["toolUseId"],
            content_of(&world, 2)[0]["toolResult"]["toolUseId"]
        );
    }
}

#[tokio::test]
async fn tool_blocks_go_as_text_once_the_agent_has_no_tools() {
    let world = World::new();
    let agent = Agent::builder().model(world.connect(Model::new(CLAUDE), ""));
    let call = Reply::new().thinking("Hm.").call("lookup", json!({"id": "A-1"}));
    world.fake.script([call, Reply::say("Shipped."), Reply::say("Yes.")]);

    world.say(&agent.clone().tool(lookup().0).build().unwrap(), "Where is it?").await;
    world.say(&agent.build().unwrap(), "Sure?").await;

    assert_eq!(content_of(&world, 1), json!([{"text": r#"[Called the tool lookup with {"id":"A-1"}]"#}]));
    assert!(content_of(&world, 2)[0]["text"].as_str().unwrap().ends_with("\nshipped"));
}

#[tokio::test]
async fn documents_get_legal_distinct_names_and_a_text_block() {
    let world = World::new();
    world.fake.push(Reply::say("Read."));
    let report = || Attachment::new("Q3  résumé.pdf", "%PDF");

    world.agent(Wire::Bedrock).build().unwrap().run(Input::new("").file(report()).file(report())).await.unwrap();

    let names = [1, 2].map(|block| content_of(&world, 0)[block]["document"]["name"].clone());
    assert_eq!(names, ["Q3 r sum pdf (1)", "Q3 r sum pdf (2)"]);
}

#[tokio::test]
async fn claude_gets_the_output_schema_as_a_string() {
    let world = World::new();
    world.fake.push(Reply::say("{}"));
    let schema = json!({"properties": {"n": {"type": "integer"}}, "type": "object"});
    let agent = Agent::builder().model(world.connect(Model::new(CLAUDE), "")).output_schema(schema);

    agent.build().unwrap().run("Hi").await.unwrap();

    let request = world.last_request();
    let schema = &request.body()["outputConfig"]["textFormat"]["structure"]["jsonSchema"]["schema"];
    assert_eq!(
        schema,
        r#"{"properties":{"n":{"type":"integer"}},"type":"object","required":[],"additionalProperties":false}"#
    );
}

#[tokio::test]
async fn claude_sees_the_pages_of_a_pdf_and_its_typed_answer_follows_the_cited_one() {
    let world = World::new();
    let location = json!({"documentPage": {"documentIndex": 0, "start": 1, "end": 2}});
    let citation = json!({"title": "q3 pdf (1)", "sourceContent": [{"text": "Up 17%."}], "location": location});
    let cited = json!({"citationsContent": {"content": [{"text": "17 percent"}], "citations": [citation]}});
    world.fake.script([Reply::new().block(cited), Reply::say(r#"{"rise":17}"#)]);
    let schema = json!({"type": "object", "properties": {"rise": {"type": "integer"}}});
    let agent = Agent::builder().model(world.connect(Model::new(CLAUDE), "")).output_schema(schema).build().unwrap();

    let report = agent.run(Input::new("How much?").file(Attachment::new("q3.pdf", "%PDF-1.7"))).await.unwrap();

    assert_eq!((report.text(), report.output().unwrap().get()), ("17 percent", r#"{"rise":17}"#));
    assert_eq!(
        json!(report.sources()),
        json!([{"title": "q3 pdf (1)", "citedText": "Up 17%.", "start": 0, "end": 10,
            "startChar": 0, "endChar": 10, "startUtf16": 0, "endUtf16": 10}])
    );
    for request in world.fake.requests() {
        assert_eq!(request.body()["messages"][0]["content"][0]["document"]["citations"], json!({"enabled": true}));
    }
}

#[tokio::test]
async fn citations_stay_off_where_they_would_be_refused() {
    let pdf = || Input::new("Read").file(Attachment::new("q3.pdf", "%PDF-1.7"));
    let with_word = pdf().file(Attachment::new("notes.docx", b"PK\x03\x04\xff".to_vec()));
    for (model, input) in [(CLAUDE, with_word), ("bedrock/us.amazon.nova-2-lite-v1:0", pdf())] {
        let world = World::new();
        world.fake.push(Reply::say("Read."));

        world.connect(Model::new(model), "").complete(input, []).await.unwrap();

        assert!(!world.last_request().raw().contains("citations"), "{model}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_exception_in_the_stream_is_retried_unless_the_request_is_wrong() {
    for (status, requests) in [(429, 2), (400, 1)] {
        let world = World::new();
        world.fake.script([Reply::say("Half an answer").error_after(2, status, "Stopped."), Reply::say("Whole")]);

        let run = world.say(&world.agent(Wire::Bedrock).build().unwrap(), "Hi").await;

        assert_eq!(run.each("model.request.failed", "message"), json!(["Stopped."]));
        assert_eq!(world.fake.requests().len(), requests);
    }
}

#[tokio::test]
async fn claude_is_not_left_with_the_low_default_cap() {
    for (model, cap) in [(CLAUDE, json!(64_000)), ("bedrock/us.amazon.nova-2-lite-v1:0", Value::Null)] {
        let world = World::new();
        world.fake.push(Reply::say("Hello"));

        world.connect(Model::new(model), "").complete("Hi", []).await.unwrap();

        assert_eq!(world.last_request().body()["inferenceConfig"]["maxTokens"], cap);
    }
}

#[tokio::test]
async fn references_in_a_functions_input_are_inlined_unless_they_recur() {
    let with = |place: Value| json!({"type": "object", "properties": {"to": place}});
    let defining = |place: Value| {
        let mut schema = with(json!({"$ref": "#/$defs/Place", "description": "Where to."}));
        schema["$defs"] = json!({"Place": place, "City": {"type": "string"}});
        schema
    };
    let nested = defining(json!({"type": "array", "items": {"$ref": "#/$defs/City"}}));
    let inlined = with(json!({"type": "array", "items": {"type": "string"}, "description": "Where to."}));
    let recursive = defining(json!({"type": "array", "items": {"$ref": "#/$defs/Place"}}));
    let mut kept = recursive.clone();
    kept["$defs"].as_object_mut().unwrap().remove("City");
    for (given, sent) in [(nested, inlined), (recursive, kept)] {
        let world = World::new();
        world.fake.push(Reply::say("Hello"));

        world.say(&world.agent(Wire::Bedrock).tool(lookup().0.input(given)).build().unwrap(), "Hi").await;

        assert_eq!(world.last_request().body()["toolConfig"]["tools"][0]["toolSpec"]["inputSchema"]["json"], sent);
    }
}

#[tokio::test]
async fn a_model_that_refuses_its_own_reasoning_gets_the_answer_alone() {
    let world = World::new();
    let agent = Agent::builder().model(world.connect(Model::new("bedrock/us.deepseek.r1-v1:0"), "")).build().unwrap();
    let refusal = Reply::error(400, "User messages cannot contain reasoning content.");
    world.fake.script([Reply::new().thinking("Hm.").text("Yes."), refusal, Reply::say("Still.")]);

    world.say(&agent, "Is it?").await;
    let run = world.say(&agent, "Sure?").await;

    assert_eq!((run.report.text(), content_of(&world, 1)), ("Still.", json!([{"text": "Yes."}])));
}

#[tokio::test]
async fn a_spent_quota_goes_to_the_next_model_whatever_its_status() {
    for (status, said) in [(429, "Too many tokens per day."), (400, "Your request exceeds the service quota.")] {
        let world = World::new();
        let agent = world.agent(Wire::Bedrock).fallback(world.model(Wire::Google)).build().unwrap();
        world.fake.script([Reply::error(status, said), Reply::say("Hello")]);

        assert_eq!(world.say(&agent, "Hi").await.each("model.request.failed", "next"), json!(["fallback"]));
    }
}

#[test]
fn novas_tools_are_refused_on_other_models() {
    let check = Agent::builder().model(CLAUDE).tool(search()).build().unwrap().check();
    assert_eq!(check.models[0].tools[0].verdict, Verdict::Refused);
}

#[tokio::test]
async fn a_key_is_a_bearer_token_and_an_arn_is_one_segment() {
    let world = World::new();
    world.fake.push(Reply::say("Hello"));
    let model = world.connect(Model::new("bedrock/arn:aws:bedrock:us-east-1:1:inference-profile/p"), "");

    model.complete("Hi", []).await.unwrap();

    let request = world.last_request();
    assert_eq!(request.path(), "/model/arn%3Aaws%3Abedrock%3Aus-east-1%3A1%3Ainference-profile%2Fp/converse-stream");
    assert_eq!(request.header("authorization"), Some(&*format!("Bearer {KEY}")));
}

#[cfg(feature = "aws")]
#[tokio::test]
async fn a_profile_gives_the_region_unless_a_variable_does() {
    use crate::child::{is_child, rerun};

    if is_child() {
        let cases = [
            ("AWS_PROFILE", "", "us-west-2"),
            ("AWS_PROFILE", "shop", "eu-north-1"),
            ("AWS_REGION", "ap-south-1", "ap-south-1"),
        ];
        for (variable, value, region) in cases {
            let fake = outboard_testkit::Fake::start().await;
            fake.push(Reply::say("Hello"));
            let model = Model::new("bedrock/us.amazon.nova-premier-v1:0").base_url(fake.url());

            model.variable(variable, value).complete("Hi", []).await.unwrap();

            assert!(fake.requests()[0].header("authorization").unwrap().contains(&format!("/{region}/bedrock/")));
        }
        let odd = Model::new("bedrock/m").variable("AWS_PROFILE", "odd");
        return assert!(Agent::builder().model(odd).build().unwrap_err().to_string().contains("profile's `region`"));
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    let config = "[default]\nregion=us-west-2\n[profile shop]\nregion=eu-north-1\n[profile odd]\nregion=a.example/";
    std::fs::write(&file, config).unwrap();
    let keys = [("AWS_ACCESS_KEY_ID", "AKIDSHOP".as_ref()), ("AWS_SECRET_ACCESS_KEY", "synthetic".as_ref())];
    let files = ["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"].map(|name| (name, file.path().as_os_str()));
    rerun(&[keys, files].concat()).await;
}

#[cfg(feature = "aws")]
#[tokio::test]
async fn a_profile_signs_requests_and_its_token_stays_out_of_errors() {
    use crate::child::{is_child, rerun};

    if is_child() {
        let fake = outboard_testkit::Fake::start().await;
        fake.push(Reply::error(403, "The canonical request was x-amz-security-token:synthetic-session-token"));
        let model = Model::new("bedrock/us.amazon.nova-premier-v1:0").base_url(fake.url());

        let unknown = model.clone().variable("AWS_PROFILE", "absent").complete("Hi", []).await.unwrap_err();
        let refused = model.complete("Hi", []).await.unwrap_err();

        assert!(unknown.to_string().contains("no AWS credentials"), "{unknown}");
        assert!(refused.to_string().ends_with("x-amz-security-token:[redacted]"), "{refused}");
        let [request] = &fake.requests()[..] else { panic!("one request is sent") };
        let signature = request.header("authorization").unwrap();
        assert!(signature.starts_with("AWS4-HMAC-SHA256 Credential=AKIDSHOP/"), "{signature}");
        assert!(signature.contains("/eu-west-1/bedrock/aws4_request"), "{signature}");
        return assert_eq!(request.header("x-amz-security-token"), Some("synthetic-session-token"));
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    let profile = "[shop]\naws_access_key_id=AKIDSHOP\naws_secret_access_key=synthetic\naws_session_token=synthetic-session-token";
    std::fs::write(&file, profile).unwrap();
    let path = file.path().as_os_str();
    let files = [("AWS_SHARED_CREDENTIALS_FILE", path), ("AWS_CONFIG_FILE", path)];
    rerun(&[files, [("AWS_PROFILE", "shop".as_ref()), ("AWS_REGION", "eu-west-1".as_ref())]].concat()).await;
}
