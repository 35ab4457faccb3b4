use crate::Request;
use crate::ledger::Ledger;
use crate::rejection::{Verdict, require};

pub(super) fn check(request: &Request, _: &Ledger) -> Verdict {
    require!(!request.model().is_empty(), "missing-field", "model: Field required");
    Ok(())
}
