//! The one source of a schedule's choices, which also counts them.

use std::{
    collections::BTreeMap,
    fmt,
    ops::Range,
    sync::{Arc, Mutex},
};

#[derive(Clone)]
pub(super) struct Chance {
    state: Arc<Mutex<State>>,
    is_verbose: bool,
}

struct State {
    random: u64,
    counts: BTreeMap<&'static str, u64>,
    highest: BTreeMap<&'static str, u64>,
}

impl Chance {
    pub(super) fn new(seed: u64, is_verbose: bool) -> Self {
        Self {
            state: Arc::new(Mutex::new(State { random: seed, counts: BTreeMap::new(), highest: BTreeMap::new() })),
            is_verbose,
        }
    }

    /// SplitMix64, so that a seed means the same whatever the versions of our dependencies.
    pub(super) fn within(&self, range: Range<usize>) -> usize {
        let mut state = self.state.lock().unwrap();
        state.random = state.random.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (state.random ^ (state.random >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        range.start + ((mixed ^ (mixed >> 31)) % range.len() as u64) as usize
    }

    pub(super) fn percent(&self, percent: usize) -> bool {
        self.within(0..100) < percent
    }

    pub(super) fn pick<T: Copy>(&self, choices: &[T]) -> T {
        choices[self.within(0..choices.len())]
    }

    /// Like `percent`, and counts the times that it comes up.
    pub(super) fn draws(&self, what: &'static str, percent: usize) -> bool {
        self.percent(percent).then(|| self.count(what)).is_some()
    }

    /// Counts something, and returns how often it has now happened.
    pub(super) fn count(&self, what: &'static str) -> u64 {
        self.tell(format_args!("* {what}"));
        let mut state = self.state.lock().unwrap();
        let times = state.counts.entry(what).or_default();
        *times += 1;
        *times
    }

    pub(super) fn counts(&self) -> BTreeMap<&'static str, u64> {
        self.state.lock().unwrap().counts.clone()
    }

    pub(super) fn note_highest(&self, what: &'static str, value: u64) {
        let mut state = self.state.lock().unwrap();
        let highest = state.highest.entry(what).or_default();
        *highest = value.max(*highest);
    }

    pub(super) fn highest(&self) -> BTreeMap<&'static str, u64> {
        self.state.lock().unwrap().highest.clone()
    }

    pub(super) fn tell(&self, story: fmt::Arguments<'_>) {
        if self.is_verbose {
            println!("{story}");
        }
    }
}
