//! Holds a request to what its caller may do.

use outboard::Agent;

use crate::{
    host::{Caller, Denial},
    problem::{Kind, Problem, Result},
};

impl From<Denial> for Problem {
    fn from(denial: Denial) -> Self {
        match denial {
            Denial::BudgetSpent(message) => Problem::new(Kind::Account, message),
            Denial::RateLimit(wait) => {
                let mut problem =
                    Problem::new(Kind::RateLimit, "the key has made too many requests in the last minute");
                problem.wait = Some(wait);
                problem
            }
        }
    }
}

/// Fails unless `caller` may use every model of `agent`, which is the host's if it has a `slug`.
pub(crate) fn check_models(caller: &dyn Caller, agent: &Agent, slug: Option<&str>) -> Result<()> {
    let has_budget = caller.payer().is_some_and(|payer| payer.has_budget());
    // The host chose those that presets borrow.
    for model in agent.model_uses(None)?.into_iter().filter(|model| !model.is_borrowed) {
        if !caller.may_use_model(&model.id, slug) {
            return Err(Problem::new(Kind::Forbidden, format!("the key may not use the model {}", model.id)));
        }
        if has_budget && !model.is_priced {
            let message = format!("the key has a budget, so it may not use {}, which has no price", model.id);
            return Err(Problem::new(Kind::Forbidden, message));
        }
    }
    Ok(())
}
