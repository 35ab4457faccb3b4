//! No refusal ends a session.
