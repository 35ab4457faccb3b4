//! Files in and out, and the containers that they live in.

use std::{io, path::Path, sync::Arc};

use futures_util::{FutureExt, StreamExt, stream};
use outboard::{Agent, Attachment, ErrorKind, Input, ProviderTool, Status};
use outboard_testkit::{Reply, Wire};
use serde_json::json;
use tokio::sync::Notify;

use crate::harness::*;

fn analyst(world: &World, wire: Wire) -> Agent {
    world.agent(wire).tool(ProviderTool::preset("code_execution")).tool(lookup().0).build().unwrap()
}

fn with_csv(text: &str) -> Input {
    Input::new(text).file(Attachment::new("sales \"q1\".csv", "\u{feff}month,total\r\n1,42\r\n"))
}

fn chart(name: &str) -> Reply {
    Reply::new().code("plot()", "").file(name, "image/png", b"pixels").text("Here it is.")
}

#[tokio::test]
async fn the_latest_container_is_sent_on_every_continuation() {
    let world = World::new();
    let agent = analyst(&world, Wire::Anthropic);
    world.fake.script([
        Reply::new().programmatic_call("lookup", json!({})),
        Reply::say("Done."),
        Reply::say("Yes."),
        Reply::say("Still."),
    ]);

    for text in ["Go.", "Sure?", "Really?"] {
        world.say(&agent, text).await;
    }

    let containers: Vec<_> = world.fake.requests().iter().map(|request| request.body()["container"].clone()).collect();
    assert!(containers[0].is_null() && containers[1].is_string());
    assert!(containers[1..].iter().all(|container| *container == containers[1]));
}

#[tokio::test(start_paused = true)]
async fn a_dead_container_is_replaced_once_and_gets_the_files_again() {
    for wire in [Wire::Anthropic, Wire::Responses] {
        let mut world = World::new();
        let agent = analyst(&world, wire);
        let coding = || Reply::new().thinking("Hm.").code("sum()", "42").text("It is 42.");
        world.fake.script([coding(), Reply::error(503, "Busy"), coding(), coding(), coding()]);

        watch(world.session(&agent).send(with_csv("Sum it."))).await;
        let blip = world.say(&agent, "Again.").await;
        world.fake.expire_containers();
        world.expected_rejections = 1;
        let (repaired, later) = (world.say(&agent, "Once more.").await, world.say(&agent, "Last.").await);

        assert_eq!((blip.problems(), later.problems()), (json!([]), json!([])), "{wire:?}");
        assert_eq!((repaired.report.status(), &repaired.problems()[0]), (Status::Done, &json!("history_repaired")));
        assert_eq!(later.of("model.request.started").len(), 1);
        assert!(world.last_request().raw().contains("It is 42."));
        assert_eq!(world.fake.uploads().len(), 1);
        if wire == Wire::Anthropic {
            assert_eq!(world.last_request().body()["messages"][4]["content"][1]["type"], "container_upload");
        }
    }
}

#[tokio::test]
async fn an_upload_is_on_the_message_that_opens_the_turn_while_there_is_no_container() {
    let world = World::new();
    let agent = analyst(&world, Wire::Anthropic);
    world.fake.script([Reply::say("Got it."), Reply::new().call("lookup", json!({})), Reply::say("Done.")]);

    watch(world.session(&agent).send(with_csv("Keep this."))).await;
    world.say(&agent, "Now sum it.").await;

    let request = world.last_request();
    let messages = request.body()["messages"].as_array().unwrap();
    let has_upload: Vec<_> = messages.iter().map(|message| message.to_string().contains("container_upload")).collect();
    assert_eq!(has_upload, [true, false, true, false, false]);
    assert_eq!(world.fake.uploads().len(), 1);
}

#[tokio::test]
async fn images_go_inline_text_goes_as_text_and_anything_else_is_refused_before_sending() {
    for wire in WIRES {
        let world = World::new();
        let agent = world.agent(wire).build().unwrap();
        world.fake.respond_with(|_| Reply::say("I see."));

        let refused =
            watch(world.session(&agent).send(Input::new("Open.").file(Attachment::new("a.bin", vec![0xff])))).await;
        assert_eq!((refused.problems(), world.fake.requests().len()), (json!(["file_unsupported"]), 0), "{wire:?}");
        assert_eq!(refused.error.unwrap().kind(), ErrorKind::Unsupported);

        let input = Input::new("Look.")
            .file(Attachment::new("a.png", &b"\x89PNG\r\n"[..]))
            .file(Attachment::new("notes.rs", "fn main"));
        assert_eq!(watch(world.session(&agent).send(input)).await.report.status(), Status::Done);
        let sent = world.last_request();
        assert!(sent.raw().contains("iVBORw0K") && sent.raw().contains("cannot read it"), "{wire:?}");
        assert!(sent.raw().contains("fn main") || sent.raw().contains("Zm4gbWFpbg"), "{wire:?}");
    }
}

