//! Writes each target's first inputs to `corpus/`: the testkit's synthetic responses, and the example agents.

use std::{fs, path::Path};

use outboard::Definition;
use outboard_testkit::{Reply, Stop, Wire};
use serde_json::json;

use crate::case::{Case, Form, unframe};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const URL: &str = "https://example.com/é";
const ALIASES: &str = "model: &m {provider: openai, model: gpt-5.6}\nfallback: [*m]\nsystem: |\n  Be brief.\n";

fn replies() -> Vec<Reply> {
    let input = || json!({"id": "A-1"});
    vec![
        Reply::say("Hello, 世界 😀").cache_usage(10, 20),
        Reply::new().thinking("Look it up.").call("lookup", input()).call("unknown", json!({})),
        Reply::new().search("news", &[(URL, "News")]).text("Voilà: ").cited("日本語.", URL, "News"),
        Reply::new().fetch(URL, "A page.").text("Read.").stop(Stop::MaxTokens),
        Reply::new().code("print(1)", "1").file("plot.png", "image/png", b"png").text("Plotted."),
        Reply::new().programmatic_call("lookup", input()),
        Reply::new().open_search("later"),
        Reply::new().mcp_approval("shop", "refund", input()),
        Reply::new().block(json!({"type": "novel", "novel": {"id": "n"}})).no_usage().stop(Stop::Refusal),
        Reply::say("Cut short.").error_after(3, 529, "Overloaded"),
    ]
}

/// Seeds the target that is named after `wire`.
pub fn responses(wire: Wire) {
    for (index, reply) in (0..).zip(replies()) {
        let stream = reply.render(wire, true);
        let mut bodies = vec![(Form::Stream, stream.to_vec()), (Form::Plain, reply.render(wire, false).to_vec())];
        bodies.extend((wire == Wire::Bedrock).then(|| (Form::Unframed, unframe(stream))));
        for (form, body) in bodies {
            let next = if form == Form::Plain { index } else { u8::MAX };
            let case = Case { form, split: 25 * index + 6, first: 0, next, body: &body };
            write(&format!("{wire:?}").to_lowercase(), &format!("{index}-{}", form as u8), &case.to_bytes());
        }
    }
}

pub fn agent_files() {
    write("agent_file", "aliases", ALIASES.as_bytes());
    for entry in fs::read_dir(Path::new(ROOT).join("../examples/agents")).unwrap() {
        let path = entry.unwrap().path();
        let Ok(definition) = Definition::load(&path) else { continue };
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        write("agent_file", &name, &fs::read(&path).unwrap());
        write("agent_file", &format!("{name}-as-json"), definition.to_json().get().as_bytes());
    }
}

fn write(target: &str, name: &str, input: &[u8]) {
    let folder = Path::new(ROOT).join("corpus").join(target);
    fs::create_dir_all(&folder).and_then(|()| fs::write(folder.join(format!("seed-{name}")), input)).unwrap();
}
