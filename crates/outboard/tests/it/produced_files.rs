//! Files that hosted tools produce.
