//! Whatever has a count is priced.
