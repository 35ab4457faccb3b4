//! Each client's CPU for a turn, and its memory for an open stream.

use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream::FuturesUnordered};
use tokio::sync::Semaphore;

use crate::{
    Result,
    client::{self, Client, FLOOR, NAMES},
    meter,
    server::Server,
    workload::{Suite, Workload},
};

/// A workload gets rounds until it has had this long, within the least and the most.
const TIME: Duration = Duration::from_secs(3);
const MOST_ROUNDS: usize = 200;
const OPEN_STREAMS: u32 = 400;

/// Prints the median for each workload whose name holds `filter`. Clients take turns, so they share any noise.
pub async fn cpu(suite: Suite<'_>, filter: &str) -> Result<()> {
    let (workloads, server, folder) = (suite.workloads()?, Server::start(suite)?, tempfile::tempdir()?);
    println!("| CPU per turn, ms | Events | KB | {} |\n|---|--:|--:|{}", NAMES.join(" | "), "--:|".repeat(NAMES.len()));
    for workload in workloads.iter().filter(|workload| workload.name.contains(filter)) {
        let mut entrants = Vec::new();
        for &name in NAMES {
            let client = client::connect(name, workload, &server.url, folder.path()).await?;
            let text = if name == FLOOR { "" } else { &workload.text };
            // The first turn opens the connection, and is not counted.
            let outcome = turn(&*client, text).await;
            entrants
                .push(outcome.inspect_err(|why| eprintln!("{name} fails: {why}")).map(|_| (client, text, Vec::new())));
        }
        let (began, least) = (Instant::now(), if matches!(suite, Suite::Generated(2..)) { 5 } else { 21 });
        for _ in (0..MOST_ROUNDS).take_while(|&round| round < least || began.elapsed() < TIME) {
            for (client, text, samples) in entrants.iter_mut().flatten() {
                samples.push(turn(&**client, text).await?);
            }
        }

        let medians: Vec<_> = entrants.into_iter().map(|entrant| Some(meter::median(entrant.ok()?.2))).collect();
        let floor = medians[0].ok_or("the floor failed")?;
        let cell = |median: &Option<f64>| median.map_or("fails".into(), |ms| format!("{ms:.2} ({:.1}×)", ms / floor));
        let cells: Vec<_> = medians[1..].iter().map(cell).collect();
        let events = workload.body.matches("\n\n").count();
        let size = (workload.size + workload.history_bytes()) / 1000;
        println!("| {} | {events} | {size} | {floor:.2} | {} |", workload.name, cells.join(" | "));
    }
    Ok(())
}

/// Runs one client on one workload and nothing else, for a profiler to watch.
pub async fn repeat(workload: &str, name: &str) -> Result<()> {
    let workload = Workload::named(workload, 1)?;
    let (server, folder) = (Server::start(Suite::Generated(1))?, tempfile::tempdir()?);
    let client = client::connect(name, &workload, &server.url, folder.path()).await?;
    let (began, mut samples) = (Instant::now(), Vec::new());
    while began.elapsed() < TIME {
        samples.push(meter::cpu(client.turn(&mut |_| ())).await?);
    }
    println!("{:.2} ms", meter::median(samples));
    Ok(())
}

async fn turn(client: &dyn Client, expected: &str) -> Result<f64> {
    let mut text = String::with_capacity(expected.len());
    let used = meter::cpu(client.turn(&mut |delta| text.push_str(delta))).await?;
    if is_whole(&text, expected) { Ok(used) } else { Err("the text is not whole".into()) }
}

/// Line breaks may be added, since Outboard starts a new paragraph after a hosted call. Nothing may be lost.
fn is_whole(text: &str, sent: &str) -> bool {
    let mut sent = sent.chars().peekable();
    text.chars().all(|char| sent.next_if_eq(&char).is_some() || char == '\n') && sent.next().is_none()
}

pub fn peaks(scale: usize) -> Result<()> {
    let server = Server::start(Suite::Generated(scale))?;
    println!("\n| Memory that a turn adds, MB | {} |\n|---|{}", NAMES.join(" | "), "--:|".repeat(NAMES.len()));
    for Workload { name: workload, turns, size, .. } in Workload::all(scale) {
        let (turns, size) = (turns.to_string(), size.to_string());
        let peak = |name| meter::in_new_process(&["peak", name, &workload, &turns, &size, &server.url]);
        let cells: Vec<_> =
            NAMES.iter().map(|name| peak(name).map_or("fails".into(), |mb| format!("{mb:.1}"))).collect();
        println!("| {workload} | {} |", cells.join(" | "));
    }
    Ok(())
}

/// Prints the most megabytes that one turn adds to the resident memory.
pub async fn peak(name: &str, workload: &str, turns: usize, size: usize, url: &str) -> Result<()> {
    // Only the server needs the response. Generating it here would leave freed memory for the turn to hide in.
    let (workload, folder) = (Workload { turns, size, ..Workload::named(workload, 0)? }, tempfile::tempdir()?);
    let client = client::connect(name, &workload, url, folder.path()).await?;
    let before = meter::reset_peak()?;
    client.turn(&mut |_| ()).await?;
    println!("{}", (meter::kilobytes("VmHWM")? - before) / 1024.0);
    Ok(())
}

pub fn memory() -> Result<()> {
    let server = Server::start(Suite::Generated(1))?;
    println!("\n| Client | KB per open stream |\n|---|--:|");
    for name in NAMES {
        println!("| {name} | {:.0} |", meter::in_new_process(&["hold", name, &server.url])?);
    }
    Ok(())
}

/// Opens streams that stall in mid-answer, one after another, and prints the resident kilobytes that each adds.
pub async fn hold(name: &str, url: &str) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let client = client::connect(name, &Workload::stalled(), url, folder.path()).await?;
    let (begun, mut open, mut before) = (Semaphore::new(0), FuturesUnordered::new(), 0.0);
    for count in 0..=OPEN_STREAMS {
        open.push(async {
            let mut signal = Some(&begun);
            client.turn(&mut |_| signal.take().into_iter().for_each(|begun| begun.add_permits(1))).await
        });
        tokio::select! {
            permit = begun.acquire() => permit?.forget(),
            ended = open.next() => return Err(format!("a stalled stream ended: {ended:?}").into()),
        }
        if count == 0 {
            before = meter::kilobytes("VmRSS")?;
        }
    }
    println!("{}", (meter::kilobytes("VmRSS")? - before) / f64::from(OPEN_STREAMS));
    Ok(())
}
