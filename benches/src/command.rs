//! The CPU of a whole `outboard run`, with its store, beside that of curl fetching the same reply.

use std::process::Command;

use crate::{
    Result,
    client::{KEY, model_id},
    meter,
    server::Server,
    workload::{QUESTION, Suite, Workload},
};

/// The kernel counts the CPU of children in ticks of 10 ms, so they are run in batches.
const BATCH: usize = 50;
const ROUNDS: usize = 9;

pub fn compare(binary: &str) -> Result<()> {
    let (server, folder, workload) = (Server::start(Suite::Generated(1))?, tempfile::tempdir()?, Workload::short());
    let url = format!("{}/{}", server.url, workload.name);

    let mut curl = Command::new("curl");
    curl.env_clear().args(["--silent", "--fail", "--no-buffer", "--data", QUESTION, &format!("{url}/")]);
    let mut outboard = Command::new(binary);
    outboard.env_clear().env("ANTHROPIC_API_KEY", KEY).env("ANTHROPIC_BASE_URL", &url);
    outboard.env("OUTBOARD_CONFIG", "/dev/null");
    outboard.args(["run", "--model", model_id(workload.wire), QUESTION]);
    outboard.arg("--store").arg(folder.path().join("sessions.db"));

    let (mut floor, mut ours) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        floor.push(batch(&mut curl, "message_stop")?);
        ours.push(batch(&mut outboard, workload.text.trim())?);
    }
    let (floor, ours) = (meter::median(floor), meter::median(ours));
    println!(
        "| Command | CPU, ms |\n|---|--:|\n| curl | {floor:.1} |\n| outboard run | {ours:.1} ({:.1}×) |",
        ours / floor
    );
    Ok(())
}

/// The mean milliseconds of a run that prints `expected`.
fn batch(command: &mut Command, expected: &str) -> Result<f64> {
    let before = meter::cpu_of_children()?;
    for _ in 0..BATCH {
        let output = command.output()?;
        if !output.status.success() || !String::from_utf8_lossy(&output.stdout).contains(expected) {
            return Err(format!("{command:?} did not print the reply: {output:?}").into());
        }
    }
    Ok((meter::cpu_of_children()? - before) / BATCH as f64)
}
