//! outboard
