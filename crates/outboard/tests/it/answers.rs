//! How answers end, and how their text is laid out.
