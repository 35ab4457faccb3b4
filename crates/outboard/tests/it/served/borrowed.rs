//! Another model's hosted tool does the work.

use outboard::{Attachment, Input, Status};
use outboard_testkit::Wire;

use super::*;
use crate::harness::watch;

fn borrower(world: &World, name: &str, lender: Wire) -> Agent {
    agent(world.model(Wire::Ollama), preset(name, [world.model(lender)])).build().unwrap()
}

fn running(code: &str) -> Reply {
    Reply::new().call("code_execution", json!({"code": code}))
}

#[tokio::test]
async fn the_sources_tokens_and_fee_of_a_borrowed_search_come_through() {
    for lender in [Wire::Anthropic, Wire::Responses, Wire::Google, Wire::Bedrock] {
        let world = world();
        let lent = Reply::new().search("news", &[PAGE]).cited(NEWS, PAGE.0, PAGE.1).usage(5_000, 50);
        world.fake.script([searching("news").usage(10, 1), lent, Reply::say("It is out [1].").usage(10, 1)]);

        let run = world.say(&borrower(&world, "web_search", lender), "A secret question.").await;

        assert_eq!(run.report.sources()[0].url.as_deref(), Some(PAGE.0), "{lender:?}");
        assert_eq!(run.each("tool.call.completed", "via"), json!([world.model(lender).to_string()]));
        assert_eq!(
            (run.report.usage().output_tokens, run.report.usage().server_tool_requests["web_search"]),
            (Some(52), 1)
        );
        assert!(run.report.cost().usd > Some(usd(0.002)), "{lender:?}");
        assert!(world.request(1).declares_search() && !world.request(1).raw().contains("secret"));
        assert!(world.last_request().raw().contains(NEWS));
    }
}

#[tokio::test]
async fn an_answer_from_memory_is_no_result() {
    let world = world();
    world.fake.script([searching("news"), Reply::say("I recall that it is out."), Reply::say("I do not know.")]);

    let run = world.say(&borrower(&world, "web_search", Wire::Anthropic), "Is it out?").await;

    assert_eq!(run.each("tool.call.completed", "isError"), json!([true]));
    assert!(!world.last_request().raw().contains("I recall") && run.report.cost().usd > Some(Usd::ZERO));
}

#[tokio::test]
async fn a_borrowed_fetch_gives_the_page() {
    let world = world();
    let (call, lent) =
        (Reply::new().call("web_fetch", json!({"url": PAGE.0})), Reply::new().fetch(PAGE.0, NEWS).text("Read."));
    world.fake.script([call, lent, Reply::say("It is out [1].")]);

    let run = world.say(&borrower(&world, "web_fetch", Wire::Anthropic), &format!("Read {}.", PAGE.0)).await;

    assert_eq!(run.of("tool.call.completed")[0]["output"]["results"][0]["text"], NEWS);
    assert_eq!(run.report.sources()[0].url.as_deref(), Some(PAGE.0));
}

#[tokio::test]
async fn a_borrowed_sandbox_gets_attachments_gives_files_and_is_used_again() {
    for lender in [Wire::Anthropic, Wire::Responses] {
        let world = world();
        let agent = borrower(&world, "code_execution", lender);
        let plot = Reply::new().code("plot()", "drawn\n").file("chart.png", "image/png", "pixels").text("Saved.");
        world.fake.script([running("plot()"), plot, Reply::say("Here.")]);
        world.fake.script([
            running("print(x)"),
            Reply::new().code("print(x)", "7\n").text("7"),
            Reply::say("It is 7."),
        ]);
        let sheet = Attachment::new("sales.xlsx", &b"PK\x03\x04\xff\xfe"[..]);

        let first = watch(world.session(&agent).send(Input::new("Plot it.").file(sheet))).await;
        let second = world.say(&agent, "And x?").await;

        let [file] = first.report.files() else { panic!("{lender:?}: {:?}", first.report) };
        assert_eq!(
            (&*file.name, &*world.session(&agent).download(&file.id).await.unwrap().1),
            ("chart.png", &b"pixels"[..])
        );
        assert_eq!(first.of("tool.call.completed")[0]["output"]["run"]["stdout"], "drawn\n");
        assert_eq!(
            (second.report.status(), second.report.files().len(), world.fake.uploads().len()),
            (Status::Done, 0, 1)
        );
        let container =
            if lender == Wire::Anthropic { "\"container\":\"container_" } else { "\"container_id\":\"cntr_" };
        assert!(world.request(4).raw().contains(container), "{}", world.request(4).raw());
    }
}

#[tokio::test]
async fn a_file_that_comes_inline_is_kept_too() {
    let world = world();
    let plot = Reply::new().code("plot()", "").file("chart.png", "image/png", "pixels").text("Saved.");
    world.fake.script([running("plot()"), plot, Reply::say("Here.")]);

    let report = world.say(&borrower(&world, "code_execution", Wire::Google), "Plot it.").await.report;

    assert_eq!(report.download(&report.files()[0]).await.unwrap(), "pixels");
}
