//! Files that hosted tools produce.

use std::{future::pending, time::Duration};

use futures_util::{FutureExt, TryStreamExt};
use outboard::{Agent, Attachment, EventKind, Input, Model, ProviderTool, Status};
use outboard_testkit::{Body, Reply, Wire};
use serde_json::json;
use tokio::time::Instant;

use crate::harness::*;

const CONTAINER: &str = "cntr_a";

fn analyst(model: Model) -> Agent {
    Agent::builder().model(model).tool(ProviderTool::preset("code_execution")).build().unwrap()
}

/// Runs code in each container, and cites no file.
fn coding(containers: &[&str]) -> Reply {
    let call = |container: &&str| {
        let id = format!("ci_{container}");
        json!({"type": "code_interpreter_call", "id": id, "status": "completed", "code": "save()", "container_id": container})
    };
    containers.iter().map(call).fold(Reply::new(), Reply::block).text("Saved.")
}

fn chart(name: &str, media_type: &str) -> Reply {
    Reply::new().code("plot()", "").file(name, media_type, "pixels").text("Saved.")
}

fn names(run: &Run) -> Vec<&str> {
    run.report.files().iter().map(|file| &*file.name).collect()
}

/// A model whose requests for files get this status, or no answer at all.
fn failing(world: &World, wire: Wire, status: Option<u16>) -> Model {
    let fake = world.fake.transport();
    world.model(wire).transport(move |request| match status {
        _ if request.method() == "POST" => fake(request),
        Some(status) => fake(request)
            .map(move |response| {
                let mut response: http::Response<Body> = response?;
                *response.status_mut() = status.try_into().unwrap();
                Ok(response)
            })
            .boxed(),
        None => pending().boxed(),
    })
}

#[tokio::test]
async fn a_file_that_the_answer_does_not_cite_is_listed_saved_and_fetched_after_a_restart() {
    let (world, folder) = (World::new(), tempfile::tempdir().unwrap());
    let agent = analyst(world.model(Wire::Responses));
    world.fake.write_file(CONTAINER, "out/totals.csv", "text/csv", "1,42").push(coding(&[CONTAINER]));
    let input = Input::new("Sum it.").file(Attachment::new("sales.csv", "month,total"));

    let run = watch(world.session(&agent).send(input).save_files(folder.path())).await;

    let [file] = run.report.files() else { panic!("{:?}", run.report) };
    assert_eq!((&*file.name, file.media_type.as_deref(), file.size), ("totals.csv", Some("text/csv"), Some(4)));
    assert_eq!((run.each("turn.completed", "files"), run.problems()), (json!([[file]]), json!([])));
    assert_eq!(std::fs::read(folder.path().join("totals.csv")).unwrap(), b"1,42");
    assert_eq!(run.report.download(file).await.unwrap(), "1,42");
    let restarted = world.session(&analyst(world.model(Wire::Responses)));
    assert_eq!(restarted.download(&file.id).await.unwrap().1, "1,42");
    assert_eq!(world.fake.uploads().len(), 1);
}

#[tokio::test]
async fn each_file_is_listed_once_by_the_turn_that_made_it() {
    let world = World::new();
    let agent = analyst(world.model(Wire::Responses));
    let work = Reply::new().code("save()", "").text("Saved.");
    world.fake.script([chart("chart.png", "image/png"), work, Reply::say("Yes.")]);

    let first = world.say(&agent, "Plot.").await;
    let container = first.report.files()[0].container.as_deref().unwrap();
    world.fake.write_file(container, "totals.csv", "text/csv", "1,42");
    let second = world.say(&agent, "Export.").await;
    world.fake.write_file(container, "late.csv", "text/csv", "");
    let without_code = world.say(&agent, "Sure?").await;

    assert_eq!([names(&first), names(&second), names(&without_code)], [vec!["chart.png"], vec!["totals.csv"], vec![]]);
    assert_eq!(first.report.files()[0].size, Some(6));
}

