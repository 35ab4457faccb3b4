//! The SQL that lists sessions, in SQLite and PostgreSQL alike. It has only the conditions that are asked for, so that
//! the database can choose an index.

use sqlx::AssertSqlSafe;

use super::{query::SessionFilter, sql};

/// Numbers are written into the statement. Texts are parameters.
pub(super) struct Listing {
    conditions: Vec<String>,
    texts: Vec<String>,
    limit: i64,
}

impl Listing {
    /// `has_metadata` is the database's condition that a session has the entry of the JSON object `$?`.
    pub(super) fn new(filter: &SessionFilter, has_metadata: &str) -> Listing {
        let limit = filter.limit.map_or(i64::MAX, sql::integer);
        let mut listing = Listing { conditions: vec!["true".into()], texts: Vec::new(), limit };
        for (column, value) in [("agent", &filter.agent), ("tenant", &filter.tenant)] {
            listing = value.iter().fold(listing, |listing, value| listing.and(&format!("{column} = $?"), value));
        }
        for (key, value) in &filter.metadata {
            listing = listing.and(has_metadata, format!("{{{}:{}}}", sql::json(key), sql::json(value)));
        }
        if let Some((updated, id)) = &filter.after {
            listing = listing.and(&format!("(updated, id) < ({}, $?)", updated.as_microsecond()), id);
        }
        // A summary is read as text, since PostgreSQL cannot parse one whose title has a NUL.
        if let Some(status) = filter.status {
            listing = listing.and("summary LIKE $?", format!(r#"{{"status":"{status}"%"#));
        }
        let without_turns = r#"(summary = '{}' OR summary LIKE '%,"turns":0,%')"#;
        listing.conditions.extend(filter.without_turns.then(|| without_turns.into()));
        listing.conditions.extend(filter.unfinished.then(|| "NOT finished AND last_seq > 0".into()));
        listing.conditions.extend(filter.since.map(|since| format!("updated >= {}", since.as_microsecond())));
        listing
    }

    /// Adds a condition in which `$?` stands for `text`.
    pub(super) fn and(mut self, condition: &str, text: impl Into<String>) -> Listing {
        self.texts.push(text.into());
        self.conditions.push(condition.replace("$?", &format!("${}", self.texts.len())));
        self
    }

    /// Keeps to about the newest `count` of the sessions that meet the conditions so far.
    #[cfg(feature = "postgres")]
    pub(super) fn among_newest(mut self, count: usize) -> Listing {
        let (conditions, count) = (self.conditions.join(" AND "), sql::integer(count));
        self.conditions.push(format!(
            "updated >= coalesce((SELECT updated FROM outboard_sessions WHERE {conditions}
                                  ORDER BY updated DESC OFFSET {count} LIMIT 1), 0)"
        ));
        self
    }

    /// The statement that starts with `select`, and its parameters.
    pub(super) fn after(self, select: &str) -> (AssertSqlSafe<String>, Vec<String>) {
        let (conditions, limit) = (self.conditions.join(" AND "), self.limit);
        (AssertSqlSafe(format!("{select} WHERE {conditions} ORDER BY updated DESC, id DESC LIMIT {limit}")), self.texts)
    }
}
