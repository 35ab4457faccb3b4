//! What each kind of error leads to.
