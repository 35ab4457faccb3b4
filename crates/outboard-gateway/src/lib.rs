//! The gateway.

pub mod ag_ui;
pub mod ai_sdk;
pub mod browser;
