//! Sums of the ledger, as `GET /v1/usage` and `outboard usage` show them.

mod csv;
mod report;
mod sums;

pub use self::report::{Report, Row};
pub use self::sums::{Grouping, Sum, Sums};
