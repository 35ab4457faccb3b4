//! `outboard batch`.

use std::{
    fs,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use outboard_testkit::{BatchFault, Reply, Request};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::{
    scene::{Run, Scene},
    terminal::Terminal,
};

const BATCH: &str = "batch in.csv -a agent.json --out out.csv --prompt Say~{n}";
/// At the scene's prices.
const USD_PER_ROW: f64 = 0.0004;

fn echo(request: &Request) -> Reply {
    Reply::say(format!("Re: {}", request.last_user_text().unwrap())).usage(100, 20)
}

async fn scene(rows: usize) -> Scene {
    let scene = Scene::new(json!({})).await;
    scene.write("in.csv", &format!("n\n{}", String::from_iter((0..rows).map(|row| format!("{row}\n")))));
    scene.fake.respond_with(echo);
    scene
}

#[track_caller]
fn assert_each_row_once(scene: &Scene, rows: usize) {
    let output = scene.read("out.csv");
    assert_eq!(output.lines().count(), rows + 1);
    for (row, line) in output.lines().skip(1).enumerate() {
        assert!(line.starts_with(&format!("{row},done,Re: Say {row},")), "{line}");
    }
}

/// Runs a command until it ends or `is_to_die` holds. Also gives its peak memory in kB, where the system tells.
async fn watch(scene: &Scene, line: &str, is_to_die: impl Fn() -> bool) -> (Run, u64) {
    let (mut child, mut peak) = (scene.command(line).spawn().unwrap(), 0);
    let path = format!("/proc/{}/status", child.id().unwrap());
    while child.try_wait().unwrap().is_none() {
        let status = fs::read_to_string(&path).unwrap_or_default();
        let figure =
            status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB")?.trim().parse().ok());
        peak = figure.unwrap_or(peak);
        if is_to_die() {
            child.start_kill().unwrap();
        }
        sleep(Duration::from_millis(5)).await;
    }
    (child.wait_with_output().await.unwrap().into(), peak)
}

/// Kills a batch twice under a budget that pays for nine rows in ten, and then lets it finish. Gives its peak memory.
async fn killed_twice(rows: usize, concurrency: usize) -> u64 {
    let (scene, asked) = (scene(rows).await, Arc::new(AtomicUsize::new(0)));
    let counter = asked.clone();
    scene.fake.record(false).respond_with(move |request| {
        counter.fetch_add(1, Ordering::SeqCst);
        echo(request)
    });
    let (budget, mut peak) = (rows as f64 * 0.9 * USD_PER_ROW, 0);
    let line = format!("{BATCH} --json --concurrency {concurrency}");
    let limited = format!("{line} --max-cost {budget:.4}");
    for point in [rows / 4, rows / 2] {
        let (run, memory) = watch(&scene, &limited, || asked.load(Ordering::SeqCst) >= point).await;
        assert_eq!(run.code, None, "{run:?}");
        peak = peak.max(memory);
    }
    let (run, memory) = watch(&scene, &limited, || false).await;
    let stated: f64 =
        run.exits(1).tells("higher --max-cost").events()[0]["cost"]["usd"].as_str().unwrap().parse().unwrap();
    let billed = asked.load(Ordering::SeqCst) as f64 * USD_PER_ROW;
    assert!(stated <= billed + 1e-9 && (0.98 * budget..=budget).contains(&billed), "{stated} and {billed} of {budget}");

    let (run, last_memory) = watch(&scene, &line, || false).await;
    let total = run.exits(0).events()[0]["cost"]["usd"].clone();
    assert_each_row_once(&scene, rows);
    let repeated = asked.load(Ordering::SeqCst) - rows;
    assert!(repeated <= 2 * concurrency, "{repeated} requests were repeated");
    let usage = scene.run("usage --json").await.exits(0).events().remove(0);
    assert_eq!(usage["total"]["cost"]["usd"], total);

    let peak = peak.max(memory).max(last_memory);
    println!("{rows} rows: ${billed:.4} billed of ${budget:.4}, {repeated} requests repeated, {peak} kB at most");
    peak
}

#[tokio::test]
async fn killed_twice_it_has_each_row_once_and_keeps_its_budget() {
    killed_twice(600, 2).await;
}

#[tokio::test]
#[ignore = "takes about a minute"]
async fn ten_thousand_rows() {
    assert!((1..100_000).contains(&killed_twice(10_000, 8).await));
}

#[tokio::test]
#[ignore = "takes several minutes"]
async fn a_hundred_thousand_rows() {
    assert!((1..100_000).contains(&killed_twice(100_000, 8).await));
}

#[tokio::test]
async fn killed_before_it_knows_the_providers_batch_it_finds_that_batch() {
    let scene = scene(3).await;
    scene.fake.script_batches([BatchFault::MadeInSilence]);
    let line = format!("{BATCH} --provider-batch");
    watch(&scene, &line, || !scene.fake.batches().is_empty()).await;
    scene.run(BATCH).await.exits(2).tells("3 rows of out.csv are in a batch at the provider");

    scene.run(&line).await.exits(0).tells("3 of 3 rows done");
    assert_each_row_once(&scene, 3);
    assert_eq!((scene.fake.batches().len(), scene.fake.requests().len()), (1, 3));
}

#[tokio::test]
async fn a_dry_run_needs_no_key_and_a_bad_row_is_named() {
    let scene = scene(0).await;
    scene.write("in.csv", "n,note\n1,a\n2,b,c\n");
    let dry = Run::of(scene.command(&format!("{BATCH} --dry-run")).env_remove("TEST_KEY")).await.exits(0);
    dry.prints("1 of 2 rows to run").prints("  Say 1").prints("about $0.0050").prints("row 2: the row has 3 cells");
    assert!(scene.fake.requests().is_empty() && !scene.path("out.csv").exists());

    scene.run(BATCH).await.exits(1).tells("row 2: the row has 3 cells").tells("1 of 2 rows done · 1 failed");
    scene.run("batch in.csv -a agent.json --out new.csv").await.exits(2).tells("no column `prompt`");
    scene.run("sessions").await.exits(0).tells("There are no sessions");
}

#[tokio::test]
async fn rows_can_come_through_a_pipe() {
    let scene = scene(0).await;
    scene
        .feed("batch /dev/stdin -a agent.json --out out.jsonl --system Short.", b"{\"prompt\":\"Hi\"}\n")
        .await
        .exits(0);
    assert_eq!(serde_json::from_str::<Value>(&scene.read("out.jsonl")).unwrap()["text"], "Re: Hi");
    assert!(scene.fake.requests()[0].raw().contains("Short."));
}

#[tokio::test]
async fn a_terminal_shows_a_bar_and_a_second_interrupt_leaves_at_once() {
    let scene = scene(4).await;
    scene.fake.script([Reply::say("Re: Say 0").usage(100, 20), Reply::say("Never.").stall_at(0)]);
    let mut terminal = Terminal::start(scene.command(&format!("{BATCH} --concurrency 1")));
    terminal.until("█████").await;
    terminal.until("1 of 4 rows · $0.0004").await;
    terminal.interrupt();
    terminal.until("Press Ctrl-C again").await;
    terminal.interrupt();
    terminal.exits(130).await;

    assert!(Terminal::start(scene.command(BATCH)).exits(0).await.contains("1 from earlier runs"));
    assert_each_row_once(&scene, 4);
}
