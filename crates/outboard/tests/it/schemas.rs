//! A schema means what its author wrote.
