//! How sessions are named and found.

use outboard_testkit::Reply;
use serde_json::{Value, json};

use crate::{scene::Scene, terminal::Terminal};

async fn scene() -> Scene {
    let scene = Scene::new(json!({})).await;
    scene.fake.respond_with(|request| Reply::say(format!("About {}.", request.last_user_text().unwrap())));
    scene
}

/// One field of each session, latest first.
async fn listed(scene: &Scene, flags: &str, field: &str) -> Vec<Value> {
    let run = scene.run(format!("sessions --json {flags}").trim_end()).await.exits(0);
    run.events().iter().map(|session| session[field].clone()).collect()
}

#[tokio::test]
async fn a_new_id_with_spaces_is_refused_and_an_old_one_still_works() {
    let scene = scene().await;
    scene.write("empty.json", r#"{"messages": [{"role": "user", "content": "Hi"}]}"#);
    scene.run("run -a agent.json -s old Hi").await.exits(0);
    for line in ["run -a agent.json Hi", "run Hi", "chat -a agent.json", "fork old", "import empty.json"] {
        scene.run(&format!("{line} -s Answer~in~Spanish")).await.exits(2).tells("--system");
    }
    assert_eq!((listed(&scene, "", "id").await, scene.fake.requests().len()), (vec![json!("old")], 1));

    let store = outboard::Store::open(scene.path("old.db")).await.unwrap();
    store.create("my trip", "agent", Default::default()).await.unwrap();
    scene.run("run -a agent.json -s my~trip --store old.db Hi").await.exits(0);
}

#[tokio::test]
async fn the_start_of_a_made_up_id_finds_its_session_in_every_command() {
    let scene = scene().await;
    scene.run("run -a agent.json One").await.exits(0);
    let id = listed(&scene, "", "id").await.remove(0);
    let start = &id.as_str().unwrap()[..4];
    scene.run(&format!("run -a agent.json -s {start} Two")).await.exits(0);
    scene.run(&format!("run -m anthropic/demo -s {start} Three")).await.exits(0);
    scene.feed(&format!("chat -s {start}"), b"Four\n").await.exits(0);
    for line in ["retry -s", "undo -s", "download -s", "show", "export", "fork -s copy"] {
        scene.run(&format!("{line} {start}")).await.exits(0);
    }
    assert_eq!(
        (listed(&scene, "", "id").await, listed(&scene, "", "turns").await),
        (vec![json!("copy"), id.clone()], vec![json!(3); 2])
    );
    scene.run(&format!("delete {start}")).await.exits(0).tells(id.as_str().unwrap());
}

#[tokio::test]
async fn the_start_of_a_chosen_name_never_stands_for_it_where_a_session_is_made_or_deleted() {
    let scene = scene().await;
    scene.run("run -a agent.json -s ticket-42 Secret").await.exits(0);
    scene.run("show tick").await.exits(0).prints("About Secret");
    scene.run("delete ticket-4").await.exits(2).tells("there is no session");
    scene
        .run("run -a agent.json -s ticket-4 Other")
        .await
        .exits(0)
        .tells("To continue ticket-42, give that whole name");
    assert!(!scene.fake.requests()[1].raw().contains("Secret"));
    scene.run("show tick").await.exits(2).tells("ticket-4, ticket-42");

    scene.run("fork ticket-4 -s 2027-01-15-a").await.exits(0);
    scene.run("delete 2027-01-15").await.exits(2).tells("there is no session");

    for id in ["abcd00000001", "abcd00000002"] {
        scene.run(&format!("fork ticket-4 -s {id}")).await.exits(0);
    }
    scene.run("run -a agent.json -s abcd Hi").await.exits(2).tells("several sessions start with");
}

#[tokio::test]
async fn sessions_are_searched_renamed_and_deleted_and_their_cost_stays() {
    let scene = scene().await;
    for (id, text) in [("a", "volcanoes"), ("b", "glaciers"), ("c", "fjords")] {
        scene.run(&format!("run -a agent.json -s {id} {text}")).await.exits(0);
    }
    assert_eq!(listed(&scene, "--search about~VOLC", "id").await, ["a"]);
    scene.run("sessions --search deserts").await.exits(0).tells("No session matches");

    scene.run("rename a Hot~rocks").await.exits(0);
    scene.run("sessions rename b Cold~rocks").await.exits(0);
    assert_eq!(listed(&scene, "--search rocks", "title").await, ["Cold rocks", "Hot rocks"]);

    let usage = scene.run("usage --json").await.stdout;
    scene.run("delete a nope").await.exits(2).tells("nope");
    scene.run("sessions delete c").await.exits(0);
    for (keys, code, left) in [("\r", 130, 2), ("y\r", 0, 0)] {
        let mut terminal = Terminal::start(scene.command("delete a b"));
        terminal.until("Hot rocks").await;
        terminal.answer("Delete for good?", keys).await;
        terminal.exits(code).await;
        assert_eq!(listed(&scene, "", "id").await.len(), left);
    }
    assert_eq!(scene.run("usage --json").await.stdout, usage);
}
