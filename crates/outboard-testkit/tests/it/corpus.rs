//! Holds the rules against recorded traffic. Run it with
//! `OUTBOARD_CORPUS=FOLDER cargo test -p outboard-testkit corpus -- --ignored --nocapture`.

use std::fs;
use std::path::{Path, PathBuf};

use outboard_testkit::{Fake, Reply};
use serde_json::Value;

use crate::client::post;

/// Recorders often strip the beta header, so its absence says nothing.
const BETAS: &str = "mcp-client-2025-11-20,advisor-tool-2026-03-01,mid-conversation-tool-changes-2026-07-01";

/// The folders of the corpus that hold requests on a wire that the fake speaks.
const WIRES: [&str; 6] = ["anthropic", "bedrock", "google", "ollama", "openai-chat", "openai-responses"];

fn cases() -> Vec<PathBuf> {
    let root = std::env::var_os("OUTBOARD_CORPUS").expect("OUTBOARD_CORPUS names the folder of recordings");
    let entries = |folder: PathBuf| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut cases: Vec<PathBuf> = WIRES.iter().flat_map(|wire| entries(Path::new(&root).join(wire))).collect();
    cases.sort();
    cases
}

#[test]
#[ignore = "needs the recordings that OUTBOARD_CORPUS names"]
fn every_request_that_a_real_provider_accepted_is_accepted() {
    let (mut accepted, mut refused) = (0, Vec::new());
    for path in cases() {
        let case: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        for (index, exchange) in case["exchanges"].as_array().unwrap().iter().enumerate() {
            let request = &exchange["request"];
            if exchange["response"]["status"] != 200 || request["body"].is_null() {
                continue;
            }
            let fake = Fake::new();
            fake.trust_unknown_state(true).push(Reply::say("Yes."));
            let betas = request["headers"]["anthropic-beta"].as_str().unwrap_or(BETAS);
            let headers = [("anthropic-version", "2023-06-01"), ("anthropic-beta", betas)];
            // A blanked key or project can hold characters that a URI cannot.
            let target = request["path"].as_str().unwrap().replace(['<', '>', ' '], "_");
            match post(&fake, &target, &headers, &request["body"]) {
                (200, _) => accepted += 1,
                (_, error) => {
                    refused.push(format!("{}, exchange {index}: {}", path.display(), String::from_utf8_lossy(&error)))
                }
            }
        }
    }
    println!("accepted {accepted} of {} requests", accepted + refused.len());
    assert!(accepted > 0 && refused.is_empty(), "{}", refused.join("\n"));
}
