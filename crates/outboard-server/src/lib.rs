//! outboard-server
