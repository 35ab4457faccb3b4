//! AG-UI.
