//! How cost grows: with a huge event, an endless one, and a long session. Responses come from this process.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use outboard::{Agent, Compaction, Session, Store};
use outboard_testkit::{Reply, Wire};

use crate::{
    Result,
    client::{answering, consume, model, model_id},
    meter,
    workload::{QUESTION, prose},
};

/// The start of an AWS frame of 2 GiB: its length, no headers, and the checksum of both.
const HUGE_FRAME: &[u8] = b"\x7f\xff\xff\xff\x00\x00\x00\x00\xac\xc4\x7a\x25";

pub async fn all() -> Result<()> {
    println!(
        "\n| Wire | 2 MB event, ms per MB | 20 MB event, ms per MB | Endless event, peak MB \
         | Turn 100, ns per byte | Turn 1,000, ns per byte |\n|---|--:|--:|--:|--:|--:|"
    );
    for &wire in Wire::ALL {
        let (small, large) = (event(wire, 2).await?, event(wire, 20).await?);
        let peak = meter::in_new_process(&["endless", model_id(wire)])?;
        let turns = session(wire).await?;
        let around = |turn: usize| meter::median(turns[turn - 11..turn + 10].to_vec());
        println!("| {wire:?} | {small:.1} | {large:.1} | {peak:.0} | {:.2} | {:.2} |", around(100), around(1_000));
    }
    println!("\n| Wire | Turns 101 to 300, ms each | Turns 1,901 to 2,100, ms each |\n|---|--:|--:|");
    for &wire in Wire::ALL {
        let (early, late) = compacted_sessions(wire).await?;
        println!("| {wire:?} | {early:.3} | {late:.3} |");
    }
    Ok(())
}

/// The CPU per megabyte of an answer that comes as one delta.
async fn event(wire: Wire, megabytes: usize) -> Result<f64> {
    let text = prose(megabytes * 1_000_000);
    let model = answering(model(wire), Reply::say(&text).delta_size(usize::MAX).render(wire, true), |_| ());
    let mut samples = Vec::new();
    for _ in 0..3 {
        let mut is_whole = false;
        samples.push(meter::cpu(consume(model.stream(QUESTION, []), &mut |delta| is_whole = delta == text)).await?);
        if !is_whole {
            return Err("the text is not whole".into());
        }
    }
    Ok(meter::median(samples) / megabytes as f64)
}

/// Prints this process's peak megabytes, once an event with no end has been refused.
pub async fn endless(id: &str) -> Result<()> {
    let wire = Wire::ALL.iter().copied().find(|wire| model_id(*wire) == id).ok_or("there is no such model")?;
    let start = if wire == Wire::Bedrock { HUGE_FRAME } else { b"data: \"" };
    let model = model(wire).transport(move |_| {
        let rest = stream::repeat_with(|| Bytes::from(vec![b'a'; 16 << 10]));
        async move { Ok(http::Response::new(stream::iter([Bytes::from(start)]).chain(rest).map(Ok))) }
    });
    match model.complete(QUESTION, []).await {
        Err(error) if error.to_string().contains("one event") => println!("{}", meter::kilobytes("VmHWM")? / 1024.0),
        other => return Err(format!("the event was not refused for its size: {other:?}").into()),
    }
    Ok(())
}

/// The nanoseconds of CPU per byte sent, for each turn of one session.
async fn session(wire: Wire) -> Result<Vec<f64>> {
    let (text, sent) = (prose(500), Arc::new(AtomicUsize::new(0)));
    let size = sent.clone();
    let model = answering(model(wire), Reply::say(&text).render(wire, true), move |n| size.store(n, Ordering::Relaxed));
    let session = Agent::builder().model(model).build()?.session("long", &Store::memory());
    let mut turns = Vec::new();
    for _ in 0..1_010 {
        let used = meter::cpu(consume(session.send(text.as_str()), &mut |_| ())).await?;
        turns.push(used * 1e6 / sent.load(Ordering::Relaxed) as f64);
    }
    Ok(turns)
}

/// The mean CPU of a turn, with its share of the summaries, around turn 200 and around turn 2,000 on a small context.
///
/// Two sessions take turns, so that they share any noise.
async fn compacted_sessions(wire: Wire) -> Result<(f64, f64)> {
    const TURNS: u32 = 200;
    let text = prose(500);
    let model = answering(model(wire), Reply::say(&text).no_usage().render(wire, true), |_| ());
    let agent = Agent::builder().model(model.context_window(8_000)).compaction(Compaction::Summary).build()?;
    let [young, old] = ["young", "old"].map(|id| agent.session(id, &Store::memory()));
    let turn = async |session: &Session| meter::cpu(consume(session.send(text.as_str()), &mut |_| ())).await;
    for (session, turns) in [(&young, 100), (&old, 1_900)] {
        for _ in 0..turns {
            turn(session).await?;
        }
    }
    let (mut early, mut late) = (0.0, 0.0);
    for _ in 0..TURNS {
        (early, late) = (early + turn(&young).await?, late + turn(&old).await?);
    }
    Ok((early / f64::from(TURNS), late / f64::from(TURNS)))
}
