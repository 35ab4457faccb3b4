//! outboard-testkit
