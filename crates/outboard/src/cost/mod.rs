//! Turns usage into money.
//!
//! A [`Rates`] knows what one model charges and prices a [`Bill`] as a [`Cost`]. It takes each price from the first
//! source that has it: the user's [`Prices`], the [`catalog`], and our own tables of [`fees`] and of what a tier
//! or region adds ([`service`]). What none of them prices is named in the cost and never counted as zero.

mod bill;
mod catalog;
mod fees;
mod prices;
mod rates;
mod service;
mod total;
mod usd;

pub(crate) use bill::{Bill, BillDetails, ByMedium, MediaTokens, ModelCall};
pub(crate) use catalog::chat_models;
pub use prices::Prices;
pub(crate) use rates::{Deployment, Rates, WorstRates};
pub(crate) use service::Service;
pub use total::{Cost, CostParts, CostStatus};
pub use usd::{ParseUsdError, Usd};
