//! The agent of `outboard demo`, and the one answer that it gets.

use std::{fmt::Write, time::Duration};

use outboard::{Agent, Definition, Model};
use outboard_testkit::{Fake, Reply};

use super::pages::{NEWS, PLAN, REPORT};

pub(crate) const QUESTION: &str = "How much of Example Island's power comes from wind? Chart the last five years.";

const WIND_SHARE: [(u32, u32); 5] = [(2022, 18), (2023, 24), (2024, 33), (2025, 41), (2026, 52)];

/// A fake provider on loopback that gives the same answer to every question. It stops when this is dropped.
pub(crate) struct Showcase {
    fake: Fake,
}

impl Showcase {
    /// With `is_paced`, the answer takes long enough for a person to follow it.
    pub(crate) async fn start(is_paced: bool) -> Self {
        let fake = Fake::start().await;
        fake.record(false).respond_with(move |_| match is_paced {
            true => reply().delay(Duration::from_millis(500)).pace(Duration::from_millis(45)),
            false => reply(),
        });
        Self { fake }
    }

    pub(crate) fn definition() -> outboard::Result<Definition> {
        Definition::parse(include_str!("agent.yaml"))
    }

    /// The demo's agent, talking to this fake and to nothing else.
    pub(crate) fn agent(&self) -> outboard::Result<Agent> {
        let url = self.fake.url();
        let redirect = move |model: Model| model.base_url(url.as_str()).api_key("scripted");
        Self::definition()?.builder()?.map_models(redirect).build()
    }
}

fn reply() -> Reply {
    Reply::new()
        .search("Example Island wind share of electricity by year", &[REPORT, NEWS, PLAN])
        .search("North Bank wind farm capacity", &[NEWS, PLAN])
        .code("python plot.py --years 2022-2026 --out wind-share.svg", "wrote wind-share.svg\n")
        .file("wind-share.svg", "image/svg+xml", chart())
        .cited("Wind made 52% of Example Island's power in 2026, up from 18% in 2022.", REPORT.0, REPORT.1)
        .text(" ")
        .cited("The biggest step came last, when the 40 MW North Bank farm opened.", NEWS.0, NEWS.1)
        .text(" ")
        .cited("The council aims for 75% by 2030.", PLAN.0, PLAN.1)
        .text("\n\nThe chart of all five years is in wind-share.svg.")
        .usage(9_420, 386)
        .cache_usage(2_048, 0)
        .delta_size(8)
}

fn chart() -> String {
    let mut svg = String::from(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 480 300" font-family="sans-serif" text-anchor="middle">
<rect width="480" height="300" fill="white"/>
<text x="240" y="28">Wind's share of Example Island's power (made up)</text>
"#,
    );
    for (x, (year, share)) in (80..).step_by(80).zip(WIND_SHARE) {
        let (left, top, height) = (x - 28, 265 - 4 * share, 4 * share);
        let _ = writeln!(svg, r#"<rect x="{left}" y="{top}" width="56" height="{height}" fill="teal"/>"#);
        let _ = writeln!(svg, r#"<text x="{x}" y="{}">{share}%</text><text x="{x}" y="285">{year}</text>"#, top - 6);
    }
    svg + "</svg>\n"
}
