//! What one way did for one call.

use crate::{
    cost::{Cost, Usd},
    error::{Error, Result},
    history::SandboxRun,
    message::{Findings, Origin, Usage},
};

pub(super) struct Attempt {
    pub(super) result: Result<Findings>,
    /// The model, if one was borrowed.
    pub(super) origin: Option<Origin>,
    pub(super) usage: Usage,
    pub(super) cost: Cost,
    /// Those that count towards the limits, which include one that may have been made.
    pub(super) uses: u64,
    /// What it may have cost beyond `cost`.
    pub(super) unreported: Usd,
    pub(super) run: Option<SandboxRun>,
    /// The error is about the query or the URL, so another way must not be asked.
    pub(super) is_final: bool,
    /// The error is that its share of the budget was too little.
    pub(super) is_over_budget: bool,
}

impl Attempt {
    /// One that spent nothing.
    pub(super) fn new(result: Result<Findings>) -> Self {
        let (origin, usage, cost, uses, unreported, run, is_final, is_over_budget) = Default::default();
        Self { result, origin, usage, cost, uses, unreported, run, is_final, is_over_budget }
    }

    pub(super) fn failed(error: Error) -> Self {
        Self::new(Err(error))
    }
}
