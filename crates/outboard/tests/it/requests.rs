//! Requests say what was meant, on every wire.
