//! The examples, on each provider that they are meant for.

#[path = "../../examples/chart.rs"]
#[expect(dead_code, reason = "its `main` is not called")]
mod chart;
#[cfg(feature = "sqlite")]
#[path = "../../examples/chat_backend.rs"]
#[expect(dead_code, reason = "its `main` is not called")]
mod chat_backend;
#[path = "../../examples/typed.rs"]
#[expect(dead_code, reason = "its `main` is not called")]
mod typed;

use outboard_testkit::{Reply, Wire};

use crate::harness::*;

const PROVIDERS: [Wire; 3] = [Wire::Anthropic, Wire::Responses, Wire::Google];

#[tokio::test]
async fn a_csv_goes_in_and_a_chart_is_saved() {
    for wire in PROVIDERS {
        let (world, folder) = (World::new(), tempfile::tempdir().unwrap());
        let csv = folder.path().join("sales.csv");
        std::fs::write(&csv, "month,total\n1,42\n").unwrap();
        world.fake.push(Reply::new().code("plot()", "").file("chart.png", "image/png", b"pixels").text("Here."));

        let report = chart::chart(world.model(wire), &csv, &folder.path().join("charts")).await.unwrap();

        assert_eq!(std::fs::read(report.files()[0].path.as_ref().unwrap()).unwrap(), b"pixels");
        let is_inline =
            ["bW9udGgsdG90YWwK", "month,total"].iter().any(|data| world.last_request().raw().contains(data));
        assert_eq!((world.fake.uploads().len(), is_inline), if wire == Wire::Google { (0, true) } else { (1, false) });
    }
}

#[tokio::test]
async fn a_search_gives_a_typed_answer_with_its_sources() {
    for wire in PROVIDERS {
        let world = World::new();
        world.fake.respond_with(|request| {
            let value = r#"{"version":"1.95.0","highlights":["Faster builds"]}"#;
            match request.declares_search() {
                true => Reply::new().search("rust release", &[PAGE]).cited(value, PAGE.0, PAGE.1),
                false => Reply::say(value),
            }
        });

        let (release, sources) = typed::latest_release(world.model(wire)).await.unwrap();

        assert_eq!((&*release.version, release.highlights.len()), ("1.95.0", 1));
        assert_eq!(sources[0].url.as_deref(), Some(PAGE.0), "{wire:?}");
    }
}

#[cfg(feature = "sqlite")]
#[tokio::test]
async fn a_chat_back_end_edits_regenerates_and_changes_model_with_its_own_table() {
    let world = World::new();
    let chats = chat_backend::Chats::open("sqlite::memory:").await.unwrap();
    let [claude, gpt] = [Wire::Anthropic, Wire::Responses].map(|wire| world.model(wire));
    let answer = |text| Reply::new().thinking("A plan.").search("news", &[PAGE]).cited(text, PAGE.0, PAGE.1);
    world.fake.script(["One.", "Two.", "Two again.", "Three.", "Other."].map(answer));
    let texts = async || chats.messages(7).await.unwrap().iter().map(|it| it.text()).collect::<Vec<_>>();

    assert_eq!(chats.send(7, "First?", claude.clone()).await.unwrap(), "One.");
    chats.send(7, "Second?", claude.clone()).await.unwrap();
    assert!(["signature", "encrypted_content"].iter().all(|field| world.last_request().raw().contains(field)));

    chats.regenerate(7, gpt).await.unwrap();
    assert_eq!(texts().await, ["First?", "One.", "Second?", "Two again."]);
    assert!(!world.last_request().raw().contains("Two."));

    chats.edit(7, 2, "Third?", claude.clone()).await.unwrap();
    assert_eq!(texts().await, ["First?", "One.", "Third?", "Three."]);

    chats.send(8, "Another chat?", claude.clone()).await.unwrap();
    assert!(!world.last_request().raw().contains("First?"));

    world.fake.push(Reply::error(401, "No such key."));
    chats.edit(7, 0, "Lost?", claude).await.unwrap_err();
    assert_eq!(texts().await.len(), 4, "an edit that fails changes nothing");
}