#[tokio::test]
async fn every_container_of_a_response_is_listed() {
    let world = World::new();
    world.fake.write_file("cntr_a", "a.txt", "text/plain", "a").write_file("cntr_b", "b.txt", "text/plain", "b");
    world.fake.push(coding(&["cntr_a", "cntr_b"]));

    let run = world.say(&analyst(world.model(Wire::Responses)), "Go.").await;

    assert_eq!(names(&run), ["a.txt", "b.txt"]);
    assert_eq!(run.report.download(&run.report.files()[0]).await.unwrap(), "a");
}

#[tokio::test]
async fn a_long_list_is_read_page_by_page_and_its_limit_is_reported() {
    for (count, listed, problems) in [(250, 250, json!([])), (1001, 1000, json!(["download_failed"]))] {
        let world = World::new();
        let written: Vec<_> = (0..count).map(|number| format!("{number}.txt")).collect();
        for name in &written {
            world.fake.write_file(CONTAINER, name, "text/plain", "");
        }
        world.fake.push(coding(&[CONTAINER]));

        let run = world.say(&analyst(world.model(Wire::Responses)), "Go.").await;

        assert_eq!(names(&run), written[..listed]);
        assert_eq!(run.problems(), problems);
    }
}

#[tokio::test]
async fn a_file_from_anthropic_has_its_name_type_and_size_without_being_saved() {
    for (name, stated, media_type) in
        [("chart", "image/png", "image/png"), ("totals.csv", "application/octet-stream", "text/csv")]
    {
        let world = World::new();
        world.fake.push(chart(name, stated));

        let run = world.say(&analyst(world.model(Wire::Anthropic)), "Plot.").await;

        let [file] = run.report.files() else { panic!("{:?}", run.report) };
        assert_eq!((&*file.name, file.media_type.as_deref(), file.size), (name, Some(media_type), Some(6)));
        assert_eq!(run.each("turn.completed", "files"), json!([[file]]));
    }
}

#[tokio::test(start_paused = true)]
async fn a_look_up_that_fails_or_hangs_costs_neither_the_answer_nor_a_cited_file() {
    for (wire, problems) in [(Wire::Responses, json!(["download_failed"])), (Wire::Anthropic, json!([]))] {
        for (status, seconds) in [(Some(500), 0), (None, 15)] {
            let (world, began) = (World::new(), Instant::now());
            world.fake.push(chart("chart.png", "image/png"));

            let run = world.say(&analyst(failing(&world, wire, status)), "Plot.").await;

            assert_eq!((run.report.status(), run.report.files().len()), (Status::Done, 1));
            assert_eq!((run.problems(), began.elapsed().as_secs()), (problems.clone(), seconds));
        }
    }
}

#[tokio::test]
async fn a_host_that_cannot_list_a_container_is_reported_once() {
    let world = World::new();
    let agent = analyst(failing(&world, Wire::Responses, Some(404)));
    world.fake.respond_with(|_| Reply::new().code("save()", "").text("Saved."));

    let (first, second) = (world.say(&agent, "Go.").await, world.say(&agent, "Again.").await);

    assert_eq!((first.problems(), second.problems()), (json!(["download_failed"]), json!([])));
}

#[tokio::test(start_paused = true)]
async fn a_cancel_ends_a_look_up_and_keeps_the_answer() {
    for wire in [Wire::Responses, Wire::Anthropic] {
        let (world, began) = (World::new(), Instant::now());
        world.fake.push(chart("chart.png", "image/png"));
        let mut turn = world.session(&analyst(failing(&world, wire, None))).send("Plot.");

        while !matches!(turn.try_next().await.unwrap().unwrap().kind, EventKind::RequestCompleted(_)) {}
        let second = Duration::from_secs(1);
        assert!(tokio::time::timeout(second, turn.try_next()).await.is_err());
        turn.canceller().cancel();
        let report = turn.await.unwrap();

        assert_eq!((report.status(), report.files().len(), began.elapsed()), (Status::Done, 1, second));
    }
}
