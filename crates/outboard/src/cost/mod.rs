//! Turns usage into money.
//!
//! A [`Tariff`] knows what one model charges and prices a [`Bill`] as a [`Cost`]. It takes each price from the first
//! source that has it: the user's [`Prices`], the bundled [`catalog`], and our own table of [`fees`]. What none of
//! them prices is named in the cost and never counted as zero.

mod catalog;
mod fees;
mod prices;
mod tariff;
mod total;
mod usd;

pub use prices::Prices;
pub(crate) use tariff::{Bill, Tariff};
pub use total::{Cost, CostParts, CostStatus};
pub use usd::{ParseUsdError, Usd};
