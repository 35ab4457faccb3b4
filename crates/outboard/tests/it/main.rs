//! The library from outside, against the strict fake provider. Every fixture is synthetic.

mod harness;
mod turns;