#[tokio::test]
async fn produced_files_are_listed_and_fetched_streamed_or_not() {
    for (wire, streaming) in
        [Wire::Anthropic, Wire::Responses, Wire::Google].into_iter().flat_map(|it| [(it, true), (it, false)])
    {
        let world = World::new();
        let agent = world.agent(wire).model(world.model(wire).streaming(streaming));
        let agent = agent.tool(ProviderTool::preset("code_execution")).build().unwrap();
        world.fake.push(chart("chart.png"));

        let run = watch(world.session(&agent).send(with_csv("Plot it."))).await;

        let [file] = run.report.files() else { panic!("{wire:?}: {:?}", run.report) };
        assert_eq!(run.each("turn.completed", "files")[0][0]["id"], file.id);
        assert_eq!(run.report.download(file).await.unwrap(), "pixels");
        let (described, bytes) = world.session(&agent).download(&file.id).await.unwrap();
        assert!(described.name.ends_with(".png") && bytes == "pixels", "{described:?}");
        assert!(world.session(&agent).download("attachment_1_1").await.unwrap().1.ends_with(b"1,42\r\n"));
        assert_eq!(world.session(&agent).download("other").await.unwrap_err().kind(), ErrorKind::NotFound);
    }
}

#[tokio::test]
async fn a_saved_file_stays_in_its_folder_and_overwrites_nothing() {
    let (world, folder) = (World::new(), tempfile::tempdir().unwrap());
    std::fs::write(folder.path().join("chart.png"), "mine").unwrap();
    world.fake.push(chart("../../chart.png"));

    let run = watch(analyst(&world, Wire::Anthropic).stream("Plot.").save_files(folder.path())).await;

    assert_eq!(run.report.files()[0].path, Some(folder.path().join("chart-2.png")));
    assert_eq!(std::fs::read(folder.path().join("chart-2.png")).unwrap(), b"pixels");
    assert_eq!(std::fs::read(folder.path().join("chart.png")).unwrap(), b"mine");
    assert_eq!(run.of("file.delta").last().unwrap()["saved"], 6);
}

#[tokio::test]
async fn a_failed_download_does_not_cost_the_answer() {
    let (world, not_a_folder) = (World::new(), tempfile::NamedTempFile::new().unwrap());
    world.fake.push(chart("chart.png"));

    let run = watch(analyst(&world, Wire::Anthropic).stream("Plot.").save_files(not_a_folder.path())).await;

    assert_eq!((run.report.status(), run.report.text()), (Status::Done, "Here it is."));
    assert_eq!((run.problems(), &run.report.files()[0].path), (json!(["download_failed"]), &None));
}

/// An analyst whose downloads go on with `then` where they should end.
fn unfinished<F>(world: &World, then: impl Fn() -> F + Clone + Send + Sync + 'static) -> Agent
where
    F: Future<Output = io::Error> + Send + 'static,
{
    let fake = world.fake.transport();
    let model = world.model(Wire::Anthropic).transport(move |request| {
        let rest = request.uri().path().ends_with("/content").then(|| then.clone());
        let rest = stream::iter(rest).then(|then| then().map(Err));
        fake(request).map(|response| Ok(response?.map(|body| body.chain(rest))))
    });
    Agent::builder().model(model).tool(ProviderTool::preset("code_execution")).build().unwrap()
}

fn count_files(folder: &Path) -> usize {
    std::fs::read_dir(folder).unwrap().count()
}

#[tokio::test]
async fn a_download_that_breaks_off_leaves_no_file() {
    let (world, folder) = (World::new(), tempfile::tempdir().unwrap());
    let session = world.session(&unfinished(&world, || async { io::Error::other("reset") }));
    world.fake.push(chart("chart.png"));

    let run = watch(session.send("Plot.").save_files(folder.path())).await;
    let later = session.save_file(&run.report.files()[0].id, folder.path()).await;

    assert_eq!((run.problems(), later.unwrap_err().kind()), (json!(["download_failed"]), ErrorKind::Unavailable));
    assert_eq!(count_files(folder.path()), 0);
}

#[tokio::test]
async fn a_download_goes_to_disk_as_it_arrives_and_leaves_no_file_when_dropped() {
    let (world, folder, stalled) = (World::new(), tempfile::tempdir().unwrap(), Arc::new(Notify::new()));
    let signal = stalled.clone();
    let session = world.session(&unfinished(&world, move || {
        signal.notify_one();
        std::future::pending()
    }));
    world.fake.script([chart("first.png"), chart("second.png")]);
    let report = session.send("Plot.").await.unwrap();

    let after_the_turn = session.save_file(&report.files()[0].id, folder.path()).map(drop).boxed();
    let in_the_turn = async { drop(session.send("Again.").save_files(folder.path()).await) }.boxed();
    for mut saving in [after_the_turn, in_the_turn] {
        tokio::select! {
            () = &mut saving => panic!("the download cannot end"),
            () = stalled.notified() => assert_eq!(count_files(folder.path()), 1),
        }
        drop(saving);
        assert_eq!(count_files(folder.path()), 0);
    }
}
