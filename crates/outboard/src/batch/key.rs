//! What identifies a row from one run to the next.

use std::{collections::HashMap, fmt};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// It comes from the row's prompt and not from its place, so rows can be added, removed and moved between runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Key(u64);

impl Key {
    /// The reverse of `to_string`.
    pub(super) fn parse(text: &str) -> Option<Self> {
        u64::from_str_radix(text, 16).ok().map(Self)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

/// Gives out keys. Rows with the same prompt get different ones, and so each its own answer.
#[derive(Default)]
pub(super) struct Keys {
    repeats: HashMap<u64, u32>,
}

impl Keys {
    pub(super) fn next(&mut self, prompt: &str) -> Key {
        let hash = Sha256::digest(prompt)[..8].iter().fold(0, |hash, byte| hash << 8 | u64::from(*byte));
        let repeat = self.repeats.entry(hash).and_modify(|repeat| *repeat += 1).or_default();
        Key(hash.wrapping_add((*repeat).into()))
    }
}
