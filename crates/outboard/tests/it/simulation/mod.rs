//! A seeded simulation: the real driver, codecs and store against the strict fake, on virtual time.
//!
//! Each seed draws an agent (`agents`, `ways`), what its provider does (`provider`, `refusals`) and what its user does
//! (`user`, `edits`). What must hold afterwards is in `checks`, `attempts`, `contents`, `served` and `background`.
//!
//! `OUTBOARD_SCHEDULES` and `OUTBOARD_SEED` set how many seeds run, and the first. A seed that
//! runs alone prints its requests and events.

mod agents;
mod attempts;
mod background;
mod chance;
mod checks;
mod contents;
mod edits;
mod provider;
mod refusals;
mod scenarios;
mod served;
mod user;
mod ways;

use std::{
    collections::BTreeMap,
    panic::{AssertUnwindSafe, catch_unwind},
};

use self::chance::Chance;

const QUICK_BATCH: u64 = 200;
const MAX_FAILURES: usize = 40;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

fn simulate(chance: &Chance) -> Result<(), String> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    let schedule = async { checks::check(&user::converse(chance).await?) };
    catch_unwind(AssertUnwindSafe(|| runtime.block_on(schedule))).unwrap_or_else(|_| Err("it panicked".into()))
}

#[test]
fn no_schedule_breaks_a_conversation() {
    let (first, count) = (setting("OUTBOARD_SEED", 0), setting("OUTBOARD_SCHEDULES", QUICK_BATCH));
    let (mut totals, mut failures) = (BTreeMap::<&str, u64>::new(), Vec::new());
    for seed in first..first + count {
        let chance = Chance::new(seed, count == 1);
        failures.extend(simulate(&chance).err().map(|why| format!("seed {seed}: {why}")));
        chance.count("schedules");
        chance.counts().into_iter().for_each(|(what, times)| *totals.entry(what).or_default() += times);
        chance.highest().into_iter().for_each(|(what, value)| {
            totals.entry(what).and_modify(|highest| *highest = value.max(*highest)).or_insert(value);
        });
        if failures.len() == MAX_FAILURES {
            break;
        }
    }
    totals.iter().for_each(|(what, times)| println!("{times:>9}  {what}"));
    assert!(failures.is_empty(), "see one with OUTBOARD_SCHEDULES=1 OUTBOARD_SEED=N\n{}", failures.join("\n"));
}
