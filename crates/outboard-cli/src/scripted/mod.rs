//! Scripted providers, for trying Outboard with no key. Example Island and its figures are made up.

mod model;
mod pages;
mod showcase;

pub(crate) use model::{connect_if_demo, is_demo};
pub(crate) use showcase::{QUESTION, Showcase};
