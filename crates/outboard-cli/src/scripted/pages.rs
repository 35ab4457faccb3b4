//! The pages that a scripted search finds: each one's address and title.

pub(super) const REPORT: (&str, &str) = ("https://grid.example.org/annual-report", "Island Grid annual report");
pub(super) const NEWS: (&str, &str) = ("https://news.example.com/north-bank", "North Bank wind farm opens");
pub(super) const PLAN: (&str, &str) = ("https://council.example.net/energy-plan", "Energy plan to 2030");
