//! The examples, on each provider that they are meant for.

#[path = "../../examples/chart.rs"]
#[expect(dead_code, reason = "its `main` is not called")]
mod chart;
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
